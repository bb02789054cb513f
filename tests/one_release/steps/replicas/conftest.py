from tests.support.sums import each_kind_of_sum  # noqa: F401
