"""Softmax regression in NumPy: the expected values, independent of TensorFlow."""

import numpy as np


def data(rows, seed=0):
    random = np.random.RandomState(seed)
    return random.normal(size=(rows, 5)), random.randint(3, size=rows)


def initial_weights():
    random = np.random.RandomState(1)
    return [random.normal(size=(5, 3)) / 2, random.normal(size=3) / 2]


def probabilities(weights, x):
    scores = np.exp(x @ weights[0] + weights[1])
    return scores / scores.sum(axis=1, keepdims=True)


def scores(weights, x, y, l2=0.0):
    p = probabilities(weights, x)
    loss = -np.log(p[np.arange(len(y)), y]).mean() + l2 * (weights[0] ** 2).sum()
    return {"loss": loss, "accuracy": (p.argmax(axis=1) == y).mean()}


def sgd_step(weights, x, y, rate, l2=0.0, clipnorm=None):
    error = (probabilities(weights, x) - np.eye(3)[y]) / len(y)
    gradients = [x.T @ error + 2 * l2 * weights[0], error.sum(axis=0)]
    if clipnorm:
        gradients = [g * min(1, clipnorm / np.linalg.norm(g)) for g in gradients]
    return [weight - rate * gradient for weight, gradient in zip(weights, gradients)]


def sgd_epoch(weights, x, y, batch_size, rate):
    for start in range(0, len(x), batch_size):
        rows = slice(start, start + batch_size)
        weights = sgd_step(weights, x[rows], y[rows], rate)
    return weights


def momentum_epochs(weights, batches, rate, momentum):
    velocities = [0 * weight for weight in weights]
    for x, y in batches:
        plain = sgd_step(weights, x, y, rate)
        velocities = [momentum * v + new - old for v, new, old in zip(velocities, plain, weights)]
        weights = [weight + velocity for weight, velocity in zip(weights, velocities)]
    return weights
