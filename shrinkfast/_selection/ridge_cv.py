"""`RidgeCV`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.parameters import FLAG, NONE, each, estimator, ignored, number, parameter, parameter_group
from .._base.types import Data, Fitted, Floats, Indices
from .._data import routes
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._linear.model import LinearModel
from .._linear.ridge import Ridge, RidgeSettings
from .._paths.grid import EPS, Grid, read_grid
from .._paths.ridge_path import RidgePath, ridge_alphas, ridge_losses
from .._paths.solution_path import SolutionPath
from .._spectral.spectrum import decompose
from .._spectral.spectrum_parts import Spectrum
from .curve import CVCurve
from .front import Front
from .held_out import HeldOut
from .leave_one_out import LeaveOneOut, shrinkage_lost
from .scores import Scores
from .scoring import Scorer, error_name

if TYPE_CHECKING:
    from .._data.moments import Moments

_FOLDS = 5  # in place of leave-one-out, where X is too large to decompose
_KEPT_ERRORS = 2**18  # up to this many, the curve keeps each row's error even if not asked to


@parameter_group
class RidgeGrid:
    """What `RidgeCV` and `RidgeClassifierCV` share."""

    alphas: Any = parameter(
        "The alphas to try, or a single one. None takes 100 or more that span the spectrum of X.",
        NONE | number(0) | each(number(0)),
        default=None,
        kw_only=False,
    )
    cv: Any = parameter(
        "'loo' for leave-one-out, 'gcv', or folds as for `PathCV`. None is 'loo', or five random folds for sparse X "
        "that is too large to decompose.",
        default=None,
    )
    eps: float | None = parameter(
        "The default alphas run from where each direction keeps this share to where each loses it. None goes on to "
        "fits that the penalty no longer holds back.",
        EPS,
        default=None,
    )
    store_cv_results: bool = parameter(
        "Keep in `cv_results_` each row's weighted squared error, or with `scoring` its prediction.",
        FLAG,
        default=False,
    )


@estimator
class RidgeCV(RidgeGrid, RidgeSettings, Front):
    """Ridge, with alpha chosen by exact leave-one-out, by generalized cross-validation, or by folds.

    Leave-one-out and GCV standardize once, on all rows. They keep `cv_curve_.fold_errors`, which has a fold for each
    row, for small data or with `store_cv_results`.

    `best_score_` is the negative of the chosen error. With
    `alpha_per_target`, the alphas are arrays and `cv_curve_` is a list.

    Fitted: `coef_`, `intercept_`, `alpha_`, `dual_gap_` and `n_iter_` of the choice; `alpha_min_`, `alpha_1se_`,
    `alphas_`, `mse_path_`, `best_score_`, `cv_curve_` and `best_params_` of the search; and `path_` on all rows.

    >>> model = sf.RidgeCV().fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0.1, -0.1])
    >>> model.at("1se").coef_.round(1)
    array([ 2.6, -1.5,  0.1, -0.1])
    """

    alpha_per_target: bool = parameter("Choose an alpha for each target.", FLAG, default=False)
    gcv_mode: str | None = ignored(default=None)

    _tuned = Ridge

    @property
    def _many_targets(self) -> bool:
        return True

    @property
    def _without_folds(self) -> bool:
        return self.cv is None or (isinstance(self.cv, str) and self.cv in ("loo", "gcv"))

    @property
    def _generalized(self) -> bool:
        return isinstance(self.cv, str) and self.cv == "gcv"

    def _grid(self) -> Grid:
        return read_grid(None if self.alphas is None else np.ravel(self.alphas), self.eps)

    def _require_rows(self) -> None:
        if self._without_folds and not (self._generalized and self.rule == "min"):
            raise ValueError(
                "Leave-one-out, and the 1-SE rule without folds, need the rows, which moments do not keep. Use "
                "cv='gcv' with rule='min', or a fold count such as cv=10."
            )

    def _dask_moments(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> "Moments":
        self._require_rows()
        # GCV needs no folds, but the reduction takes a count.
        return Front._dask_moments(self._with(cv=2) if self._generalized else self, X, y, sample_weight, groups)

    def _search_rows(self, model: LinearModel, problem: Problem, groups: Data, scorer: Scorer | None) -> Fitted:
        if not self._without_folds or (groups is not None and self.cv == "loo"):
            return super()._search_rows(model, problem, groups, scorer)
        if groups is not None:
            raise ValueError(
                "Leave-one-out would split the groups. Pass a fold count, such as cv=5, or cv='loo' to leave out each "
                "group."
            )
        if self.cv is None and not (routes.can_decompose(problem) or self.store_cv_results):
            # Random folds, which like leave-one-out do not depend on the order of the rows.
            return Front._search_rows(self._with(cv=_FOLDS, shuffle=True, random_state=0), model, problem, None, scorer)
        return self._choose_without_folds(problem, scorer)

    def _search_moments(self, model: LinearModel, problem: Problem, moments: "Moments") -> Fitted:
        self._require_rows()
        if self._generalized:
            return self._choose_without_folds(problem, None)
        return super()._search_moments(model, problem, moments)

    def _choose(self, held_out: HeldOut, settings: list[dict[str, Any]], scores: list[Scores]) -> Fitted:
        if self.store_cv_results or (self.alpha_per_target and held_out.scorer is not None):
            raise ValueError("store_cv_results, and alpha_per_target with scoring, need leave-one-out: leave cv=None.")
        fitted = super()._choose(held_out, settings, scores)
        curves = [fitted["cv_curve_"]]
        if self.alpha_per_target:
            curves = [scores[0].curve(held_out, error_name(None), k) for k in range(held_out.problem.n_targets)]
        return fitted | self._chosen(scores[0].path, curves, 1.0)

    def _choose_without_folds(self, problem: Problem, scorer: Scorer | None) -> Fitted:
        ridge = self._model()
        assert isinstance(ridge, Ridge)
        settings, grid = ridge._columns(problem), self._grid()
        spectrum, summary = decompose(problem, settings), problem.summary()
        if summary.n_rows < 2:
            raise ValueError("Leave-one-out needs at least two rows of positive weight, got n_samples=1.")
        alphas = ridge_alphas(problem, spectrum, grid, searched=True)
        path = RidgePath(problem, settings, spectrum, alphas)
        stored: Fitted = {}
        if problem.X is None and not (self.store_predictions or self.store_cv_results):
            left = summary.n_rows - spectrum.rank - problem.fit_intercept + shrinkage_lost(spectrum, alphas).sum(axis=1)
            errors = ridge_losses(problem, spectrum, alphas).T * (summary.n_rows / left) ** 2
            means = errors if self.alpha_per_target else errors.mean(axis=0, keepdims=True)
            curves = [CVCurve.from_means("alpha", alphas, mean, np.nan * mean) for mean in means]
        else:
            curves, stored = self._score_rows(problem, settings, spectrum, path, scorer)
        self._warn_if_cut_short(curves)
        # Without a named scorer, scikit-learn divides the weighted errors by the number of rows.
        fitted = self._chosen(path, curves, summary.weight / problem.n_rows if self.scoring is None else 1.0)
        kept = curves[0].fold_errors if len(curves) == 1 else None
        return fitted | stored | {"alphas_": alphas, "mse_path_": curves[0].mean[:, None] if kept is None else kept}

    def _score_rows(
        self, problem: Problem, settings: ColumnSettings, spectrum: Spectrum, path: SolutionPath, scorer: Scorer | None
    ) -> tuple[list[CVCurve], Fitted]:
        Y = problem.rows("store_predictions or store_cv_results")[1]
        keep = bool(self.store_cv_results or self.store_predictions or scorer or Y.size * len(path) <= _KEPT_ERRORS)
        held_out = LeaveOneOut(problem, settings, spectrum, path, self._generalized)
        curves, residuals = held_out.curves(self.alpha_per_target, keep)
        if residuals is None:
            return curves, {}
        residuals = residuals.swapaxes(1, 2)
        predictions = Y[:, :, None] - residuals
        if self.scoring is None:
            weights = 1.0 if problem.weights is None else problem.weights[:, None, None]
            return curves, self._stored(problem, predictions, weights * residuals**2)
        if scorer is not None:
            parts = [(scorer, predictions.swapaxes(1, 2))]
            if self.alpha_per_target and not problem.flat:
                parts = [(scorer.of_target(k), predictions[:, k]) for k in range(problem.n_targets)]
            curves = []
            for measure, predicted in parts:
                mean = measure.pooled_errors(predicted, np.arange(len(Y)))
                measure.report_undefined(mean)
                curves.append(CVCurve.from_means("alpha", path.alphas, mean, np.nan * mean, error_name(self.scoring)))
        return curves, self._stored(problem, predictions, predictions)

    def _stored(self, problem: Problem, predictions: Floats, results: Floats) -> Fitted:
        stored = {}
        if self.store_predictions:
            stored["oof_predictions_"] = predictions[:, 0] if problem.flat else predictions.swapaxes(1, 2)
        if self.store_cv_results:
            if self.alphas is not None:  # in the order given, as in scikit-learn
                results = results[:, :, self._given_order()]
            stored["cv_results_"] = results[:, 0] if problem.flat else results
        return stored

    def _given_order(self) -> Indices:
        """The place in the path of each of `alphas`."""
        return np.argsort(np.argsort(-np.ravel(self.alphas).astype(float)))

    def _chosen(self, path: SolutionPath, curves: list[CVCurve], score_scale: float) -> Fitted:
        """From one curve, or one for each target."""
        errors = np.squeeze([curve.mean[curve.index(self.rule)] for curve in curves])[()]
        fitted = self._choose_on(path, curves) | {"best_score_": -score_scale * errors}
        return fitted | {"coef_": fitted["coef_"][0]} if fitted["coef_"].shape[:-1] == (1,) else fitted
