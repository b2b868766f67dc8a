"""Ridge at given alphas without a spectrum: by Cholesky where that is safe, or by iteration."""

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.threads import interruptibly
from .._base.types import Array, Floats, Indices
from .._core.cholesky import factor_in_place
from .._core.design import Design
from .._core.path import PathSolver
from .._core.penalty import ElasticNetPenalty
from .._core.team import Team
from . import shrinkage
from . import weighted_rows as rows
from .columns import Columns
from .prediction import expand
from .problem import Problem
from .spectrum import MAX_CONDITION, MAX_SPARSE_SIDE, decompose, gram_block, is_wide, live_columns
from .trace import Trace

ITERATE_FROM = 1000  # rows and columns of sparse X from which iterating beats factoring
_GOAL, _ACCEPTED = 1e-13, 1e-10  # duality gaps, as shares of twice the objective
_MAX_SWEEPS = 100_000
# On smaller matrices LAPACK gains less than its threads, which spin afterwards, cost the next pass over X.
_LAPACK_FROM = 1000


def is_large_sparse(problem: Problem, side: int) -> bool:
    return problem.is_sparse and problem.summary().xx is None and min(problem.X.shape) > side


def solve_ridge(problem: Problem, settings: Columns, alphas: Floats) -> tuple[Floats, str]:
    """The coefficients (targets, p) at one alpha, or one for each target, and the name of the route."""
    p, columns = problem.n_columns, live_columns(problem, settings)
    if settings.lowers is not None or (is_large_sparse(problem, ITERATE_FROM) and alphas.all()):
        return iterate(problem, settings, alphas[None])[0][0], "iterative"
    if is_large_sparse(problem, MAX_SPARSE_SIDE) and not alphas.any():
        return _least_norm(problem, settings, columns), "iterative"
    if len(alphas) == 1 and len(columns):
        values = _by_cholesky(problem, columns, settings.weights(columns, 2), alphas[0] / problem.summary().weight)
        if values is not None:
            return expand(columns, values, p), "cholesky"
    spectrum = decompose(problem, settings)
    return expand(columns, spectrum.combine(shrinkage.kept(spectrum.squares, alphas) * spectrum.coordinates), p), "svd"


def _by_cholesky(problem: Problem, columns: Indices, penalties: Floats, alpha: float) -> Floats | None:
    if not is_wide(problem, columns):
        pulls = rows.correlations(problem)
        pulls = pulls if len(columns) == problem.n_columns else pulls[:, columns]
        return _solve_if_safe(gram_block(problem, columns), alpha * penalties, pulls, problem.team)
    if not penalties.all():
        return None
    inverse, roots = expand(columns, 1 / penalties, problem.n_columns), np.sqrt(rows.shares(problem))
    kernel = rows.kernel(problem, inverse)
    if problem.fit_intercept:  # centring leaves this direction singular, and the targets have no part in it
        kernel += np.outer(roots * kernel.diagonal().mean(), roots)
    duals = _solve_if_safe(kernel, alpha, roots * rows.centred_targets(problem).T, problem.team)
    return None if duals is None else (rows.correlate(problem, duals) * inverse)[:, columns]


def _solve_if_safe(matrix: Floats, diagonal: Floats | float, vectors: Floats, team: Team) -> Floats | None:
    """vectors (matrix + diagonal)^-1, or None if LAPACK's estimate of the condition number forbids it."""
    from scipy.linalg import lapack

    squares = matrix.diagonal() + diagonal
    if not squares.min() > 0:
        return None
    units = squares**-0.5
    scaled = matrix * units
    scaled *= units[:, None]
    scaled.ravel()[:: len(scaled) + 1] = 1
    norm = np.abs(scaled).sum(axis=1).max()
    factor: Array | None
    if len(scaled) < _LAPACK_FROM:
        factor = scaled.T if factor_in_place(scaled, team) else None
    else:
        try:
            factor = interruptibly(lambda: np.linalg.cholesky(scaled), 0.005 * len(scaled) ** 3)
        except np.linalg.LinAlgError:
            factor = None
    if factor is None or not lapack.dpocon(factor, norm, uplo="L")[0] * MAX_CONDITION >= 1:
        return None
    solution: Floats = lapack.dpotrs(factor, (vectors * units).T, lower=True)[0].T * units
    return solution


def iterate(problem: Problem, settings: Columns, alphas: Floats) -> tuple[Floats, Floats, Floats]:
    """By the lasso's solver: coefficients (m, targets, p), losses and gaps (m, targets), for alphas (m, targets or 1).

    On large sparse data that is preconditioned conjugate gradients, and the gap is its residual's norm.
    """
    penalty = ElasticNetPenalty(0, 1 / problem.summary().weight, *settings)
    alphas = np.broadcast_to(alphas, (len(alphas), problem.n_targets))

    def solve_target(k: int, single: Problem) -> tuple[Floats, Floats, Floats]:
        def solve(design: Design) -> tuple[Floats, Floats, Floats]:
            grid = np.ascontiguousarray(alphas[:, k])
            trace = Trace(*PathSolver(design, penalty, len(grid), _GOAL, _MAX_SWEEPS).solve(grid))
            if not trace.certificates.max() <= _ACCEPTED:
                _warn(f"a duality gap of {trace.certificates.max():.3g} times twice the objective")
            return expand(trace.columns, trace.values, problem.n_columns), trace.losses, trace.gaps(convex=True)

        return single.solve(solve)

    work = problem.n_targets * problem.solve_work(10)
    results = problem.team.map(lambda k, team: solve_target(k, problem.target(k, team)), range(problem.n_targets), work)
    coefs, losses, gaps = (np.stack(part, axis=1) for part in zip(*results, strict=True))
    return coefs, losses, gaps


def _least_norm(problem: Problem, settings: Columns, columns: Indices) -> Floats:
    """Least squares by LSMR, which from zero converges to the solution of least norm."""
    from scipy.sparse.linalg import LinearOperator, lsmr

    X, offsets = problem.centred_sparse()
    roots, p = np.sqrt(rows.shares(problem)), problem.n_columns
    penalties = settings.weights(columns, 2)
    units = expand(columns, np.where(penalties > 0, penalties, penalties.max(initial=1) * 1e-12) ** -0.5, p)
    forward, transposed = rows.multipliers(X, offsets, roots)
    operator = LinearOperator(
        X.shape, matvec=lambda b: forward(units * b), rmatvec=lambda r: units * transposed(r), dtype=float
    )
    norms, coefs = units * np.sqrt(rows.squares(problem)[:p]), []
    for target in roots * rows.centred_targets(problem).T:
        solution = lsmr(operator, target, atol=1e-14, btol=1e-14, conlim=0, maxiter=10 * min(X.shape))[0]
        cosines = np.abs(operator.rmatvec(target - operator.matvec(solution)))[columns] / norms[columns]
        if cosines.max(initial=0) > 1e-8 * np.linalg.norm(target):
            _warn(f"a residual that still correlates {cosines.max() / np.linalg.norm(target):.3g} with a column")
        coefs.append(units * solution)
    return np.array(coefs)


def _warn(reached: str) -> None:
    warn(f"The iterative solve stopped at {reached}. Raise alpha, or try standardize=True.", ConvergenceWarning)
