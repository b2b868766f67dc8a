"""Run with pytest, after `pip install --no-build-isolation .` in this folder."""

from concurrent.futures import ThreadPoolExecutor

import embedded
import numpy as np
import pytest

import shrinkfast as sf

X = np.random.default_rng(0).normal(size=(200, 5))
y = X @ [2, 0, 0, -1, 0] + 1


def test_the_lasso_is_optimal_from_many_threads():
    alphas = [0.01, 0.1, 0.5]
    with ThreadPoolExecutor(3) as pool:
        fits = pool.map(lambda alpha: embedded.lasso(X, y, alpha), alphas)
    for alpha, (intercept, coef) in zip(alphas, fits, strict=True):
        gradient = X.T @ (y - intercept - X @ coef) / len(y)
        assert gradient[[0, 3]] == pytest.approx([alpha, -alpha]) and np.abs(gradient).max() == pytest.approx(alpha)


def test_the_tree_agrees_with_brute_force():
    distances, rows = embedded.nearest(sf.KDTree(X), X[:20] + 0.1, 3)
    everything = np.linalg.norm(X[:20, None] + 0.1 - X, axis=2)
    assert (rows == everything.argsort(axis=1)[:, :3]).all()
    assert distances == pytest.approx(np.sort(everything, axis=1)[:, :3])


def test_errors_cross_the_interface():
    with pytest.raises(ValueError, match="alpha must be"):
        embedded.lasso(X, y, -1)
    with pytest.raises(ValueError, match="k must be from 1"):
        embedded.nearest(sf.KDTree(X), X, 201)
    with pytest.raises(TypeError, match=r"must be a shrinkfast\.KDTree"):
        embedded.nearest(X, X, 1)
