"""Ridge with coefficients of one sign."""

import numpy as np

from .._base.types import Floats
from .._core.model.penalty import ElasticNetPenalty
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.prediction import expand
from .._data.problem import Problem
from .._data.solver import Solver
from .factor import Factor
from .spectrum import is_wide, live_columns
from .spectrum_parts import MAX_CONDITION

_GOAL, _MAX_SWEEPS = 1e-13, 100_000
_MAX_NEWTON_STEPS = 40


def solve_positive(problem: Problem, settings: ColumnSettings, alphas: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """For alphas (m, targets or 1): the coefficients (m, targets, p), and the losses, certificates and duality gaps."""
    problem.prepare(len(alphas), screens=False)
    penalty = ElasticNetPenalty(0, 1 / problem.summary().weight, *settings)
    alphas = np.broadcast_to(alphas, (len(alphas), problem.n_targets))

    def solve_target(k: int, single: Problem) -> tuple[Floats, ...]:
        grid = np.ascontiguousarray(alphas[:, k])
        if (solved := _by_duals(single, settings, grid)) is not None:
            return *solved, np.zeros(len(grid)), np.zeros(len(grid))

        trace = Solver(penalty, _GOAL, _MAX_SWEEPS).solve(single, grid)
        return (
            expand(trace.columns, trace.values, problem.n_columns),
            trace.deviances,
            trace.certificates,
            trace.gaps(True),
        )

    work = problem.n_targets * routes.descent_work(problem, 10)
    results = problem.team.map(lambda k, team: solve_target(k, problem.target(k, team)), range(problem.n_targets), work)
    coefs, losses, certificates, gaps = (np.stack(part, axis=1) for part in zip(*results, strict=True))
    return coefs, losses, certificates, gaps


def _by_duals(problem: Problem, settings: ColumnSettings, alphas: Floats) -> tuple[Floats, Floats] | None:
    """On wide data the support is larger than the rows, so Newton's method is cheaper on the dual.

    With coef = max(0, A'u) / penalties, that is to minimize alpha |u|^2 / 2 + coef' penalties coef / 2 - u'b. A step
    solves ridge on the columns that are positive, and is exact once those no longer change.
    """
    columns = live_columns(problem, settings, for_gram=False)
    penalties = settings.weights(columns, 2)
    if not (alphas.all() and penalties.all() and is_wide(problem, columns) and routes.prefers_duals(problem)):
        return None
    inverse, roots = expand(columns, 1 / penalties, problem.n_columns), np.sqrt(rows.shares(problem))
    target = roots * rows.centred_targets(problem)[:, 0]
    duals, pulls = np.zeros(len(roots)), np.zeros(problem.n_columns)
    inside, kernel = np.zeros(problem.n_columns, bool), np.zeros((len(roots), len(roots)))
    positive, coefs, losses = (rows.correlations(problem)[0] > 0) & (inverse > 0), [], []
    for alpha in alphas / problem.summary().weight:
        for _ in range(_MAX_NEWTON_STEPS):
            for sign, changed in ((1, positive & ~inside), (-1, inside & ~positive)):
                if changed.any():
                    kernel += sign * rows.kernel(problem, inverse * changed)
            inside = positive
            factor = Factor(rows.with_constant(problem, kernel.copy()), alpha, problem.team)
            if factor.condition > MAX_CONDITION:
                return None
            step = factor.solve(target[None])[0] - duals
            change = rows.correlate(problem, step[None])[0]
            length = _best_length(alpha * duals @ step - step @ target, alpha * step @ step, pulls, change, inverse)
            duals, pulls = duals + length * step, pulls + length * change
            positive = (pulls > 0) & (inverse > 0)
            if (positive == inside).all() and abs(length - 1) < 1e-9:
                break
        else:
            return None
        coefs.append(pulls.clip(0) * inverse)
        losses.append(alpha**2 * duals @ duals)
    return np.array(coefs), np.array(losses)


def _best_length(slope: float, curvature: float, pulls: Floats, change: Floats, inverse: Floats) -> float:
    """The root of the dual's derivative along a step, which is piecewise linear."""
    length, weighted = 1.0, inverse * change
    for _ in range(20):
        on = weighted * (pulls + length * change > 0)
        bend = curvature + np.einsum("j,j", on, change)
        better = -(slope + np.einsum("j,j", on, pulls)) / bend if bend > 0 else 1.0
        if abs(better - length) <= 1e-9:
            break
        length = float(better)
    return length
