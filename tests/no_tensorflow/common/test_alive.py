"""Listing the objects of the process."""

from tfcompat._common import alive


class Marker:
    pass


def test_a_tuple_that_is_being_filled_can_still_be_finished():
    marker, listings = Marker(), []

    def items():
        yield 1
        listings.append(alive.objects())  # As another thread would, at this moment.
        yield 2

    assert tuple(items()) == (1, 2)
    assert sum(each is marker for each in listings[0]) == 1
