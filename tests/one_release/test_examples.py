"""The examples, unchanged."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import tfcompat
from examples import classifier, gan, segmentation
from tests.support.marks import main_lines


@pytest.mark.parametrize("replicas", [1, pytest.param(8, marks=main_lines)])
def test_classifier(fresh, replicas):
    accuracy = fresh(classifier.main, ["--device", "cpu", "--replicas", str(replicas)])
    assert accuracy >= 0.97


def test_classifier_reads_mnists_format(tmp_path):
    images, labels = np.full((3, 28, 28), 255, "uint8"), np.arange(3, dtype="uint8")
    path = str(tmp_path / "mnist.npz")
    np.savez(path, x_train=images, y_train=labels, x_test=images[:2], y_test=labels[:2])
    x, y, x_test, y_test = classifier.load(path)
    assert x.shape == (3, 28, 28, 1) and x.max() == 1 and len(x_test) == 2
    assert y.tolist() == [0, 1, 2] and y_test.tolist() == [0, 1]
    assert tuple(classifier.build(x.shape[1:]).output_shape) == (None, 10)


@main_lines
def test_gan_learns_where_the_ink_is(fresh):
    fakes = fresh(gan.main, ["--device", "cpu", "--replicas", "2", "--epochs", "10"])
    real = load_digits().data / 16
    assert np.corrcoef(fakes.mean(axis=0), real.mean(axis=0))[0, 1] > 0.8


def test_segmentation_under_xla(fresh):
    assert fresh(segmentation.main, []) > 0.85


@main_lines
def test_the_examples_pass_the_tpu_check(fresh):
    assert fresh(segmentation.main, ["--check"]).problems == ()
    x, y, *_ = classifier.load(None)
    model = classifier.build(x.shape[1:])
    model.compile("sgd", "sparse_categorical_crossentropy", metrics=["accuracy"])
    assert tfcompat.check_tpu(model, x, y, batch_size=128).problems == ()
