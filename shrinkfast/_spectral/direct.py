"""Ridge at one alpha by a Cholesky factor of the smaller Gram matrix, refined on the rows where that has lost digits.

Alphas here are over the sum of the weights. Each function returns None where it cannot vouch for the answer.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices
from .._data import weighted_rows as rows
from .._data.prediction import expand
from .._data.problem import Problem
from .factor import Factor
from .kernel_spectrum import long_columns, rest_kernel
from .spectrum import are_null, gram_block, is_wide
from .spectrum_parts import EPSILON, MAX_CONDITION, MAX_REFINED

_MAX_STEPS = 12
_CONVERGED, _ROUNDING = 1e-10, 1e-7  # steps, beside the fit; at the second, only if they have stopped shrinking
_REFINE_LEAST_SQUARES = 1e4  # the condition number from which least squares takes a step for its last digits


class Factored(NamedTuple):
    values: Floats  # (targets, columns)
    refined: Factor | None = None  # the Gram matrix's factor, if it had lost digits
    kernel: Floats | None = None  # of all the columns, if it is of full rank and has kept its digits
    degrees: Callable[[], Floats] | None = None  # of freedom, from the kernel


def by_cholesky(problem: Problem, columns: Indices, penalties: Floats, alpha: float) -> Factored | None:
    if is_wide(problem, columns):
        return _by_kernel(problem, columns, penalties, alpha)
    gram = gram_block(problem, columns)
    least_norm = alpha == 0 and problem.X is not None and bool(penalties.all())
    factor = Factor(gram, alpha * penalties, problem.team, skip_dependent=least_norm)
    values = _by_gram(problem, columns, penalties, alpha, gram, factor)
    return None if values is None else Factored(values, factor if factor.condition > MAX_CONDITION else None)


def _by_gram(
    problem: Problem, columns: Indices, penalties: Floats, alpha: float, gram: Floats, factor: Factor
) -> Floats | None:
    pulls = rows.correlations(problem)
    if factor.condition > MAX_REFINED or (
        factor.condition > MAX_CONDITION and (problem.X is None or not factor.kept.all())
    ):
        return None
    values = factor.solve(pulls if len(columns) == problem.n_columns else pulls[:, columns])

    def step(values: Floats) -> Floats:
        gradient = rows.correlate(problem, _weighted_residuals(problem, columns, values))
        return factor.solve(gradient[:, columns] - alpha * penalties * values)

    if factor.condition > MAX_CONDITION:
        return _refined(values, step, 1 / factor.units)
    if alpha == 0 and problem.X is not None and factor.condition > _REFINE_LEAST_SQUARES:
        values += step(values)
    if factor.kept.all():
        return values
    dependent = np.flatnonzero(~factor.kept)
    null = -factor.solve(gram[dependent])
    null[np.arange(len(dependent)), dependent] = 1
    lengths = np.abs(null) @ (1 / factor.units)
    if not are_null(problem, columns, null / lengths[:, None], 1e3 * EPSILON**2 * factor.condition):
        return None
    # The rounding error of a null vector in a column of tiny units would outweigh its true entries.
    null[np.abs(null) < 10 * EPSILON * factor.condition * lengths[:, None] * factor.units] = 0
    overlaps = Factor((null * penalties) @ null.T, 0, problem.team)
    if overlaps.condition > MAX_CONDITION:
        return None
    return values - overlaps.solve((values * penalties) @ null.T) @ null


def _by_kernel(problem: Problem, columns: Indices, penalties: Floats, alpha: float) -> Factored | None:
    """Columns that are unpenalized, or so long that they would swamp the kernel, stay out of it: they are fitted by
    generalized least squares, with the kernel of the others as the covariance."""
    apart, roots = long_columns(problem, columns, penalties, alpha), np.sqrt(rows.shares(problem))
    if 2 * np.count_nonzero(apart) > len(roots):
        return None
    kernel, inverse = rest_kernel(problem, columns, penalties, apart)
    factor = Factor(rows.with_constant(problem, kernel), alpha, problem.team)
    if factor.condition > (MAX_CONDITION if alpha == 0 else MAX_REFINED):
        return None
    if apart.any():
        long = roots * rows.centred_rows(problem, slice(None), columns[apart]).T
        whitened = factor.solve(long)
        inner = Factor(whitened @ long.T, penalties[apart], problem.team)
        if inner.condition > MAX_CONDITION:
            return None

    def solve(targets: Floats) -> Floats:
        """The coefficients, followed by the duals."""
        duals, own = factor.solve(targets), np.empty((len(targets), 0))
        if apart.any():
            own = inner.solve(duals @ long.T)
            duals -= own @ whitened
        values = (rows.correlate(problem, duals) * inverse)[:, columns]
        values[:, apart] = own
        return np.hstack([values, duals])

    def step(both: Floats) -> Floats:
        return solve(_weighted_residuals(problem, columns, both[:, : len(columns)]) - alpha * both[:, len(columns) :])

    both: Floats | None = solve(roots * rows.centred_targets(problem).T)
    if both is not None and factor.condition > MAX_CONDITION:
        both = _refined(both, step, np.append(np.sqrt(rows.squares(problem)[columns]), np.zeros(len(roots))))
    if both is None:
        return None
    degrees = functools.partial(
        _degrees, factor, alpha, roots * problem.fit_intercept, (whitened, inner) if apart.any() else None
    )
    values = np.ascontiguousarray(both[:, : len(columns)])
    return Factored(values, None, None if alpha or apart.any() else kernel, degrees)


def _degrees(factor: Factor, alpha: float, constant: Floats, apart: tuple[Floats, Factor] | None) -> Floats:
    """The residuals are alpha times the duals, so the trace of the hat matrix is what that map leaves of the
    identity."""
    inverse = factor.solve(np.eye(len(constant)))
    if apart is not None:
        whitened, inner = apart
        inverse -= inner.solve(np.ascontiguousarray(whitened.T)) @ whitened
    return np.array([len(constant) - constant.any() - alpha * (inverse.trace() - constant @ inverse @ constant)])


def _weighted_residuals(problem: Problem, columns: Indices, values: Floats) -> Floats:
    return np.sqrt(rows.shares(problem)) * rows.residuals(problem, expand(columns, values, problem.n_columns))


def _refined(values: Floats, step: Callable[[Floats], Floats], norms: Floats) -> Floats | None:
    last = np.inf
    for _ in range(_MAX_STEPS):
        change = step(values)
        values = values + change
        sizes = np.abs(values * norms).max(axis=1)
        size = (np.abs(change * norms).max(axis=1) / np.where(sizes > 0, sizes, 1)).max()
        if size <= _CONVERGED or not size < 0.3 * last:
            return values if size <= _ROUNDING else None
        last = size
    return None
