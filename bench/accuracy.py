"""What "equal accuracy" means for each task. Nothing here relies on a library's own report.

`score` reduces an answer to a short vector, and `error` compares it with the best known vector.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bench import concave, losses
from bench.problem import Problem, Task, column_moments

CHECKED_ROWS = 500  # of the queries or the predictions
_FLOAT32_SLACK = 1e-4  # on cosine distances, so that peers in single precision count
_ROW_BLOCK = 20_000  # bounds the size of the residual matrix


class Fit(NamedTuple):
    """Linear models, one for each alpha or target."""

    intercepts: np.ndarray
    coefs: Any  # (models, columns), dense or sparse; a model has a row, and an intercept, for each predictor

    @classmethod
    def of(cls, estimator: Any) -> "Fit":
        return cls(np.atleast_1d(estimator.intercept_), np.atleast_2d(estimator.coef_))


def limit(task: Task) -> float:
    """The largest error allowed. Neighbours must be exact, up to rounding in their distances."""
    return 1e-9 if task == "knn" else 1e-6


def score(problem: Problem, answer: Any) -> np.ndarray:
    match problem.task:
        case "knn":
            return _distance_sums(problem, answer)
        case "predict" | "ridge_cv":
            return np.asarray(answer[:CHECKED_ROWS])
        case "lars":
            return _objectives(problem, _between_knots(problem, *answer))
        case "concave":
            return concave.score(problem, *answer)
    return _objectives(problem, answer)


def error(task: Task, scores: np.ndarray, best: np.ndarray) -> float:
    """Compare with the best known scores; an answer that holds NaN is infinitely wrong."""
    if task == "concave":
        worst = scores[0]
    else:
        worst = np.max(np.abs(scores - best) if task in ("predict", "ridge_cv") else scores - best)
    return float(worst) if np.isfinite(worst) else np.inf


def improve(task: Task, scores: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The best known scores after seeing one more answer. Predictions must match the first answer."""
    return best if task in ("predict", "ridge_cv") else np.fmin(scores, best)


def _objectives(problem: Problem, fit: Fit) -> np.ndarray:
    """The objective of each model, as a share of the objective with only an intercept."""
    y, family, n, n_predictors = problem.y, problem.family, len(problem.y), problem.n_predictors
    weights = np.ones(n) if problem.weights is None else problem.weights
    coefs = sparse.csr_matrix(fit.coefs, dtype=float)
    models = max(len(problem.alphas), y.size // n // n_predictors if problem.is_squared_error else 1)
    if coefs.shape[0] != models * n_predictors:  # the library gave up part of the way
        return np.full(models, np.inf)
    used = np.unique(coefs.indices)
    coefs = coefs[:, used].toarray()
    X = problem.X if len(used) == problem.X.shape[1] else problem.X[:, used]

    deviances, block = np.zeros(models), n if family == "cox" else _ROW_BLOCK // n_predictors
    for start in range(0, n, block):
        rows = slice(start, start + block)
        predictors = np.ravel(fit.intercepts) + X[rows] @ coefs.T
        predictors = predictors.reshape(-1, models, n_predictors) if n_predictors > 1 else predictors
        deviances += weights[rows] @ losses.deviances(family, y[rows], predictors)
    if problem.standardize:
        coefs *= column_moments(X, weights)[1]
    l1, l2 = np.abs(coefs).reshape(models, -1).sum(axis=1), (coefs**2).reshape(models, -1).sum(axis=1)
    if problem.penalty == "multitask":
        l1 = np.linalg.norm(coefs.reshape(models, n_predictors, -1), axis=1).sum(axis=1)
    if problem.penalty == "group":
        members = sparse.eye_array(problem.groups[-1] + 1, format="csr")[problem.groups[used]]
        l1 = np.sqrt(coefs**2 @ members * np.bincount(problem.groups)).sum(axis=1)
    if problem.task == "ridge":
        penalty = l2
    else:
        penalty = weights.sum() * (2 * problem.l1_ratio * l1 + (1 - problem.l1_ratio) * l2)
    null = weights @ losses.deviances(family, y, losses.null_predictors(family, y, weights))
    return (deviances + problem.alphas * penalty) / (null.sum() if n_predictors > 1 else null)


def _between_knots(problem: Problem, knots: np.ndarray, coefs: np.ndarray) -> Fit:
    """Evaluate a piecewise linear path, with a row of `coefs` for each knot, on the problem's grid."""
    position = np.interp(-problem.alphas, -knots, np.arange(len(knots)))
    left = np.minimum(position.astype(int), len(knots) - 2)
    step = (position - left)[:, None]
    return Fit(np.zeros(len(left)), (1 - step) * coefs[left] + step * coefs[left + 1])


def _distance_sums(problem: Problem, neighbours: Any) -> np.ndarray:
    """Exact neighbours minimize the summed distance, whichever way their ties are broken. Within a radius they are the
    most."""
    rows = np.linspace(0, problem.queries.shape[0] - 1, CHECKED_ROWS).astype(int)
    if problem.radius is not None:
        return -np.array([len(neighbours[row]) for row in rows], float)
    found = np.sort(neighbours.reshape(-1, problem.k)[rows].astype(np.intp), axis=1)
    points = _images(problem, problem.X[found.ravel()]), _images(problem, problem.queries[rows.repeat(problem.k)])
    squares = np.asarray((points[0] - points[1]) ** 2).sum(axis=1).reshape(found.shape)
    distances = squares * _FLOAT32_SLACK if problem.metric == "cosine" else np.sqrt(squares)
    return np.where((np.diff(found, axis=1) > 0).all(axis=1), distances.sum(axis=1), np.inf)


def _images(problem: Problem, rows: Any) -> np.ndarray:
    """The metric rises with the Euclidean distance between these."""
    rows = np.asarray(rows.astype(np.float32).toarray() if problem.is_sparse else rows.astype(float))
    if problem.metric == "haversine":
        latitudes, longitudes = rows.T
        return np.c_[np.cos(latitudes) * np.cos(longitudes), np.cos(latitudes) * np.sin(longitudes), np.sin(latitudes)]
    return rows / np.linalg.norm(rows, axis=1, keepdims=True) if problem.metric == "cosine" else rows
