"""How ``compare`` keeps its records small."""

import numpy as np
import pytest

from tfcompat._tools.compare.recorder import digests


def test_a_large_weight_is_kept_small_and_any_change_shows():
    weight = np.random.RandomState(0).normal(size=(3000, 500)).astype("float32")
    first = digests.of_weight(weight)
    assert len(first["values"]) == 128 and first["largest"] == pytest.approx(abs(weight).max())
    weight[1234] += 0.1
    moved = np.abs(np.subtract(digests.of_weight(weight)["values"], first["values"])).max()
    assert 1e-4 * first["largest"] < moved < 0.1
    weight[7, 7] = np.nan
    assert digests.of_weight(weight)["largest"] is None
