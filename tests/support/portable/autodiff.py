"""Just enough reverse-mode differentiation, in float64."""

import itertools

import numpy as np

_order = itertools.count()


class Node:
    """A value, and for each input a function from this value's gradient to the input's."""

    __array_ufunc__ = None

    def __init__(self, value, *inputs):
        self.value, self.inputs, self.order = np.asarray(value, "float64"), inputs, next(_order)

    def __add__(self, other):
        other = node(other)
        return Node(self.value + other.value, (self, lambda g: g), (other, lambda g: g))

    def __mul__(self, other):
        other = node(other)
        a, b = self.value, other.value
        return Node(a * b, (self, lambda g: g * b), (other, lambda g: g * a))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other):
        return self + other * -1

    def __rsub__(self, other):
        return self * -1 + other

    def __pow__(self, power):
        return Node(self.value**power, (self, lambda g: g * power * self.value ** (power - 1)))

    def __matmul__(self, other):
        a, b = self.value, other.value
        return Node(a @ b, (self, lambda g: g @ b.T), (other, lambda g: a.T @ g))

    def __getitem__(self, index):
        def scatter(g):
            whole = np.zeros_like(self.value)
            np.add.at(whole, index, g)
            return whole

        return Node(self.value[index], (self, scatter))

    def reshape(self, *shape):
        return Node(self.value.reshape(shape), (self, lambda g: g.reshape(self.value.shape)))

    def mean(self, axis):
        size = self.value.shape[axis]
        back = lambda g: np.repeat(np.expand_dims(g, axis), size, axis) / size  # noqa: E731
        return Node(self.value.mean(axis), (self, back))


def node(value):
    return value if isinstance(value, Node) else Node(value)


def tanh(x):
    y = np.tanh(x.value)
    return Node(y, (x, lambda g: g * (1 - y * y)))


def sigmoid(x):
    return tanh(x * 0.5) * 0.5 + 0.5


def relu(x):
    return x * (x.value > 0)


def cross_entropy(logits, labels):
    p = np.exp(logits.value - logits.value.max(1, keepdims=True))
    p /= p.sum(1, keepdims=True)
    error = (p - np.eye(p.shape[1])[labels]) / len(p)
    return Node(-np.log(p[np.arange(len(p)), labels]).mean(), (logits, lambda g: g * error))


def gradients(loss, sources):
    nodes, todo = {}, [loss]
    while todo:
        each = todo.pop()
        if each.order not in nodes:
            nodes[each.order] = each
            todo += [source for source, _ in each.inputs]
    found = {loss.order: 1.0}
    for order in sorted(nodes, reverse=True):
        for source, back in nodes[order].inputs:
            part = _unbroadcast(back(found[order]), source.value.shape)
            found[source.order] = found.get(source.order, 0) + part
    return [found.get(source.order) for source in sources]


def _unbroadcast(gradient, shape):
    gradient = np.sum(gradient, tuple(range(np.ndim(gradient) - len(shape))))
    return gradient.sum(tuple(at for at, size in enumerate(shape) if size == 1), keepdims=True)
