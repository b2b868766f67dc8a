"""The matrix A = sqrt(w / sum w) (X - means) of a problem, for the methods that are written in NumPy."""

from collections.abc import Callable, Iterator

import numpy as np

from .._base.types import Floats, Indices, Matrix
from .._core.gram import row_products
from .._core.matrix import DenseMatrix
from .problem import Problem
from .summary import view

_BLOCK_CELLS = 1 << 16  # a block and its products stay in the second-level cache
_FEWEST_BLOCK_ROWS = 256  # keeps matrix products efficient


def centres(problem: Problem) -> Floats:
    """What is subtracted from the columns of X and then Y: their means, or zero without an intercept."""
    return problem.summary().means * problem.fit_intercept


def squares(problem: Problem) -> Floats:
    """The squared norms of the columns of A, and then of the targets."""
    summary = problem.summary()
    return summary.variances if problem.fit_intercept else summary.variances + summary.means**2


def correlations(problem: Problem) -> Floats:
    """(targets, columns): b'A."""
    summary, p = problem.summary(), problem.n_columns
    xy = summary.xy if summary.variances[p:].all() else summary.xy * (summary.variances[p:, None] > 0)
    return xy if problem.fit_intercept else xy + np.outer(summary.means[p:], summary.means[:p])


def intercepts(problem: Problem, columns: Indices | slice, values: Floats) -> Floats:
    """For coefficients of shape (..., targets, columns)."""
    means = centres(problem)
    return np.asarray(means[problem.n_columns :] - np.einsum("...j,j->...", values, means[columns]))


def shares(problem: Problem) -> Floats:
    """The weights over their sum."""
    n_rows = len(problem.rows_for_precision()[1])
    return (np.ones(n_rows) if problem.weights is None else problem.weights) / problem.summary().weight


def centred_targets(problem: Problem, rows: slice | Indices = slice(None)) -> Floats:
    p = problem.n_columns
    return _centred(problem, problem.rows_for_precision()[1][rows], slice(p, None)) * (squares(problem)[p:] > 0)


def centred_rows(problem: Problem, rows: slice | Indices, columns: Indices) -> Floats:
    """A dense float64 copy of part of X - means."""
    block = problem.rows_for_precision()[0][rows]
    block = block if len(columns) == problem.n_columns else block[:, columns]
    return _centred(problem, block.toarray() if problem.is_sparse else block, columns)


def _centred(problem: Problem, block: Floats, which: slice | Indices) -> Floats:
    summary = problem.summary()
    if not problem.fit_intercept:
        return block.astype(float)
    centred = block - summary.origin[which]
    centred -= summary.offset[which]
    return centred


def row_blocks(problem: Problem, width: int, fewest: int = _FEWEST_BLOCK_ROWS) -> Iterator[slice]:
    n_rows, step = len(problem.rows_for_precision()[1]), max(fewest, _BLOCK_CELLS // max(1, width))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def correlate(problem: Problem, vectors: Floats) -> Floats:
    """A' times each row of `vectors`, for all columns."""
    weighted = np.ascontiguousarray(vectors * np.sqrt(shares(problem)))
    if not problem.is_sparse:
        return view(problem.X).correlate(weighted, centres(problem), problem.team)
    X, offsets = problem.centred_sparse()
    products = view(X).correlate(weighted, offsets, problem.team)
    products -= np.outer(weighted.sum(axis=1), offsets)
    return products


def residuals(problem: Problem, coefs: Floats) -> Floats:
    """(targets, rows), unweighted, for coefficients (targets, p)."""
    X, Y = problem.rows_for_precision()
    predictions = view(X).predict(coefs, intercepts(problem, slice(problem.n_columns), coefs), problem.team)[0]
    return np.subtract(Y.T, predictions, out=predictions)


def multipliers(
    X: Matrix, offsets: Floats, roots: Floats
) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
    """b -> A b and r -> A' r, for A = roots (X - offsets), which is never formed."""
    return lambda b: roots * (X @ b - offsets @ b), lambda r: X.T @ (roots * r) - offsets * (roots @ r)


def kernel(problem: Problem, column_weights: Floats) -> Floats:
    """A diag(column_weights) A'"""
    products: Floats
    if problem.is_sparse:
        X, offsets = problem.centred_sparse()
        X = X.astype(float, copy=False)
        along = X @ (column_weights * offsets) - 0.5 * column_weights @ offsets**2
        products = (X.multiply(column_weights[None]).tocsr() @ X.T).toarray()
        products -= along
        products -= along[:, None]
    else:
        products = row_products(DenseMatrix(problem.X), centres(problem), column_weights, problem.team)
    weights = shares(problem)
    if problem.fit_intercept:  # the means were rounded, which would add a direction
        along = np.einsum("ij,j->i", products, weights)
        along -= 0.5 * (along * weights).sum()
        products -= along
        products -= along[:, None]
    roots = np.sqrt(weights)
    products *= roots
    products *= roots[:, None]
    return products
