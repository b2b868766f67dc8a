"""Effective degrees of freedom of a penalized fit: trace G (G + C)^-1 over its free coefficients.

G is their Gram matrix and C the penalty's curvature. That is the count of nonzeros for the lasso. For other
penalties it costs more than the fit itself, so it is computed on first use.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.storage import Stored, require
from .._base.types import Floats, Indices, Matrix
from .._data import weighted_rows as rows
from .._data.problem import Problem
from .._spectral.spectrum_parts import MAX_CONDITION
from .._spectral.stored_gram import WORTH_DEFERRING, StoredGram

EXACT_UP_TO = 1500  # rows or free coefficients, whichever are fewer; beyond, the trace is estimated
_PROBES = 4  # which gives a standard error of at most sqrt(df / 2)
_GRAM_PER_VALUE = 20  # a stored path may hold this many entries of the Gram matrix for each of its coefficients

Product = Callable[[Floats], Floats]


class Degrees(Stored):
    """Calling it gives the df of each point, from `curvatures` that are infinite where a coefficient is not free."""

    multiples: Floats | float = 1.0  # of each point's trace, where several classes share the columns

    def __init__(self, problem: Problem, columns: Indices, curvatures: Floats) -> None:
        """Copies what it needs of the data now, as the caller may change X later."""
        self._curvatures, self._source = curvatures, None
        self._rows: tuple[Matrix, Floats, Floats] | None = None
        self._gram: tuple[Floats, Indices] | None = None
        if problem.has_gram:
            self._gram = problem.gram(), columns
        else:
            X, centres = problem.centred_sparse() if problem.is_sparse else (problem.X, rows.centres(problem))
            self._rows = X[:, columns], centres[columns], np.sqrt(rows.shares(problem))

    def __call__(self) -> Floats:
        trace, df = self._tracer(), np.zeros(len(self._curvatures))
        for k, curvatures in enumerate(self._curvatures):
            free = np.flatnonzero(np.isfinite(curvatures))
            df[k] = trace(free, curvatures[free]) if curvatures[free].any() else len(free)
        return np.asarray(self.multiples * df)

    def is_worth_storing(self) -> bool:
        """Whether to store the Gram matrix in place of the result."""
        size = self._curvatures.shape[1]
        entries, sides = size * size / 2, np.isfinite(self._curvatures).sum(axis=1, dtype=float)
        if self._rows is not None:
            X = self._rows[0]
            sides = sides.clip(max=X.shape[0])
            if not isinstance(X, np.ndarray):
                entries = min(2 * entries, (np.diff(X.tocsr().indptr) ** 2.0).sum())
        return bool(0.05 * (sides**3).sum() > WORTH_DEFERRING and entries <= _GRAM_PER_VALUE * self._curvatures.size)

    def _tracer(self) -> Callable[[Indices, Floats], float]:
        if self._rows is not None:
            X, centres, roots = self._rows
            return lambda free, curvatures: _trace_from_rows(X[:, free], centres[free], roots, curvatures)
        if self._source is not None and "triangle" not in self._source.parts:
            products, centres = self._source.sparse()
            return lambda free, curvatures: _trace_from_sparse(products[free][:, free], centres[free], curvatures)
        gram, columns = self._gram or (self._stored().dense(), np.arange(self._curvatures.shape[1]))
        return lambda free, curvatures: _trace_from_gram(gram[np.ix_(columns[free], columns[free])], curvatures)

    def _stored(self) -> StoredGram:
        if self._rows is not None:
            return StoredGram.from_rows(*self._rows)
        if self._gram is not None:
            gram, columns = self._gram
            return StoredGram.from_gram(gram if len(columns) == len(gram) else gram[np.ix_(columns, columns)])
        assert self._source is not None
        return self._source

    def _state(self) -> dict[str, Any]:
        return vars(self) | {"_source": self._stored(), "_rows": None, "_gram": None}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require(self._curvatures.shape[1:] == (self._stored().size,), "the Gram matrix does not fit the path")

    _source: StoredGram | None


def _trace_from_gram(gram: Floats, curvatures: Floats) -> float:
    scale = 1 / np.sqrt(gram.diagonal() + np.abs(curvatures))
    gram = gram * np.outer(scale, scale)
    # The last term keeps an exactly singular block solvable.
    return float(np.trace(np.linalg.solve(gram + np.diag(curvatures * scale**2 + 1e-15), gram)))


def _trace_from_sparse(products: Matrix, centres: Floats, curvatures: Floats) -> float:
    if len(centres) <= EXACT_UP_TO:
        return _trace_from_gram(products.toarray() - np.outer(centres, centres), curvatures)
    return estimate_trace(lambda b: products @ b - centres * (centres @ b), curvatures)


def times_rows(X: Matrix, centres: Floats, roots: Floats, b: Floats) -> Floats:
    """G b"""
    weighted = roots**2 * (X @ b - centres @ b)
    return np.asarray(X.T @ weighted - centres * weighted.sum())


def _trace_from_rows(X: Matrix, centres: Floats, roots: Floats, curvatures: Floats) -> float:
    if min(X.shape) > EXACT_UP_TO or X.shape[0] * X.shape[1] > 50 * EXACT_UP_TO**2:
        return estimate_trace(lambda b: times_rows(X, centres, roots, b), curvatures)
    A = roots[:, None] * ((X if isinstance(X, np.ndarray) else X.toarray()) - centres)
    flat = curvatures <= 0
    if len(centres) <= max(len(A), EXACT_UP_TO) and (flat.any() or len(centres) <= len(A)):
        return _trace_from_gram(A.T @ A, curvatures)
    # Wide: project out the unpenalized columns, and work with rows against rows.
    basis = np.linalg.qr(A[:, flat])[0]
    A = A[:, ~flat] / np.sqrt(curvatures[~flat])
    A -= basis @ (basis.T @ A)
    kernel = A @ A.T  # whose eigenvalues are known only to the rounding of the largest
    swamped = kernel.trace() > MAX_CONDITION
    squares = np.linalg.svd(A, compute_uv=False) ** 2 if swamped else np.linalg.eigvalsh(kernel).clip(0)
    return float(basis.shape[1] + np.sum(squares / (1 + squares)))


def estimate_trace(times: Product, curvatures: Floats, less: Product = np.zeros_like) -> float:
    """Hutchinson's estimate: the mean of z'(G + C)^-1 G z for fixed random signs z, scaled by C. That is the diagonal
    `curvatures`, less a matrix."""
    from scipy.sparse.linalg import LinearOperator, minres

    size, sizes = len(curvatures), np.abs(curvatures)
    units = np.where(sizes > 0, sizes, sizes.max()) ** -0.5

    def whole(z: Floats) -> Floats:
        b = units * z
        return np.asarray(units * (times(b) + curvatures * b - less(b)))

    operator = LinearOperator((size, size), matvec=whole, dtype=float)
    probes = np.random.RandomState(0).choice([-1.0, 1.0], (_PROBES, size))
    return float(np.mean([z @ minres(operator, units * times(units * z))[0] for z in probes]))
