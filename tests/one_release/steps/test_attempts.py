"""A trace that is tried again does not hide a bug of ours."""

import logging

import pytest

import tfcompat
from tfcompat._steps.attempts import or_else
from tfcompat._steps.replicas.rows import sameness


def errors_in(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno == logging.ERROR]


def test_the_steps_own_error_is_a_refusal(caplog):
    assert isinstance(or_else(lambda: {}["rows"], lambda error: error), KeyError)
    assert errors_in(caplog) == []


def test_an_error_in_our_code_is_reported_with_its_place(caplog):
    assert or_else(lambda: sameness.of_constant(None, 0), lambda _: "whole") == "whole"
    (message,) = errors_in(caplog)
    assert "sameness.py" in message and "bug" in message


def test_our_own_refusal_is_not_tried_again():
    with pytest.raises(tfcompat.InputError):
        or_else(lambda: tfcompat.average_loss(1.0), lambda _: "whole")
