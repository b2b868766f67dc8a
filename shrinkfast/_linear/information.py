"""The standard errors of an unpenalized fit under any loss, from its information matrix."""

import itertools
from typing import Any

import numpy as np

from .._base.types import Fitted, Floats, Indices
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.deviance import fits_at
from .._data.problem import Problem

_SINGULAR = 1e-12  # an eigenvalue of the matrix with a unit diagonal, over the largest
_INVOLVED = 1e-6  # in a direction that the data do not determine


def standard_errors(problem: Problem, settings: ColumnSettings, intercept: Any, coef: Floats) -> Fitted:
    """They are NaN for a coefficient that is excluded, or that the data do not determine."""
    if problem.family.is_quadratic and settings.factors is None:
        return _of_least_squares(problem)
    squares = rows.squares(problem)[: problem.n_columns]
    columns = np.flatnonzero((squares > 0) & (True if settings.factors is None else settings.factors < np.inf))
    found = _Information(problem, columns, intercept, coef)
    # Of dependent columns, such as a factor's levels, the solver leaves one at zero. It is then the reference.
    if found.is_singular and coef.ndim == 1 and not coef[columns].all():
        columns = columns[coef[columns] != 0]
        found = _Information(problem, columns, intercept, coef)
    errors = np.full(coef.shape, np.nan)
    errors[..., columns] = found.errors_of_coefs().reshape(*coef.shape[:-1], len(columns))
    of_intercept = found.errors_of_intercepts().reshape(np.shape(intercept))[()]
    return {
        "stderr_": errors,
        "intercept_stderr_": of_intercept,
        "df_resid_": found.df,
        "dispersion_": found.dispersion,
    }


def _of_least_squares(problem: Problem) -> Fitted:
    from .least_squares import LinearRegression

    fitted = LinearRegression()._fit(problem)
    errors = fitted["_errors_"].errors() if "_errors_" in fitted else fitted
    kept = {name: errors[name] for name in ("stderr_", "intercept_stderr_", "df_resid_")}
    return kept | {"dispersion_": errors["noise_variance_"]}


def _inverse_if_sound(matrix: Floats) -> Floats | None:
    """Of one with a unit diagonal, if its trace shows that no eigenvalue is near zero. That is far cheaper than
    they."""
    try:
        inverse = np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        return None
    diagonal = inverse.diagonal()
    return np.asarray(inverse, float) if (diagonal > 0).all() and _SINGULAR * len(matrix) * diagonal.sum() < 1 else None


class _Information:
    """Its parameters are, for each class, the coefficients of the centred columns and then any intercept."""

    covariance: Floats
    null: Floats  # directions that the data do not determine
    rank: int

    def __init__(self, problem: Problem, columns: Indices, intercept: Any, coef: Floats) -> None:
        self.problem, self.columns = problem, columns
        self.has_intercept = problem.fit_intercept and not problem.family.has_times
        self.size = len(columns) + self.has_intercept
        if problem.family.has_times:
            matrix, middle, residual_square = self._of_partial_likelihood(coef), None, None
        elif problem.n_predictors > 1:
            matrix, middle, residual_square = self._of_classes(fits_at(problem, coef, intercept)), None, None
        else:
            observed = problem.observed()._replace(offsets=None if problem.family.is_quadratic else problem.offsets)
            weights = problem.family.information(observed, fits_at(problem, coef, intercept)[0])
            matrix, residual_square = self._gram(weights.curvatures), weights.residual_square
            middle = None if weights.variances is None else self._gram(weights.variances)
        self._invert(matrix)
        if middle is not None:
            self.covariance = self.covariance @ middle @ self.covariance
        self.df, self.dispersion = np.inf, None
        if residual_square is not None:
            self.df = float(problem.summary().n_rows - self.rank)
            self.dispersion = np.float64(residual_square / self.df if self.df > 0 else np.nan)
            self.covariance *= self.dispersion

    def _gram(self, weights: Floats) -> Floats:
        """Of the centred columns and any constant, under those times the sample weights."""
        problem, size = self.problem, len(self.columns)
        weights = weights if problem.weights is None else weights * problem.weights
        matrix = np.zeros((size + 1, size + 1))
        if weights.any():
            local = problem.with_data(problem.X, np.zeros((len(weights), 1)), weights)
            local.standardize = False
            summary = local.summary(gram=True)
            assert summary.xx is not None
            means = summary.mean_from(problem.summary()) if problem.fit_intercept else summary.means
            means = np.append(means[self.columns], 1)
            matrix[:size, :size] = summary.xx[np.ix_(self.columns, self.columns)]
            matrix = summary.weight * (matrix + np.outer(means, means))
        return matrix[: self.size, : self.size]

    def _of_partial_likelihood(self, coef: Floats) -> Floats:
        if len(self.columns) == 0:
            return np.zeros((0, 0))
        hessian = self.problem.smooth_objective().hessian(self.columns, coef[self.columns])
        return self.problem.summary().weight * hessian

    def _of_classes(self, fits: Floats) -> Floats:
        problem, count = self.problem, len(fits)
        chances = problem.family.mean(fits.T if problem.offsets is None else fits.T + problem.offsets).T
        matrix = np.zeros((count, self.size, count, self.size))
        for a, b in itertools.combinations(range(count), 2):
            matrix[a, :, b] = matrix[b, :, a] = -(pair := self._gram(chances[a] * chances[b]))
            matrix[a, :, a] += pair
            matrix[b, :, b] += pair
        return matrix.reshape(count * self.size, count * self.size)

    def _invert(self, matrix: Floats) -> None:
        """Classes share their units, so that the inverse is that of coefficients that sum to zero."""
        count = self.problem.n_predictors
        squares = matrix.diagonal().reshape(count, self.size).mean(axis=0)
        self.units = np.tile(np.where(squares > 0, squares, 1) ** -0.5, count)
        products = np.outer(self.units, self.units)
        if count == 1 and (inverse := _inverse_if_sound(matrix * products)) is not None:
            self.covariance, self.rank = inverse * products, self.size
            self.null, self.is_singular = np.zeros((self.size, 0)), False
            return
        values, vectors = np.linalg.eigh(matrix * products)
        kept = values > _SINGULAR * values.max(initial=0)
        root = self.units[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        self.covariance, self.rank = root @ root.T, int(kept.sum())
        null = vectors[:, ~kept].reshape(count, self.size, len(values) - self.rank)
        self.null = (null - null.mean(axis=0) if count > 1 else null).reshape(vectors[:, ~kept].shape)
        self.is_singular = bool((np.abs(self.null) > _INVOLVED).any())

    def _errors(self, contrasts: Floats) -> Floats:
        scaled = contrasts * self.units
        is_known = np.linalg.norm(scaled @ self.null, axis=1) <= _INVOLVED * np.linalg.norm(scaled, axis=1)
        variances = np.einsum("ij,ij->i", contrasts @ self.covariance, contrasts)
        return np.where(is_known, np.sqrt(variances.clip(0)), np.nan)

    def errors_of_coefs(self) -> Floats:
        is_known = np.linalg.norm(self.null, axis=1) <= _INVOLVED
        errors = np.where(is_known, np.sqrt(self.covariance.diagonal().clip(0)), np.nan)
        return errors.reshape(self.problem.n_predictors, self.size)[:, : len(self.columns)]

    def errors_of_intercepts(self) -> Floats:
        if not self.has_intercept:
            return np.zeros(self.problem.n_predictors)
        at_origin = np.append(-rows.centres(self.problem, self.columns), 1)
        return self._errors(np.kron(np.eye(self.problem.n_predictors), at_origin))
