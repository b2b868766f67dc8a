"""Turn a data set and a task into a Problem: the grid of alphas, the weights, the queries."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench import losses
from bench.data import Data
from bench.problem import Problem, Task, column_moments

PATH_POINTS = 100
SINGLE_FIT_SHARE = 1 / 20
RIDGE_GRID = np.geomspace(1e5, 1e-2, 50)


def pose(
    task: Task,
    data: Data,
    *,
    dtype: type = np.float64,
    weighted: bool = False,
    queries: int | None = None,
    drawn: bool = False,
    alpha: float | None = None,
    **settings: Any,
) -> Problem:
    """Pose `task` on `data`. For KNN, `queries` rows are set aside, a random third by default.

    If the target is `drawn`, y is its signal.
    """
    rng = np.random.default_rng(0)
    X, y = data
    n, p = X.shape
    X = X.astype(dtype, copy=False)
    if task == "knn":
        asked, kept = np.split(rng.permutation(n), [queries or n // 3])
        return Problem(task, X[kept], y[kept], queries=X[asked], **settings)
    if drawn:
        y = losses.draw(settings["family"], y)
    elif settings.get("family") in ("binomial", "multinomial"):
        y = np.unique(y, return_inverse=True)[1].astype(float)
    elif settings.get("family") == "cox":  # glmnet refuses a time of zero
        y = y + np.array([1, 0])
    elif settings.get("family") in ("gamma", "tweedie"):
        y = y / y.mean()
    if task == "lars":  # lars_path fits no intercept
        X, y = X - X.mean(axis=0), y - y.mean()
    if settings.get("standardize") and isinstance(X, np.ndarray):  # give standardization something to undo
        X = X * rng.lognormal(size=p)
    problem = Problem(task, X, y, weights=rng.uniform(0.2, 2, n) if weighted else None, **settings)
    return replace(problem, alphas=_alphas(problem) if alpha is None else np.array([alpha]))


def _alphas(problem: Problem) -> np.ndarray:
    if problem.task in ("ridge", "predict"):
        return np.ones(1)
    if problem.task == "ridge_cv":
        return RIDGE_GRID
    if problem.l1_ratio == 0:  # C = 1
        return np.array([1 / len(problem.y)])
    if problem.task == "fit":
        return np.array([SINGLE_FIT_SHARE * _largest_alpha(problem)])
    n, p = problem.X.shape
    return _largest_alpha(problem) * np.geomspace(1, 1e-2 if p >= n else 1e-3, PATH_POINTS)


def _largest_alpha(problem: Problem) -> float:
    """The smallest alpha at which every coefficient is zero."""
    X, y = problem.X, problem.y
    weights = np.ones(len(y)) if problem.weights is None else problem.weights
    share = weights / weights.sum()
    gradient = np.abs((share * losses.null_residuals(problem.family, y, weights).T) @ X)
    if problem.standardize:
        gradient /= column_moments(X, weights)[1]
    if problem.penalty == "multitask":
        gradient = np.linalg.norm(gradient, axis=0)
    if problem.penalty == "group":
        gradient = np.sqrt(np.bincount(problem.groups, gradient[0] ** 2) / np.bincount(problem.groups))
    if problem.penalty == "half":
        # A column of variance v enters when |gradient| / v exceeds 1.5 (alpha / v)^(2/3).
        return float(((gradient / 1.5) ** 1.5 / column_moments(X)[1]).max())
    return float(gradient.max() / problem.l1_ratio)
