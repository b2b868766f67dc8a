"""Effective degrees of freedom of a penalized fit: trace G (G + C)^-1 over its free coefficients.

G is their Gram matrix and C the penalty's curvature. That is the count of nonzeros for the lasso. For other
penalties it costs more than the fit itself, so it is computed on first use.
"""

import functools
from collections.abc import Callable

import numpy as np

from .._base.types import Floats, Indices, Matrix
from .._core.penalty import Penalty
from . import weighted_rows as rows
from .problem import Problem

_EXACT_UP_TO = 1500  # rows or free coefficients, whichever are fewer; beyond, the trace is estimated
_PROBES = 4  # which gives a standard error of at most sqrt(df / 2)


def lazy_degrees(
    problem: Problem, penalty: Penalty, alphas: Floats, columns: Indices, values: Floats
) -> Callable[[], Floats]:
    """Copies what the computation needs of the data now, as the caller may change X later."""
    if problem.summary().xx is not None:
        trace = functools.partial(_trace_from_gram, problem.gram())
        where = columns
    else:
        X, centres = problem.centred_sparse() if problem.is_sparse else (problem.X, rows.centres(problem))
        trace = functools.partial(_trace_from_rows, X[:, columns], centres[columns], np.sqrt(rows.shares(problem)))
        where = np.arange(len(columns))

    def compute() -> Floats:
        df = np.zeros(len(alphas))
        for k, curvatures in enumerate(penalty.curvatures(alphas, columns, values)):
            free = np.isfinite(curvatures)
            df[k] = trace(where[free], curvatures[free]) if curvatures[free].any() else free.sum()
        return df

    return compute


def _trace_from_gram(gram: Floats, free: Indices, curvatures: Floats) -> float:
    block = gram[np.ix_(free, free)]
    scale = 1 / np.sqrt(block.diagonal() + np.abs(curvatures))
    block *= np.outer(scale, scale)
    # The last term keeps an exactly singular block solvable.
    return float(np.trace(np.linalg.solve(block + np.diag(curvatures * scale**2 + 1e-15), block)))


def _trace_from_rows(X: Matrix, centres: Floats, roots: Floats, free: Indices, curvatures: Floats) -> float:
    X, centres = X[:, free], centres[free]
    if min(X.shape) > _EXACT_UP_TO or X.shape[0] * X.shape[1] > 50 * _EXACT_UP_TO**2:
        return _estimate_trace(X, centres, roots, curvatures)
    A = roots[:, None] * ((X if isinstance(X, np.ndarray) else X.toarray()) - centres)
    flat = curvatures <= 0
    if len(free) <= max(len(A), _EXACT_UP_TO) and (flat.any() or len(free) <= len(A)):
        return _trace_from_gram(A.T @ A, np.arange(len(free)), curvatures)
    # Wide: project out the unpenalized columns, and work with rows against rows.
    basis = np.linalg.qr(A[:, flat])[0]
    A = A[:, ~flat] / np.sqrt(curvatures[~flat])
    A -= basis @ (basis.T @ A)
    squares = np.linalg.eigvalsh(A @ A.T).clip(0)
    return float(basis.shape[1] + np.sum(squares / (1 + squares)))


def _estimate_trace(X: Matrix, centres: Floats, roots: Floats, curvatures: Floats) -> float:
    """Hutchinson's estimate: the mean of z'Hz for the hat matrix H and fixed random signs z."""
    from scipy.sparse.linalg import LinearOperator, minres

    forward, transposed = rows.multipliers(X, centres, roots)

    def hessian(b: Floats) -> Floats:
        return transposed(forward(b)) + curvatures * b

    operator = LinearOperator((len(centres),) * 2, matvec=hessian, dtype=float)
    probes = [transposed(z) for z in np.random.RandomState(0).choice([-1.0, 1.0], (_PROBES, len(roots)))]
    return float(np.mean([probe @ minres(operator, probe)[0] for probe in probes]))
