"""Four models and three optimizers in NumPy. Running this module writes the stored values."""

import itertools
from pathlib import Path

import numpy as np

from tests.support.portable import streams
from tests.support.portable.autodiff import Node, cross_entropy, gradients, relu, sigmoid, tanh

STORED = Path(__file__).parents[2] / "fixtures" / "portable_v1.npz"
SEED, EPOCHS, BATCH, ROWS = 42, 10, 16, 156  # Ten steps an epoch, the last with 12 rows.
MODELS, OPTIMIZERS = ("mlp", "conv", "lstm", "gru"), ("sgd", "adam", "rmsprop")
UNITS = 6


def data(name):
    random = np.random.RandomState(0)
    if name in ("lstm", "gru"):  # Tokens repeat within a batch, and most are missing from each.
        x = random.randint(120, size=(ROWS, 5))
        return x, (x[:, -1] + x[:, 0] // 60) % 3
    x = random.normal(size=(ROWS, 8) if name == "mlp" else (ROWS, 6, 6, 2)).astype("float32")
    return x, x.reshape(ROWS, -1)[:, :3].argmax(1)


def initial_weights(name):
    """In the order of Keras's ``get_weights``."""
    draw, zeros, ones = streams.Weights(SEED), np.zeros, np.ones
    if name == "mlp":
        body = [draw.glorot(8, 16), zeros(16), draw.glorot(16, 16), zeros(16)]
    elif name == "conv":
        body = [draw.glorot(3, 3, 2, 4), zeros(4), ones(4), zeros(4), zeros(4), ones(4)]
    else:
        width = UNITS * (4 if name == "lstm" else 3)
        bias = np.repeat([0.0, 1, 0, 0], UNITS) if name == "lstm" else zeros((2, width))
        body = [draw.uniform(120, 4), draw.glorot(4, width), draw.orthogonal(UNITS, width), bias]
    features = {"mlp": 16, "conv": 64}.get(name, UNITS)
    return [*body, draw.glorot(features, 3), zeros(3)]


def mlp(weights, x, mask):
    hidden = relu(Node(x) @ weights[0] + weights[1]) * mask(0, (len(x), 16), 0.3)
    return relu(hidden @ weights[2] + weights[3]) * mask(1, (len(x), 16), 0.5)


def conv(weights, x, mask):
    kernel, bias, gamma, beta, moving_mean, moving_variance = weights
    patches = [x[:, i : i + 3, j : j + 3] for i in range(4) for j in range(4)]
    hidden = Node(np.stack(patches, 1).reshape(-1, 18)) @ kernel.reshape(18, 4)
    mean = hidden.mean(0)
    variance = ((hidden - mean) ** 2).mean(0)  # The bias cancels here.
    moving_mean.value += 0.01 * (mean.value + bias.value - moving_mean.value)
    moving_variance.value += 0.01 * (variance.value - moving_variance.value)
    return relu((hidden - mean) * (variance + 1e-3) ** -0.5 * gamma + beta).reshape(len(x), 64)


def _gates(values):
    return [values[:, at : at + UNITS] for at in range(0, values.value.shape[1], UNITS)]


def lstm(weights, x, mask):
    table, kernel, recurrent, bias = weights
    state = memory = Node(np.zeros((len(x), UNITS)))
    for tokens in x.T:
        inputs = table[tokens] * mask(0, (len(x), 4), 0.2)
        admit, keep, new, show = _gates(inputs @ kernel + state @ recurrent + bias)
        memory = sigmoid(keep) * memory + sigmoid(admit) * tanh(new)
        state = sigmoid(show) * tanh(memory)
    return state


def gru(weights, x, mask):
    table, kernel, recurrent, bias = weights
    state = Node(np.zeros((len(x), UNITS)))
    for tokens in x.T:
        seen = _gates(table[tokens] @ kernel + bias[0])
        known = _gates((state * mask(0, (len(x), UNITS), 0.25, 1)) @ recurrent + bias[1])
        update, reset = sigmoid(seen[0] + known[0]), sigmoid(seen[1] + known[1])
        state = update * state + (1 - update) * tanh(seen[2] + reset * known[2])
    return state


def change(optimizer, state, gradient, step):
    if optimizer == "sgd":
        state["v"] = 0.9 * state.get("v", 0) - 0.05 * gradient
        return state["v"]
    if optimizer == "rmsprop":
        state["v"] = 0.9 * state.get("v", 0) + 0.1 * gradient**2
        return -0.003 * gradient / np.sqrt(state["v"] + 1e-7)
    state["m"] = 0.9 * state.get("m", 0) + 0.1 * gradient
    state["v"] = 0.999 * state.get("v", 0) + 0.001 * gradient**2
    rate = 0.003 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    return -rate * state["m"] / (np.sqrt(state["v"]) + 1e-7)


def train(name, optimizer):
    """Each epoch's loss, then the final weights."""
    (x, y), steps, losses = data(name), itertools.count(), np.zeros(EPOCHS)
    weights = [Node(value) for value in initial_weights(name)]
    states = [{} for _ in weights]
    for epoch in range(EPOCHS):
        order = streams.order(SEED, epoch, ROWS)
        for rows in np.split(order, range(BATCH, ROWS, BATCH)):
            step = next(steps)

            def mask(place, shape, rate, part=0, step=step):
                return streams.mask((SEED, 0, streams.TRAINING, place), step, shape, rate, part)

            features = globals()[name](weights[:-2], x[rows], mask)
            loss = cross_entropy(features @ weights[-2] + weights[-1], y[rows])
            losses[epoch] += loss.value * len(rows) / ROWS
            for weight, state, gradient in zip(weights, states, gradients(loss, weights)):
                if gradient is not None:
                    weight.value = weight.value + change(optimizer, state, gradient, step + 1)
    return [losses, *(weight.value for weight in weights)]


def stored(name, optimizer):
    with np.load(STORED) as file:
        count = sum(key.startswith(f"{name}/{optimizer}/") for key in file)
        return [file[f"{name}/{optimizer}/{index}"] for index in range(count)]


def difference(actual, expected):
    """The largest, relative to each tensor's largest value."""
    assert [np.shape(each) for each in actual] == [each.shape for each in expected]
    return np.max([np.abs(a - e).max() / (np.abs(e).max() or 1) for a, e in zip(actual, expected)])


if __name__ == "__main__":
    runs = {f"{m}/{o}": train(m, o) for m in MODELS for o in OPTIMIZERS}
    values = {f"{k}/{i}": v.astype("float32") for k in runs for i, v in enumerate(runs[k])}
    np.savez_compressed(STORED, **values)
