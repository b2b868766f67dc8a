"""Ordinary least squares and principal-components regression."""

from typing import Any

import numpy as np

from .._base.parameters import NONE, estimator, ignored, integer, parameter
from .._base.types import Fitted, Floats
from .._core.data.precise import precise_residuals
from .._data import routes
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings, Positive, read_bounds
from .._data.prediction import expand
from .._data.problem import Problem
from .._paths.grid import Advance, Grid
from .._paths.ridge_path import ComponentPath, RidgePath, unexplained
from .._paths.solution_path import SolutionPath
from .._spectral import standard_errors
from .._spectral.ridge_solve import Solved, without_spectrum
from .._spectral.spectrum import corrected_root, decompose, live_columns
from .._spectral.spectrum_parts import Spectrum
from .._spectral.standard_errors import DeferredErrors, errors_from
from .ridge import DirectModel, fitted_coefficients
from .wald import WaldTests

_CHEAP = 1.5e4  # rows times squared columns up to which the most accurate route costs little more than the call
_QR_FROM = 1e-14  # the error of a decomposition, from which that route is then taken
_REFINE_FROM = 1e-12  # and from which a second pass over the rows is worth making
_CLOSE_FIT = 1e-4  # a residual variance this far below y's has lost digits to subtraction


def _scaling(problem: Problem, *, for_gram: bool = True) -> ColumnSettings:
    if problem.standardize:
        live_columns(problem, ColumnSettings(None, None), for_gram=for_gram)
    return ColumnSettings(None, problem.scales())


@estimator
class LinearRegression(Positive, DirectModel, WaldTests):
    """Least squares, with standard errors, t tests and intervals. Where the fit is not unique, the one of smallest
    norm.

    Weights are read as precisions: row i has variance `noise_variance_` / w_i.

    Fitted: `coef_`, `intercept_`, `stderr_`, `intercept_stderr_`, `pvalues_`, `df_resid_`, `noise_variance_`, `rank_`,
    `singular_`. The errors are NaN when no residual is left to estimate them from, with `positive`, and for sparse X
    too large to decompose; in the last two cases `rank_` and `singular_` are None. With many columns all but the first
    two are computed on first use.

    >>> model = sf.LinearRegression().fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0.1, -0.1])
    >>> model.pvalues_.round(2)
    array([0.  , 0.  , 0.61, 0.4 ])
    """

    tol: float = ignored(default=1e-6)

    def __getattr__(self, name: str) -> Any:
        if name in standard_errors.NAMES and "_errors_" in vars(self) and name in vars(self)["_errors_"].errors():
            return vars(self)["_errors_"].errors()[name]
        return super().__getattr__(name)

    def _fit(self, problem: Problem) -> Fitted:
        settings = _scaling(problem, for_gram=not problem.is_sparse)
        has_errors = not self.positive and routes.can_decompose(problem)
        if not has_errors or routes.defers_errors(problem):
            bounded = ColumnSettings(None, settings.scales, *read_bounds(None, self.positive, problem))
            if (solved := without_spectrum(problem, bounded, np.zeros(1))) is not None:
                fitted = fitted_coefficients(problem, solved.coefs, keep_axis=True)
                if not has_errors:
                    return fitted | errors_from(problem, None, np.zeros(problem.n_targets), problem.n_rows)
                if (errors := _deferred_errors(problem, settings, solved)) is not None:
                    return fitted | {"_errors_": errors}
        cheap = problem.X is not None and problem.X.shape[0] * problem.n_columns**2 <= _CHEAP
        spectrum = decompose(problem, settings)
        if cheap and spectrum.error > _QR_FROM:
            spectrum = decompose(problem, settings, by_qr=True)
        values, intercepts, losses = _least_squares(problem, spectrum, cheap)
        fitted = {"coef_": expand(spectrum.columns, values, problem.n_columns), "intercept_": intercepts}
        fitted = {name: value[0] if problem.flat else value for name, value in fitted.items()}
        return fitted | errors_from(problem, spectrum, losses, problem.n_rows)

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> SolutionPath:
        """Nothing is tuned, so this is the ridge path's point at alpha = 0."""
        if self.positive:
            raise ValueError("LinearRegression(positive=True) has no path. Use Lasso(positive=True).path.")
        settings = _scaling(problem)
        return RidgePath(problem, settings, decompose(problem, settings), np.zeros(1))

    def _path_length(self, grid: Grid) -> None:
        return None


def _deferred_errors(problem: Problem, settings: ColumnSettings, solved: Solved) -> DeferredErrors | None:
    refined, kernel = (None, None) if solved.factored is None else (solved.factored.refined, solved.factored.kernel)
    if kernel is not None:
        return DeferredErrors(problem, np.zeros(problem.n_targets), kernel=kernel)
    root = None
    if refined is not None:
        if (corrected := corrected_root(problem, live_columns(problem, settings), refined)) is None:
            return None
        root = corrected[0]
    elif not (problem.is_sparse or problem.has_gram):
        return None
    losses = np.einsum("ti,i->t", rows.residuals(problem, solved.coefs) ** 2, rows.shares(problem))
    return DeferredErrors(problem, losses, root=root)


def _least_squares(problem: Problem, spectrum: Spectrum, cheap: bool) -> tuple[Floats, Floats, Floats]:
    """The coefficients, intercepts and losses, refined on the rows where that gains digits."""
    columns, values, losses = spectrum.columns, spectrum.combine(spectrum.coordinates), unexplained(problem, spectrum)
    intercepts = rows.intercepts(problem, columns, values)
    close = (losses < _CLOSE_FIT * rows.squares(problem)[problem.n_columns :]).any()
    if problem.X is None or not (cheap or close or spectrum.error > _REFINE_FROM):
        return values, intercepts, losses
    if cheap:
        X, Y = problem.rows_for_precision()
        raw = (X.toarray() if problem.is_sparse else X)[:, columns].astype(float)
        residuals = precise_residuals(raw, Y, values, intercepts)
    else:
        residuals = rows.residuals(problem, expand(columns, values, problem.n_columns))
    shares = rows.shares(problem)
    drift = np.einsum("ti,i->t", residuals, shares) * problem.fit_intercept
    residuals -= drift[:, None]
    residuals *= np.sqrt(shares)
    if spectrum.fits is None:
        along = rows.correlate(problem, residuals)[:, columns] @ spectrum.whole_basis().T
    else:
        along = residuals @ spectrum.fits.T
    step = spectrum.combine(along)
    losses = np.maximum(np.einsum("ti,ti->t", residuals, residuals) - (along**2).sum(axis=1), 0)
    return values + step, intercepts + drift - step @ rows.centres(problem)[columns], losses


@estimator
class PCR(DirectModel):
    """Least squares on the leading principal components of X.

    Its path has a point for each number of components; `alphas=` there may list the numbers to take.

    Fitted: `coef_`, `intercept_`, `n_components_`, `components_`, `singular_values_`, `explained_variance_ratio_`.

    >>> round(float(sf.PCR(n_components=3).fit(X, y).score(X, y)), 2)
    0.41
    """

    n_components: int | None = parameter(
        "How many to keep. None keeps all, which is least squares.", NONE | integer(0), default=None, kw_only=False
    )

    def _fit(self, problem: Problem) -> Fitted:
        settings, spectrum = _components(problem, self.n_components)
        count = spectrum.rank if self.n_components is None else int(self.n_components)
        _check_count(count, spectrum, problem)
        basis = expand(spectrum.columns, spectrum.combine(np.eye(count, spectrum.rank)), problem.n_columns)
        singular = np.sqrt(spectrum.squares[:count])
        total = (rows.squares(problem)[spectrum.columns] / settings.weights(spectrum.columns, 2)).sum()
        components = (
            basis
            * (singular / np.sqrt(problem.summary().weight))[:, None]
            * settings.weights(np.arange(problem.n_columns), 1)
        )
        return fitted_coefficients(problem, spectrum.coordinates[:, :count] @ basis, keep_axis=True) | {
            "n_components_": count,
            "components_": components,
            "singular_values_": singular,
            "explained_variance_ratio_": spectrum.squares[:count] / (problem.summary().weight * total),
        }

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> SolutionPath:
        counts = grid.alphas
        settings, spectrum = _components(problem, None if counts is None else int(counts[0]))
        if counts is None:
            return ComponentPath(problem, settings, spectrum, np.arange(min(1, spectrum.rank), spectrum.rank + 1))
        if (counts != np.round(counts)).any():
            raise ValueError("For PCR, alphas lists numbers of components, which must be whole.")
        _check_count(int(counts[0]), spectrum, problem)
        return ComponentPath(problem, settings, spectrum, counts[::-1].astype(np.intp))

    def _path_like(self, problem: Problem, reference: Any) -> SolutionPath:
        return ComponentPath(problem, *_components(problem, int(reference.n_components[-1])), reference.n_components)

    def _path_length(self, grid: Grid) -> None:
        return None


def _components(problem: Problem, count: int | None) -> tuple[ColumnSettings, Spectrum]:
    """The scaling, and a spectrum with at least that many leading components, if X has them."""
    block, most = (0, 0) if count is None else routes.leading_budget(problem, int(count))
    settings = _scaling(problem, for_gram=not block)
    if count is not None and block:
        from .._spectral.leading import leading_components

        if (spectrum := leading_components(problem, settings, int(count), block, most)) is not None:
            return settings, spectrum
    return settings, decompose(problem, settings)


def _check_count(count: int, spectrum: Spectrum, problem: Problem) -> None:
    if count > spectrum.rank:
        raise ValueError(
            f"n_components must be from 0 to {spectrum.rank}, the rank of X (n_samples={problem.n_rows}, "
            f"n_features={problem.n_columns}), got {count}."
        )
