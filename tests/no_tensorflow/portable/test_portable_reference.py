"""The NumPy reference of portable mode, and the results stored from it."""

import numpy as np

from tests.support.portable import in_numpy, streams


def test_the_stored_values_are_numpys():
    assert in_numpy.difference(in_numpy.train("mlp", "adam"), in_numpy.stored("mlp", "adam")) < 1e-6


def test_masks_are_unbiased_and_independent():
    masks = np.array([streams.uniform((1, 0, 0, 0), step, (300, 300)) < 0.5 for step in (0, 1)])
    signs = 2.0 * masks - 1
    rectangles = signs[0, 1:, 1:] * signs[0, :-1, 1:] * signs[0, 1:, :-1] * signs[0, :-1, :-1]
    pairs = [signs[0] * signs[1], signs[0, 1:] * signs[0, :-1], signs[0, :, 1:] * signs[0, :, :-1]]
    assert max(abs(each.mean()) for each in (signs, rectangles, *pairs)) < 4 / 300
