"""The matrix A = sqrt(w / sum w) (X - means) of a problem, for the methods that are written in NumPy."""

from collections.abc import Callable, Iterator

import numpy as np

from .._base.types import Floats, Indices
from .._core.data.gram import row_products
from .._core.data.matrix import DenseMatrix, SparseMatrix
from .problem import Problem
from .summary import view

_BLOCK_CELLS = 1 << 16  # a block and its products stay in the second-level cache
_FAR = 1e4  # variances, from which a squared mean costs a product digits unless X is centred first
_FULL = 0.04  # the share of entries from which sparse rows are multiplied by a matrix faster as dense ones
_FEWEST_BLOCK_ROWS = 256  # keeps matrix products efficient


def centres(problem: Problem, which: Indices | slice = slice(None)) -> Floats:
    """What is subtracted from the columns of X and then Y: their means, or zero without an intercept."""
    summary = problem.summary()
    return (summary.origin[which] + summary.offset[which]) * problem.fit_intercept


def squares(problem: Problem) -> Floats:
    """The squared norms of the columns of A, and then of the targets."""
    summary = problem.summary()
    return summary.variances if problem.fit_intercept else summary.variances + summary.means**2


def correlations(problem: Problem) -> Floats:
    """(targets, columns): b'A."""
    summary, p = problem.summary(whole_xy=True), problem.n_columns
    xy = summary.xy if summary.variances[p:].all() else summary.xy * (summary.variances[p:, None] > 0)
    return xy if problem.fit_intercept else xy + np.outer(summary.means[p:], summary.means[:p])


def intercepts(problem: Problem, columns: Indices | slice, values: Floats) -> Floats:
    """For coefficients of shape (..., targets, columns)."""
    targets = centres(problem, slice(problem.n_columns, None))
    return np.asarray(targets - np.einsum("...j,j->...", values, centres(problem, columns)))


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
    centred = _centred(problem, block.toarray() if problem.is_sparse else block, columns)
    return centred if centred.flags.forc else centred.copy()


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


def fits(problem: Problem, coefs: Floats) -> Floats:
    """(X - means) times each row of `coefs`, unweighted."""
    X, coefs = problem.rows_for_precision()[0], np.ascontiguousarray(coefs)
    X, means = problem.centred_sparse() if problem.is_sparse else (X, centres(problem)[: problem.n_columns])
    spreads = squares(problem)[: problem.n_columns]
    if type(X) is not np.ndarray or ((means**2 <= _FAR * spreads) | (spreads == 0)).all():
        return view(X).predict(coefs, -np.einsum("kj,j->k", coefs, means), problem.team)[0]
    columns, none = np.arange(problem.n_columns), np.zeros(len(coefs))
    blocks = (view(centred_rows(problem, block, columns)) for block in row_blocks(problem, len(columns)))
    return np.hstack([block.predict(coefs, none, problem.team)[0] for block in blocks])


def projector(problem: Problem, columns: Indices, basis: Floats) -> Callable[[slice | Indices], Floats]:
    """A function from some rows to (X - means) basis' on them, for a basis over `columns`."""
    if not problem.is_sparse or problem.X.nnz > _FULL * problem.X.shape[0] * len(columns):
        return lambda some: centred_rows(problem, some, columns) @ basis.T
    X, offsets = problem.centred_sparse()
    X, directions, shift = X.tocsr()[:, columns], np.ascontiguousarray(basis.T), basis @ offsets[columns]

    def project(some: slice | Indices) -> Floats:
        along: Floats = X[some] @ directions
        along -= shift
        return along

    return project


def residuals(problem: Problem, coefs: Floats) -> Floats:
    """(targets, rows), unweighted, for coefficients (targets, p)."""
    predictions = fits(problem, coefs)
    return np.subtract(centred_targets(problem).T, predictions, out=predictions)


def with_constant(problem: Problem, kernel: Floats) -> Floats:
    """Centring leaves a kernel singular along the constant, in which the targets have no part. This gives that
    direction the mean of the diagonal, in place."""
    if problem.fit_intercept:
        roots = np.sqrt(shares(problem))
        kernel += np.outer(roots * kernel.diagonal().mean(), roots)
    return kernel


def without_constant(values: Floats) -> Floats:
    """Of the eigenvalues of such a kernel, those that it had before."""
    return np.delete(values, np.abs(values - values.sum() / (len(values) + 1)).argmin())


def kernel(problem: Problem, column_weights: Floats) -> Floats:
    """A diag(column_weights) A'"""
    products: Floats
    used = np.flatnonzero(column_weights)
    X, offsets = problem.centred_sparse() if problem.is_sparse else (problem.X, centres(problem))
    if 2 * len(used) < problem.n_columns:
        X, offsets, column_weights = X[:, used], offsets[used], column_weights[used]
    if problem.is_sparse:
        X = X.astype(float, copy=False)
        along = X @ (column_weights * offsets) - 0.5 * (column_weights * offsets**2).sum()
        from .._core.data.sparse_rows import sparse_covariances

        products = sparse_covariances(SparseMatrix(X.tocsc().T), column_weights, 1, np.zeros(len(along)), problem.team)
        products -= along
        products -= along[:, None]
    else:
        products = row_products(DenseMatrix(X), offsets, column_weights, problem.team)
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
