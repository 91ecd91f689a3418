"""Empirical Bayes for many noisy counts of one scale, most of which may be empty.

A count is zero, or lies evenly in one of a ladder of bins. The chances of those are a softmax of what is
known of its surroundings, fitted to the noisy counts themselves (g-modelling: Efron, Biometrika 2016).
"""

import numpy as np
from scipy.special import softmax

from veilgrid.core.arrays import Array, Floats

_SMALLEST = 0.75  # of a count that is not zero, in noise scales
_MOST_FITTED = 12_000
_RIDGE = 0.2
_CHUNK = 65_536


def denoise(noisy: Array, scale: float, context: Floats) -> tuple[Floats, Floats]:
    """Posterior means and variances. `context` has a row for each count, free of that count's own noise."""
    # Every value below zero says the same of a count that cannot be.
    values, which = np.unique(noisy.clip(0) / scale, return_inverse=True)
    first = max(_SMALLEST, 0.5 / scale)
    edges = first * 2.0 ** np.arange(max(np.log2((values[-1] + 4) / first), 1) + 1)
    chance, first_moment, second_moment = _by_bin(values, edges)
    size = np.log(edges[1:]) / 3
    shapes = np.array([np.r_[1, 0 * size], np.r_[size[0], size], np.r_[size[0], size] ** 2])
    context = (context - context.mean(0)) / (context.std(0) + 0.1)

    fitted = slice(None, None, (len(noisy) // _MOST_FITTED) | 1)
    usual, slopes = _fit(chance[which[fitted]], context[fitted], shapes)
    mean, square = np.empty((2, len(noisy)))
    for at in range(0, len(noisy), _CHUNK):
        part = slice(at, at + _CHUNK)
        prior = softmax(usual + context[part] @ slopes @ shapes, axis=1) + 1e-9
        evidence = np.einsum("ij,ij->i", prior, chance[which[part]])
        mean[part] = np.einsum("ij,ij->i", prior, first_moment[which[part]]) / evidence
        square[part] = np.einsum("ij,ij->i", prior, second_moment[which[part]]) / evidence
    return (values[which] + mean).clip(0) * scale, (square - mean**2).clip(0) * scale**2


def _by_bin(values: Floats, edges: Floats) -> tuple[Floats, ...]:
    """For zero and each bin: a noisy value's density, times the powers 0, 1 and 2 of count less value."""
    gap = edges - values[:, None]
    tail, distance = np.exp(-np.abs(gap)) / 2, np.abs(gap)
    far = (distance**2 + 2 * distance + 2) * tail
    integrals = np.where(gap < 0, tail, 1 - tail), -(1 + distance) * tail, np.where(gap < 0, far, 2 - far)
    return tuple(
        np.column_stack([(-values) ** power * np.exp(-values) / 2, np.diff(integral) / np.diff(edges)])
        for power, integral in enumerate(integrals)
    )


def _fit(chance: Floats, context: Floats, shapes: Floats) -> tuple[Floats, Floats]:
    """The log chances of the bins in usual surroundings, and how the context bends them."""
    from scipy.optimize import minimize  # slow to import, and an hourly append never needs it

    bins = chance.shape[1]

    def unpacked(weights: Floats) -> tuple[Floats, Floats]:
        return weights[:bins], weights[bins:].reshape(-1, len(shapes))

    def loss(weights: Floats) -> tuple[float, Floats]:
        usual, slopes = unpacked(weights)
        prior = softmax(usual + context @ slopes @ shapes, axis=1)
        evidence = np.einsum("ij,ij->i", prior, chance) + 1e-300
        pull = prior - prior * chance / evidence[:, None]
        gradient = np.r_[pull.sum(0), (context.T @ pull @ shapes.T).ravel()]
        return -np.log(evidence).sum() + _RIDGE * weights @ weights / 2, gradient + _RIDGE * weights

    start = np.zeros(bins + context.shape[1] * len(shapes))
    return unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)
