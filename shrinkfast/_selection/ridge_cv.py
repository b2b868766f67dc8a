"""`RidgeCV`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.parameters import FLAG, NONE, each, estimator, ignored, number, parameter
from .._base.types import Data, Fitted, Floats
from .._linear import shrinkage
from .._linear.model import Grid, LinearModel, LinearPredictor, read_grid
from .._linear.problem import Problem
from .._linear.ridge import Ridge, RidgeSettings
from .._linear.ridge_path import RidgePath, ridge_losses
from .._linear.solution_path import SolutionPath
from .._linear.spectrum import Spectrum, decompose
from .curve import CVCurve
from .held_out import HeldOut
from .leave_one_out import error_curves, shrinkage_lost
from .path_cv import Front
from .scoring import SCORING, SCORING_DOC, error_name, read_scoring
from .search import Scores, choose_on_curve

if TYPE_CHECKING:
    from .._linear.moments import Moments

_DEFAULT_ALPHAS, _DEFAULT_EPS = 100, 1e-3
_KEPT_ERRORS = 2**18  # up to this many, the curve keeps each row's error even if not asked to


class _Given(LinearPredictor):
    """Hands a scorer the leave-one-out predictions, which are passed to it as X."""

    def predict(self, X: Data) -> Floats:
        return np.asarray(X)


@estimator
class RidgeCV(RidgeSettings, Front):
    """Ridge, with alpha chosen by exact leave-one-out, by generalized cross-validation, or by folds.

    Leave-one-out and GCV standardize once, on all rows. They keep `cv_curve_.fold_errors`, which has a fold for each
    row, for small data or with `store_cv_results`.

    It has the fitted attributes of `PathCV`, and `best_score_`: the negative of the chosen error. With
    `alpha_per_target`, the alphas are arrays and `cv_curve_` is a list.
    """

    alphas: Any = parameter(
        "The alphas to try, or a single one. None takes 100 that span the spectrum of X.",
        NONE | number(0) | each(number(0)),
        default=None,
        kw_only=False,
    )
    cv: Any = parameter("None or 'loo' for leave-one-out, 'gcv', or folds as for `PathCV`.", default=None)
    scoring: Any = parameter(SCORING_DOC, SCORING, default=None)
    alpha_per_target: bool = parameter("Choose an alpha for each target.", FLAG, default=False)
    store_cv_results: bool = parameter(
        "Keep in `cv_results_` each row's weighted squared error, or with `scoring` its prediction.",
        FLAG,
        default=False,
    )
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

    def _grid(self) -> tuple[Grid, float]:
        return _DEFAULT_ALPHAS if self.alphas is None else read_grid(np.ravel(self.alphas)), _DEFAULT_EPS

    def _scoring(self) -> Any:
        return self.scoring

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

    def _search_rows(self, model: LinearModel, problem: Problem, groups: Data) -> Fitted:
        if not self._without_folds:
            return super()._search_rows(model, problem, groups)
        if groups is not None:
            raise ValueError(
                "Leave-one-out would split the groups. Pass a fold count, such as cv=5, or the groups as cv."
            )
        return self._choose_without_folds(problem)

    def _search_moments(self, model: LinearModel, problem: Problem, moments: "Moments") -> Fitted:
        self._require_rows()
        return (
            self._choose_without_folds(problem)
            if self._generalized
            else super()._search_moments(model, problem, moments)
        )

    def _choose(self, held_out: HeldOut, settings: list[dict[str, Any]], scores: list[Scores]) -> Fitted:
        if self.store_cv_results or (self.alpha_per_target and read_scoring(self.scoring)):
            raise ValueError("store_cv_results, and alpha_per_target with scoring, need leave-one-out: leave cv=None.")
        fitted, (path, squared, _, _) = super()._choose(held_out, settings, scores), scores[0]
        curves = [fitted["cv_curve_"]]
        if self.alpha_per_target:
            curves = [CVCurve("alpha", path.alphas, errors, held_out.weights) for errors in squared.swapaxes(0, 1)]
        return fitted | self._chosen(path, curves, 1.0)

    def _choose_without_folds(self, problem: Problem) -> Fitted:
        ridge = self._model()
        assert isinstance(ridge, Ridge)
        settings, (grid, eps) = ridge._columns(problem), self._grid()
        spectrum, summary = decompose(problem, settings), problem.summary()
        if summary.n_rows < 2:
            raise ValueError("Leave-one-out needs at least two rows of positive weight, got n_samples=1.")
        alphas = shrinkage.default_alphas(spectrum.squares, grid, eps) if isinstance(grid, int) else grid
        path = RidgePath(problem, settings, spectrum, alphas)
        stored: Fitted = {}
        if problem.X is None and not (self.store_predictions or self.store_cv_results or read_scoring(self.scoring)):
            left = summary.n_rows - spectrum.rank - problem.fit_intercept + shrinkage_lost(spectrum, alphas).sum(axis=1)
            errors = ridge_losses(problem, spectrum, alphas).T * (summary.n_rows / left) ** 2
            means = errors if self.alpha_per_target else errors.mean(axis=0, keepdims=True)
            curves = [CVCurve.from_means("alpha", alphas, mean, 0 * mean) for mean in means]
        else:
            curves, stored = self._score_rows(problem, spectrum, path)
        # scikit-learn divides the weighted errors by the number of rows.
        fitted = self._chosen(path, curves, 1.0 if read_scoring(self.scoring) else summary.weight / problem.n_rows)
        kept = curves[0].fold_errors if len(curves) == 1 else None
        return fitted | stored | {"alphas_": alphas, "mse_path_": curves[0].mean[:, None] if kept is None else kept}

    def _score_rows(self, problem: Problem, spectrum: Spectrum, path: SolutionPath) -> tuple[list[CVCurve], Fitted]:
        Y, error = problem.rows("store_predictions, store_cv_results or scoring")[1], read_scoring(self.scoring)
        if error and self.rule == "1se":
            raise ValueError("rule='1se' with scoring needs folds, as single rows have no score. Pass cv=10.")
        keep = bool(self.store_cv_results or self.store_predictions or error or Y.size * len(path) <= _KEPT_ERRORS)
        curves, residuals = error_curves(problem, spectrum, path, self._generalized, self.alpha_per_target, keep)
        if residuals is None:
            return curves, {}
        predictions = Y[:, :, None] - residuals
        if error is None:
            weights = 1.0 if problem.weights is None else problem.weights[:, None, None]
            return curves, self._stored(problem, predictions, weights * residuals**2)
        curves = []
        for k in range(problem.n_targets) if self.alpha_per_target or problem.flat else [slice(None)]:
            mean = np.array([error(_Given(), predictions[:, k, i], Y[:, k], problem.weights) for i in range(len(path))])
            curves.append(CVCurve.from_means("alpha", path.alphas, mean, 0 * mean, error_name(self.scoring)))
        return curves, self._stored(problem, predictions, predictions)

    def _stored(self, problem: Problem, predictions: Floats, results: Floats) -> Fitted:
        stored = {}
        if self.store_predictions:
            stored["oof_predictions_"] = predictions[:, 0] if problem.flat else predictions.swapaxes(1, 2)
        if self.store_cv_results:
            if self.alphas is not None:  # in the order given, as in scikit-learn
                results = results[:, :, np.argsort(np.argsort(-np.ravel(self.alphas).astype(float)))]
            stored["cv_results_"] = results[:, 0] if problem.flat else results
        return stored

    def _chosen(self, path: SolutionPath, curves: list[CVCurve], score_scale: float) -> Fitted:
        """From one curve, or one for each target."""
        choices: list[Fitted] = [
            choose_on_curve(path, curve, self.rule)
            | {"best_score_": -score_scale * float(curve.mean[curve.index(self.rule)])}
            for curve in curves
        ]
        fitted = choices[0]
        if len(choices) > 1:
            fitted = fitted | {"cv_curve_": curves}
            for name in ("alpha_", "alpha_min_", "alpha_1se_", "best_score_"):
                fitted[name] = np.array([choice[name] for choice in choices])
            for name in ("coef_", "intercept_"):
                fitted[name] = np.array([choice[name][k] for k, choice in enumerate(choices)])
            fitted["best_params_"] = {"alpha": fitted["alpha_"]}
        return fitted | {"coef_": fitted["coef_"][0]} if fitted["coef_"].shape[:-1] == (1,) else fitted
