"""Version 1 of the random streams, from their definition in ``docs/reproducibility.md``."""

import collections

import numpy as np

WORD = 2**32
GOLDEN, FIRST, SECOND = 0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35
TRAINING, CUSTOM_STEP, ELSEWHERE = 0, 7, 8


def mix(x):
    x = np.asarray(x, "uint64") % np.uint64(WORD)
    for shift, factor in [(16, FIRST), (13, SECOND), (16, 1)]:
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor) % np.uint64(WORD)
    return x


def fold(*keys):
    result = 0
    for key in keys:
        result = int(mix(((result + GOLDEN) % WORD) ^ key))
    return result


def uniform(site, step, shape, part=0):
    """``site`` is the seed, whether it is the layer's own, the use, and the call's place."""
    rows = mix(fold(*site, part, 0) + step * GOLDEN + np.arange(shape[0]))
    columns = mix(fold(*site, part, 1) + np.arange(int(np.prod(shape[1:]))))
    x = (rows[:, None] + columns) * np.uint64(FIRST) % np.uint64(WORD)
    x = (x ^ (x >> np.uint64(16))) * np.uint64(SECOND) % np.uint64(WORD)
    return (((x >> np.uint64(9)) + 0.5) / 2**23).reshape(shape)


def normal(site, step, shape):
    radius = np.sqrt(-2 * np.log(uniform(site, step, shape, 0)))
    return radius * np.cos(2 * np.pi * uniform(site, step, shape, 1))


def mask(site, step, shape, rate, part=0):
    return (uniform(site, step, shape, part) >= np.float32(rate)) / (1 - rate)


def order(seed, epoch, size):
    return np.random.RandomState([seed, TRAINING, epoch, 0]).permutation(size)


class Weights:
    def __init__(self, seed):
        self._seed, self._seen = seed, collections.Counter()

    def generator(self, shape):
        self._seen[shape] += 1
        return np.random.RandomState([self._seed, 3, self._seen[shape] - 1, *shape])

    def uniform(self, *shape, limit=0.05):
        return self.generator(shape).uniform(-limit, limit, shape)

    def glorot(self, *shape):
        fans = np.prod(shape[:-2]) * (shape[-2] + shape[-1])
        return self.uniform(*shape, limit=np.sqrt(6 / fans))

    def orthogonal(self, rows, columns):
        """For no more rows than columns: Gram-Schmidt."""
        basis = []
        for vector in self.generator((rows, columns)).standard_normal((columns, rows)).T:
            vector = vector - sum(other * (other @ vector) for other in basis)
            basis.append(vector / np.linalg.norm(vector))
        return np.array(basis)
