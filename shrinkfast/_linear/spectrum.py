"""The singular value decomposition behind ridge, least squares and PCR, by the cheapest route that is safe.

1. The eigenvectors of the smaller Gram matrix, if its condition number allows.
2. If only the columns' units are the trouble: those of the Gram matrix of unit-length columns, which gives a
   square root of A'A, and then a graded SVD of that, which is accurate whatever the units.
3. Otherwise the same, with the square root from a QR factorization of the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.threads import interruptibly
from .._base.types import Floats, Indices
from . import weighted_rows as rows
from .columns import Columns
from .graded_svd import graded_svd, left_svd, triangle
from .prediction import expand
from .problem import Problem

EPSILON = float(np.finfo(float).eps)
MAX_CONDITION = 1e7  # of a Gram matrix: the weakest direction then keeps nine digits
MAX_SPARSE_SIDE = 10_000  # of the dense Gram matrix of sparse X
_MAX_DENSIFIED = 2**28  # cells
_NULL_EIGENVALUE = 1e-13  # share of the largest below which one may be exactly zero, which is then checked


class Spectrum(NamedTuple):
    """Directions in coefficient space whose fits are orthonormal, and which the penalty also keeps apart.

    Ridge multiplies each one's least-squares coordinate by d^2 / (d^2 + alpha).
    """

    columns: Indices  # the ones that can be nonzero
    squares: Floats  # d^2, decreasing, on the scale of alpha; infinite for unpenalized directions
    coordinates: Floats  # (targets, rank)
    basis: Floats | None  # (rank, columns); left out for wide data, where it is as large as X
    fits: Floats | None  # (rank, rows): A times the basis, in its place
    combine: Callable[[Floats], Floats]  # weights (k, rank) -> weights @ basis
    error: float  # relative, in the weakest direction

    @property
    def rank(self) -> int:
        return len(self.squares)


def decompose(problem: Problem, settings: Columns, *, by_qr: bool = False) -> Spectrum:
    columns = live_columns(problem, settings)
    wide = is_wide(problem, columns)
    if problem.is_sparse and min(problem.X.shape[0], len(columns)) > MAX_SPARSE_SIDE:
        raise ValueError(
            f"Sparse X of shape {problem.X.shape} is too large to decompose: its rows or its columns must number at "
            f"most {MAX_SPARSE_SIDE}. Ridge(alpha=...) and RidgeCV(cv=5) solve it iteratively."
        )
    norms, penalties = np.sqrt(rows.squares(problem)[columns]), settings.weights(columns, 2)
    if len(columns) == 0:
        return _with_basis(problem, columns, np.empty(0), np.empty((problem.n_targets, 0)), np.empty((0, 0)), EPSILON)
    if not by_qr and penalties.all():
        lengths = norms / np.sqrt(penalties)
        if wide and (spectrum := _from_kernel(problem, columns, penalties, lengths)):
            return spectrum
        similar = (lengths.max() / lengths.min()) ** 2 < MAX_CONDITION
        if not wide and similar and (eigen := _gram_eigenvectors(problem, columns, np.sqrt(penalties))):
            values, vectors, coordinates, error = eigen
            return _with_basis(
                problem, columns, values, coordinates, vectors / np.sqrt(values[:, None] * penalties), error
            )
    if not (by_qr or wide) and (eigen := _gram_eigenvectors(problem, columns, norms)):
        values, vectors, coordinates, error = eigen
        root, noise = np.sqrt(values)[:, None] * vectors * norms, 30 * error
    else:
        root, coordinates, error, noise = _root_from_rows(problem, columns, norms, wide)
    return _with_basis(problem, columns, *_separate(root, coordinates, norms, penalties, noise), error)


def live_columns(problem: Problem, settings: Columns) -> Indices:
    """The columns that vary and are not excluded. Makes the first pass over X."""
    problem.summary(gram=problem.n_columns < problem.n_rows and (not problem.is_sparse or problem.n_columns <= 1000))
    live = rows.squares(problem)[: problem.n_columns] > 0
    return np.nonzero(live if settings.factors is None else live & (settings.factors < np.inf))[0]


def is_wide(problem: Problem, columns: Indices) -> bool:
    return problem.X is not None and len(columns) >= problem.X.shape[0]


def gram_block(problem: Problem, columns: Indices) -> Floats:
    """A'A over some columns. It may be shared: do not write to it."""
    if problem.summary().xx is None and 2 * len(columns) < problem.n_columns:
        return problem.restricted(columns).gram()
    gram = problem.gram()
    return gram if len(columns) == len(gram) else gram[np.ix_(columns, columns)]


def _with_basis(
    problem: Problem, columns: Indices, values: Floats, coordinates: Floats, basis: Floats, error: float
) -> Spectrum:
    return Spectrum(columns, values * problem.summary().weight, coordinates, basis, None, lambda w: w @ basis, error)


def _eigenvectors(matrix: Floats, max_condition: float) -> tuple[Floats, Floats, Floats] | None:
    """The safely positive eigenvalues, decreasing, with their vectors and the null ones as rows; None if
    some are neither."""
    values, vectors = interruptibly(lambda: np.linalg.eigh(matrix), 0.1 * len(matrix) ** 3)
    values, vectors = values[::-1], vectors.T[::-1]
    rank = np.count_nonzero(values > _NULL_EIGENVALUE * values[0])
    if rank == 0 or values[rank - 1] * max_condition < values[0]:
        return None
    return values[:rank], np.ascontiguousarray(vectors[:rank]), vectors[rank:]


def _mixtures(null: Floats) -> Floats:
    """Two combinations of some vectors that stand for all of them in a test."""
    return np.random.RandomState(0).normal(0, len(null) ** -0.5, (2, len(null))) @ null


def _gram_eigenvectors(
    problem: Problem, columns: Indices, units: Floats
) -> tuple[Floats, Floats, Floats, float] | None:
    """Of A / units: the eigenvalues and vectors of its Gram matrix, the targets' coordinates, and the error."""
    eigen = _eigenvectors(gram_block(problem, columns) / np.outer(units, units), MAX_CONDITION)
    if eigen is None:
        return None
    values, vectors, null = eigen
    pulls = rows.correlations(problem)[:, columns] / units
    coordinates, error = pulls @ vectors.T / np.sqrt(values), EPSILON * values[0] / values[-1]
    if len(null):
        # A Gram matrix cannot tell a singular value of 1e-8 from zero. The rows can, and so can A'b.
        if problem.X is None:
            sizes = np.linalg.norm(coordinates / np.sqrt(values), axis=1) * values[0]
            sizes += np.sqrt(values[0] * rows.squares(problem)[problem.n_columns :])
            exact = (np.abs(pulls @ null.T).max(axis=1) <= 100 * EPSILON * sizes).all()
        else:
            probes, weights = (_mixtures(null) / units).T, rows.shares(problem)
            blocks = rows.row_blocks(problem, len(columns))
            left = sum(
                float((weights[b] @ (rows.centred_rows(problem, b, columns) @ probes) ** 2).sum()) for b in blocks
            )
            exact = left <= 1e3 * EPSILON * error * values[0]
        if not exact:
            return None
    return values, vectors, coordinates, error


def _from_kernel(problem: Problem, columns: Indices, penalties: Floats, lengths: Floats) -> Spectrum | None:
    inverse = expand(columns, 1 / penalties, problem.n_columns)
    # The next route would make sparse X dense, which is worth two more digits to avoid.
    eigen = _eigenvectors(rows.kernel(problem, inverse), MAX_CONDITION * (100 if problem.is_sparse else 1))
    if eigen is None:
        return None
    values, fits, null = eigen
    error = EPSILON * values[0] / values[-1]
    if len(values) < problem.summary().n_rows - problem.fit_intercept:
        left = rows.correlate(problem, _mixtures(null))[:, columns] ** 2 / penalties
        # Each column must lie in the span on its own scale, or a small one has been lost.
        if (
            left > 1e3 * EPSILON * error * np.maximum(lengths**2, min(values[0], MAX_CONDITION * (lengths**2).min()))
        ).any():
            return None

    def combine(weights: Floats) -> Floats:
        coefs = rows.correlate(problem, (weights / values) @ fits)
        coefs *= inverse
        return coefs if len(columns) == problem.n_columns else coefs[:, columns]

    targets = np.sqrt(rows.shares(problem)) * rows.centred_targets(problem).T
    return Spectrum(columns, values * problem.summary().weight, targets @ fits.T, None, fits, combine, error)


def _root_from_rows(
    problem: Problem, columns: Indices, norms: Floats, wide: bool
) -> tuple[Floats, Floats, float, float]:
    """R of full row rank with R'R = A'A, the targets in its rows' coordinates, the error, and R's own noise."""
    roots, p = np.sqrt(rows.shares(problem)), len(columns)
    if wide and problem.is_sparse and len(roots) * p > _MAX_DENSIFIED:
        raise ValueError(
            "Sparse X is too ill-conditioned to decompose from its Gram matrix, and too large to make dense. Try "
            "standardize=True; or Ridge(alpha=...) with alpha > 0, which is solved iteratively."
        )

    def block(part: slice) -> Floats:
        both = np.hstack([rows.centred_rows(problem, part, columns), rows.centred_targets(problem, part)])
        return roots[part, None] * both

    if wide:
        stack = block(slice(None))
        stack -= problem.fit_intercept * np.outer(roots, roots @ stack)
    else:
        # A leading constant column takes up the rounding error of the means.
        lead = int(problem.fit_intercept)
        stack = np.empty((0, lead + p + problem.n_targets))
        for part in rows.row_blocks(problem, p, fewest=4 * p):
            stack = np.vstack([stack, np.hstack([roots[part, None]] * lead + [block(part)])])
            stack = triangle(stack)[: lead + p]
        stack = stack[lead:, lead:]
    # Rank is judged on unit-length columns, so that it does not depend on their units.
    left, values = left_svd(stack[:, :p] / norms)
    noise = (10 + min(stack.shape)) * EPSILON * values[0]
    rank = np.count_nonzero(values > noise)
    if rank < len(stack):
        stack = left[:, :rank].T @ stack
    return stack[:, :p], stack[:, p:].T, EPSILON * values[0] / values[rank - 1], noise


def _separate(
    root: Floats, targets: Floats, norms: Floats, penalties: Floats, noise: float
) -> tuple[Floats, Floats, Floats]:
    """From a square root of A'A to a spectrum's values, coordinates and basis, unpenalized directions first."""
    free = penalties == 0
    span, n_free = np.eye(len(root)), 0
    basis = np.zeros((len(root), len(norms)))
    if free.any():
        span, values, right = np.linalg.svd(root[:, free] / norms[free])
        n_free = int(np.count_nonzero(values > 1e3 * EPSILON * values[0]))
        basis[:n_free, free] = right[:n_free] / values[:n_free, None] / norms[free]
    values = np.empty(0)
    if n_free < len(root):
        scaled = root[:, ~free] / np.sqrt(penalties[~free])
        left, values, right = graded_svd(span[:, n_free:].T @ scaled, norms[~free] / np.sqrt(penalties[~free]), noise)
        span[:, n_free:] = span[:, n_free:] @ left
        rest = basis[n_free : n_free + len(values)]
        rest[:, ~free] = right / values[:, None] / np.sqrt(penalties[~free])
        rest -= rest @ root.T @ span[:, :n_free] @ basis[:n_free]
    return np.append(np.full(n_free, np.inf), values**2), targets @ span, basis
