"""Ridge at given alphas, by the route that `routes` expects to be cheapest and then by safer ones."""

from typing import NamedTuple

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.types import Floats, Indices
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.prediction import expand
from .._data.problem import Problem
from . import shrinkage
from .direct import Factored, by_cholesky
from .spectrum import decompose, live_columns

_GOAL, _LEAST_NORM_GOAL = 1e-19, 1e-16  # the second is judged as if under a tiny penalty
_DELICATE = 1e4  # a condition number, or a ratio of lengths
ACCEPTED = 1e-10  # duality gaps, as shares of twice the objective


class Solved(NamedTuple):
    coefs: Floats  # (targets, p)
    route: str
    factored: Factored | None = None
    squares: Floats | None = None  # the spectrum's, if it took one


def solve_ridge(problem: Problem, settings: ColumnSettings, alphas: Floats) -> Solved:
    """At one alpha, or one for each target."""
    if (solved := without_spectrum(problem, settings, alphas)) is not None:
        return solved
    spectrum = decompose(problem, settings)
    values = spectrum.combine(shrinkage.kept(spectrum.squares, alphas) * spectrum.coordinates)
    return Solved(expand(spectrum.columns, values, problem.n_columns), "svd", None, spectrum.squares)


def without_spectrum(problem: Problem, settings: ColumnSettings, alphas: Floats) -> Solved | None:
    """As `solve_ridge`, or None if that takes a decomposition."""
    if settings.lowers is not None:
        from .ridge_positive import solve_positive

        coefs, _, certificates, _ = solve_positive(problem, settings, alphas[None])
        if not certificates.max() <= ACCEPTED:
            warn(missed_goal(certificates.max()), ConvergenceWarning)
        return Solved(coefs[0], "iterative")
    budget = routes.solve_budget(problem, least_norm=not alphas.all()) if problem.is_sparse else 0
    columns = live_columns(problem, settings, for_gram=budget == 0)
    if len(columns) == 0:
        return None
    penalties, scaled = settings.weights(columns, 2), alphas / problem.summary().weight
    if budget:
        with problem.team.standing(routes.iterating_work(problem)):
            values = _iterated(problem, columns, penalties, scaled, budget)
        if values is not None:
            return Solved(expand(columns, values, problem.n_columns), "iterative")
    if len(alphas) > 1:
        return None
    if (factored := by_cholesky(problem, columns, penalties, scaled[0])) is None:
        return None
    return Solved(expand(columns, factored.values, problem.n_columns), "cholesky", factored)


def _iterated(problem: Problem, columns: Indices, penalties: Floats, alphas: Floats, budget: int) -> Floats | None:
    from .iterative import least_norm, preconditioner
    from .normal_equations import NormalEquations, OutOfBudget

    equations, values = NormalEquations(problem, columns, 0), np.zeros((problem.n_targets, len(columns)))
    targets = np.ascontiguousarray(rows.centred_targets(problem).T)
    for coef, target, alpha in zip(values, targets, np.broadcast_to(alphas, len(values)), strict=True):
        equations.budget += budget
        try:
            if alpha == 0:
                metric = np.where(penalties > 0, penalties, penalties.max(initial=1) * 1e-12)
                gap = least_norm(equations, coef, target, metric, _LEAST_NORM_GOAL)
            else:
                curvatures = alpha * penalties
                gap = equations.improve(
                    coef, target, curvatures, preconditioner(equations, curvatures, penalties), _GOAL
                )[1]
        except OutOfBudget:
            gap = np.inf
        if not gap <= ACCEPTED:
            if routes.can_decompose(problem):
                return None
            warn(missed_goal(gap), ConvergenceWarning)
    # A small gap leaves weak directions and short columns with few digits.
    delicate = equations.condition > _DELICATE or equations.squares.max() > _DELICATE**2 * equations.squares.min()
    return None if delicate and routes.factors_if_delicate(problem) else values


def missed_goal(gap: float) -> str:
    reached = f"at a duality gap of {gap:.3g} times twice the objective" if gap < np.inf else "without converging"
    return f"The iterative solve stopped {reached}. Raise alpha, or try standardize=True."
