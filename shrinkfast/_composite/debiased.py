"""Tests and intervals for each coefficient of a sparse linear model, with any number of columns."""

import math
from typing import Self

import numpy as np

from .._base.estimator import in_memory
from .._base.frames import is_dask
from .._base.parameters import estimator
from .._base.storage import require_array
from .._base.threads import make_team
from .._base.types import Data, Fitted, Floats
from .._data import weighted_rows as rows
from .._data.prediction import predict
from .._data.problem import Problem
from .._linear.lasso import Lasso
from .._linear.model import LinearPredictor
from .._linear.wald import WaldTests
from .._selection.pilot import cross_validated_lasso
from .nodewise import nodewise_residuals

_STRONG = 2  # standard errors, by which a lasso coefficient is clear of zero


@estimator
class DebiasedLasso(LinearPredictor, WaldTests):
    """Estimates with standard errors, p-values and intervals, even where the columns outnumber the rows.

    It corrects each coefficient of a cross-validated lasso along the part of its column that a lasso on the others
    leaves. That assumes that few coefficients are nonzero, and noise that is independent and of one variance. The
    corrected `coef_` are nearly unbiased but noisy, so `predict` uses the lasso's.

    Fitted: `coef_`, `stderr_`, `pvalues_`, `df_resid_` and `noise_variance_`; and the lasso's `lasso_coef_`,
    `intercept_` and `alpha_`. The intercept is not tested: `intercept_stderr_` is NaN.

    >>> model = sf.DebiasedLasso().fit(np.c_[X, rng.normal(size=(100, 200))], y)
    >>> model.conf_int()[:3].round(1)
    array([[ 2.7,  3.2],
           [-2.1, -1.5],
           [-0.2,  0.3]])
    """

    @property
    def _many_targets(self) -> bool:
        return False

    def fit(self, X: Data, y: Data) -> Self:
        """Takes one lasso for each column."""
        self._check_parameters()
        X, y = in_memory(X, y)
        problem = Lasso(standardize=True, n_jobs=self.n_jobs)._read(X, y, None, False)
        pilot = cross_validated_lasso(problem, "DebiasedLasso")
        intercept, lasso = pilot.path._point(pilot.point)
        fitted = {"lasso_coef_": lasso, "intercept_": intercept, "alpha_": pilot.path.alphas[pilot.point]}
        fitted |= {"noise_variance_": np.float64(pilot.noise_variance), "intercept_stderr_": np.float64(np.nan)}
        return self._commit_fit(problem, fitted | _debiased(problem, lasso, math.sqrt(pilot.noise_variance)))

    def predict(self, X: Data) -> Floats:
        """X lasso_coef_ + intercept_"""
        if is_dask(X):
            return self._lazily(X, "predict")
        matrix, labels = self._read_new_rows(X)
        fits = predict(matrix, labels, self.lasso_coef_[None], np.array([self.intercept_]), make_team(self.n_jobs))
        return fits.ravel()

    def _restore(self, state: Fitted) -> None:
        super()._restore(state)
        if "_committed_" in state:
            require_array(state["lasso_coef_"], "lasso_coef_", state["coef_"].shape)
            require_array(state["stderr_"], "stderr_", state["coef_"].shape)


def _debiased(problem: Problem, lasso: Floats, noise: float) -> Fitted:
    """b_j + c z'r / z'x_j, with the standard error c rms(r) |z| / z'x_j, for the lasso's residual r and the score z.

    c = n / (n - nonzeros - 1) makes up for what the lasso has fitted of the noise (Bellec and Zhang, 2022). A score is
    its nodewise residual, less any part along the other strong columns, whose shrinkage would be the largest bias.
    """
    n, deviations = problem.n_rows, np.sqrt(rows.squares(problem)[:-1])
    residual, stretch = rows.residuals(problem, lasso[None])[0], n / (n - np.count_nonzero(lasso) - 1)
    strong = np.flatnonzero(np.abs(lasso) * deviations > _STRONG * noise / math.sqrt(n))
    basis = rows.centred_rows(problem, slice(None), strong) / deviations[strong]
    duals = np.linalg.pinv(basis)  # each is the part of its column that the other strong ones leave
    coef, errors = lasso.copy(), np.full(len(lasso), np.nan)
    for block, values, scores in nodewise_residuals(problem, np.flatnonzero(deviations)):
        along = scores @ duals.T
        scores -= along @ basis.T
        for own, place in zip(*np.nonzero(block[:, None] == strong), strict=True):
            scores[own] += along[own, place] * duals[place] / (duals[place] @ duals[place])
        slopes = np.einsum("bi,bi->b", scores, values) / stretch
        coef[block] += np.nan_to_num(np.einsum("bi,i->b", scores, residual) / slopes)
        errors[block] = np.linalg.norm(scores, axis=1) * np.sqrt(np.mean(residual**2)) / np.abs(slopes)
    return {"coef_": coef, "stderr_": errors, "df_resid_": float(n / stretch)}
