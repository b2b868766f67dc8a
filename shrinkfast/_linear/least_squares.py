"""Ordinary least squares and principal-components regression."""

from typing import Any

import numpy as np

from .._base.parameters import NONE, estimator, ignored, integer, parameter
from .._base.types import Fitted, Floats
from . import weighted_rows as rows
from .columns import Columns, Positive, read_bounds
from .grid import Advance, Grid
from .prediction import expand
from .problem import Problem
from .ridge import DirectModel, fitted_coefficients
from .ridge_path import ComponentPath, RidgePath, unexplained
from .ridge_solve import is_large_sparse, solve_ridge
from .solution_path import SolutionPath
from .spectrum import MAX_SPARSE_SIDE, Spectrum, decompose, live_columns

_CHEAP = 1e6  # rows times squared columns up to which the most accurate route costs under a millisecond
_REFINE_FROM = 1e-12  # the error of a decomposition, from which a second pass over the rows is worth making
_CLOSE_FIT = 1e-4  # a residual variance this far below y's has lost digits to subtraction


def _scaling(problem: Problem) -> Columns:
    live_columns(problem, Columns(None, None))
    return Columns(None, problem.scales())


@estimator
class LinearRegression(Positive, DirectModel):
    """Least squares, with standard errors. Where the fit is not unique, the one of smallest norm.

    Weights are read as precisions: row i has variance `noise_variance_` / w_i.

    Fitted: `coef_`, `intercept_`, `stderr_`, `intercept_stderr_`, `noise_variance_`, `rank_`, `singular_`. The
    errors are NaN when no residual is left to estimate them from, with `positive`, and for sparse X too large to
    decompose; in the last two cases `rank_` and `singular_` are None.
    """

    tol: float = ignored(default=1e-6)

    def _fit(self, problem: Problem) -> Fitted:
        settings, p, t = _scaling(problem), problem.n_columns, problem.n_targets
        facts: Fitted = {"rank_": None, "singular_": None}
        noise, spreads = np.full(t, np.nan), np.full(p + 1, np.nan)
        if self.positive or is_large_sparse(problem, MAX_SPARSE_SIDE):
            bounded = Columns(None, settings.scales, *read_bounds(None, self.positive, problem))
            fitted = fitted_coefficients(problem, solve_ridge(problem, bounded, np.zeros(1))[0], keep_axis=True)
        else:
            cheap = problem.X is not None and problem.X.shape[0] * p * p <= _CHEAP
            spectrum, summary = decompose(problem, settings, by_qr=cheap), problem.summary()
            basis = spectrum.combine(np.eye(spectrum.rank)) if spectrum.basis is None else spectrum.basis
            values, intercepts, losses = _least_squares(problem, spectrum, basis, cheap)
            fitted = {"coef_": expand(spectrum.columns, values, p), "intercept_": intercepts}
            fitted = {name: value[0] if problem.flat else value for name, value in fitted.items()}
            left = summary.n_rows - spectrum.rank - problem.fit_intercept
            if left > 0:
                noise = losses * summary.weight / left
            at_means = ((basis @ rows.centres(problem)[spectrum.columns]) ** 2).sum() + problem.fit_intercept
            spreads = (
                np.append(expand(spectrum.columns, np.einsum("kj,kj->j", basis, basis), p), at_means) / summary.weight
            )
            singular = np.zeros(max(spectrum.rank, min(problem.n_rows, p)))
            singular[: spectrum.rank] = np.sqrt(spectrum.squares)
            facts = {"rank_": spectrum.rank, "singular_": singular}
        errors = np.outer(np.sqrt(noise), np.sqrt(spreads))
        by_target = {"stderr_": errors[:, :p], "intercept_stderr_": errors[:, p], "noise_variance_": noise}
        return fitted | facts | {name: value[0] if problem.flat else value for name, value in by_target.items()}

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> SolutionPath:
        """Nothing is tuned, so this is the ridge path's point at alpha = 0."""
        if self.positive:
            raise ValueError("LinearRegression(positive=True) has no path. Use Lasso(positive=True).path.")
        settings = _scaling(problem)
        return RidgePath(problem, settings, decompose(problem, settings), np.zeros(1))

    def _path_length(self, grid: Grid) -> None:
        return None


def _least_squares(problem: Problem, spectrum: Spectrum, basis: Floats, cheap: bool) -> tuple[Floats, Floats, Floats]:
    """The coefficients, intercepts and losses, refined on the rows where that gains digits."""
    columns, values, losses = spectrum.columns, spectrum.coordinates @ basis, unexplained(problem, spectrum)
    intercepts = rows.intercepts(problem, columns, values)
    close = (losses < _CLOSE_FIT * rows.squares(problem)[problem.n_columns :]).any()
    if problem.X is None or not (cheap or close or spectrum.error > _REFINE_FROM):
        return values, intercepts, losses
    X, Y = problem.rows_for_precision()
    weights, pulls, drift, losses = (
        rows.shares(problem),
        np.zeros_like(values),
        np.zeros(len(values)),
        np.zeros(len(values)),
    )
    for block in rows.row_blocks(problem, len(columns)):
        centred = rows.centred_rows(problem, block, columns)
        if cheap:  # in extended precision, where the platform has it
            raw = (X[block].toarray() if problem.is_sparse else X[block])[:, columns].astype(np.longdouble)
            residuals = (Y[block] - (raw @ values.T + intercepts)).astype(float)
        else:
            residuals = rows.centred_targets(problem, block) - centred @ values.T
        weighted = weights[block, None] * residuals
        pulls += weighted.T @ centred
        drift += weighted.sum(axis=0) * problem.fit_intercept
        losses += (weighted * residuals).sum(axis=0)
    along = pulls @ basis.T
    step = along @ basis
    losses = np.maximum(losses - drift**2 - (along**2).sum(axis=1), 0)
    return values + step, intercepts + drift - step @ rows.centres(problem)[columns], losses


@estimator
class PCR(DirectModel):
    """Least squares on the leading principal components of X.

    Its path has a point for each number of components; `alphas=` there may list the numbers to take.

    Fitted: `coef_`, `intercept_`, `n_components_`, `components_`, `singular_values_`, `explained_variance_ratio_`.
    """

    n_components: int | None = parameter(
        "How many to keep. None keeps all, which is least squares.", NONE | integer(0), default=None, kw_only=False
    )

    def _fit(self, problem: Problem) -> Fitted:
        settings = _scaling(problem)
        spectrum = decompose(problem, settings)
        count = spectrum.rank if self.n_components is None else int(self.n_components)
        _check_count(count, spectrum, problem)
        basis = expand(spectrum.columns, spectrum.combine(np.eye(count, spectrum.rank)), problem.n_columns)
        singular = np.sqrt(spectrum.squares[:count])
        components = (
            basis
            * (singular / np.sqrt(problem.summary().weight))[:, None]
            * settings.weights(np.arange(problem.n_columns), 1)
        )
        return fitted_coefficients(problem, spectrum.coordinates[:, :count] @ basis, keep_axis=True) | {
            "n_components_": count,
            "components_": components,
            "singular_values_": singular,
            "explained_variance_ratio_": spectrum.squares[:count] / spectrum.squares.sum(),
        }

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> SolutionPath:
        settings = _scaling(problem)
        spectrum = decompose(problem, settings)
        counts = grid.alphas
        if counts is None:
            return ComponentPath(problem, settings, spectrum, np.arange(min(1, spectrum.rank), spectrum.rank + 1))
        if (counts != np.round(counts)).any():
            raise ValueError("For PCR, alphas lists numbers of components, which must be whole.")
        _check_count(int(counts[0]), spectrum, problem)
        return ComponentPath(problem, settings, spectrum, counts[::-1].astype(np.intp))

    def _path_like(self, problem: Problem, reference: Any) -> SolutionPath:
        settings = _scaling(problem)
        return ComponentPath(problem, settings, decompose(problem, settings), reference.n_components)

    def _path_length(self, grid: Grid) -> None:
        return None


def _check_count(count: int, spectrum: Spectrum, problem: Problem) -> None:
    if count > spectrum.rank:
        raise ValueError(
            f"n_components must be from 0 to {spectrum.rank}, the rank of X (n_samples={problem.n_rows}, "
            f"n_features={problem.n_columns}), got {count}."
        )
