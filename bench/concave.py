"""Accuracy under a non-convex penalty, where two correct solvers may reach different local minima."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from bench.problem import GAMMA, Problem, column_moments


def score(problem: Problem, intercepts: np.ndarray, coefs: Any) -> np.ndarray:
    """The worst remaining gain and the mean objective along the path, as shares of the null objective.

    The remaining gain at one alpha adds up, over the coordinates, how far the objective would fall if that
    coordinate alone moved to its global minimum.
    """
    X, y, kind = problem.X, problem.y, problem.penalty
    coefs = coefs.toarray() if sparse.issparse(coefs) else coefs
    alpha = problem.alphas[:, None]
    mean, deviation = column_moments(X)
    variance = deviation**2
    residuals = y - intercepts[:, None] - coefs @ X.T
    offset = residuals.mean(axis=1)
    target = coefs + (residuals @ X / len(y) - offset[:, None] * mean) / variance

    def cost(size: np.ndarray) -> np.ndarray:
        return variance * (size - np.abs(target)) ** 2 / 2 + _penalty(kind, size, alpha)

    penalty = _penalty(kind, np.abs(coefs), alpha)
    current = lowest = variance * (coefs - target) ** 2 / 2 + penalty
    for size in _candidates(kind, np.abs(target), variance, alpha):
        lowest = np.minimum(lowest, cost(np.maximum(size, 0)))
    gain = (current - lowest).sum(axis=1) + offset**2 / 2
    objective = (residuals**2).mean(axis=1) / 2 + penalty.sum(axis=1)
    return np.array([gain.max(), objective.mean()]) / (y.var() / 2)


def _penalty(kind: str, size: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    if kind == "half":
        return alpha * np.sqrt(size)
    gamma = GAMMA[kind]
    size = np.minimum(size, gamma * alpha)
    if kind == "mcp":
        return alpha * size - size**2 / (2 * gamma)
    return alpha * size - np.maximum(size - alpha, 0) ** 2 / (2 * (gamma - 1))


def _candidates(kind: str, z: np.ndarray, v: np.ndarray, alpha: np.ndarray) -> Iterator[np.ndarray]:
    """The stationary point of v (t - z)^2 / 2 + penalty(t) on each piece of the penalty."""
    yield np.zeros_like(z)
    yield z
    if kind == "half":
        t = z
        for _ in range(20):  # contracts by 1/4 or better wherever the minimum is not at zero
            t = z - alpha / (2 * v * np.sqrt(np.maximum(t, 1e-100)))
        yield t
    elif kind == "mcp":
        yield (v * z - alpha) / (v - 1 / GAMMA[kind])
    else:
        slope = 1 / (GAMMA[kind] - 1)
        yield z - alpha / v
        yield (v * z - alpha * (1 + slope)) / (v - slope)
