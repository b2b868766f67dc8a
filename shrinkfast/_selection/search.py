"""Cross-validation over any model that has a path."""

import functools
import itertools
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.frames import is_dask
from .._base.parameters import FLAG, parameter, parameter_group
from .._base.progress import progress_bar
from .._base.types import Array, Data, Fitted, Floats, Indices
from .._data.folds import CV_DOC, DEFAULT_FOLDS, Folds, make_folds
from .._data.problem import Problem
from .._families.base import Observed
from .._linear.model import FamilyPredictor, LinearModel
from .._paths.grid import Advance, Grid
from .._paths.slack import EXACT, NEGLIGIBLE
from .._paths.solution_path import SolutionPath
from .chosen import Chosen
from .curve import CVCurve, SelectionRule
from .held_out import HeldOut
from .measures import CLASS_SCORES, Score, own_score
from .open_grid import FINE, OpenGrid, Spacing
from .scores import Scores, score_paths
from .scoring import ROW_MEANS, Scored, Scorer, error_name, is_squared_error

if TYPE_CHECKING:
    from .._data.moments import Moments


@parameter_group
class PathSearch(Scored, SelectionRule, Chosen, FamilyPredictor):
    """A subclass names the model to tune and its grid, and may extend `_choose`."""

    cv: Any = parameter(CV_DOC, default=None)
    shuffle: bool = parameter("Shuffle the rows, or the groups, before cutting a count of folds.", FLAG, default=False)
    random_state: Any = parameter("The seed or generator for `shuffle`.", default=None)
    store_predictions: bool = parameter("Keep the out-of-fold predictions in `oof_predictions_`.", FLAG, default=False)

    def _model(self) -> LinearModel:
        raise NotImplementedError

    def _grid(self) -> Grid:
        raise NotImplementedError

    def _spacing(self) -> Spacing:
        """Of an open-ended grid."""
        return FINE

    def _axes(self) -> dict[str, list[Any]]:
        """Other parameters of the model to tune, with their values."""
        return {}

    @property
    def _many_targets(self) -> bool:
        return False

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None, offset: Data = None) -> Self:
        """Cross-validates, and keeps the chosen fit on all rows. Rows of one of `groups` share a fold, and `offset` is
        added to each row's linear predictor."""
        return self._fit(X, y, sample_weight, groups, offset)

    def predict(self, X: Data, offset: Data = None, *, alpha: str | float | None = None) -> Floats:
        """The family's mean, by the chosen fit, or by the one at `alpha`: "min", "1se" or an alpha that was tried."""
        return FamilyPredictor.predict(self._or_at(alpha), X, offset)

    def _fit(self, X: Data, y: Data, sample_weight: Data, groups: Data, offset: Data, strata: Data = None) -> Self:
        model = self._checked_model()
        if model._takes_moments_of(X):
            model._require_moments_will_do(offset)
            return self.fit_moments(self._dask_moments(X, y, sample_weight, groups))
        problem = model._read(X, y, sample_weight, self._many_targets, offset, strata)
        return self._commit_fit(
            problem, self._search_rows(model, problem, groups, self._scorer(model, problem, (X, y)))
        )

    def _scorer(self, model: LinearModel, problem: Problem, given: tuple[Data, Data]) -> Scorer | None:
        """None for the deviance, which has faster routes."""
        if self.scoring is None or (problem.family.is_quadratic and is_squared_error(self.scoring)):
            return None
        X, Y = problem.rows("scoring")
        if problem.family.is_quadratic and problem.offsets is not None:
            Y = Y + problem.offsets[:, None]
        y: Array = Y[:, 0] if problem.flat else Y
        score = own_score(problem.family, self.scoring) if problem.n_targets == 1 else None
        if score is None and problem.is_remote:
            raise ValueError(
                f"scoring={self.scoring!r} needs the rows in memory. With Dask input leave it out, or for classes use "
                f"one of {sorted(CLASS_SCORES)}."
            )
        on_rows = None if score is None else functools.partial(_score_rows, score, problem, Y[:, 0])
        make_model, as_labels = model._stand_in, problem.n_predictors > 1
        if problem.classes is not None and score is None and self._scores_labels(y):
            from .._linear.logistic import LogisticRegression

            make_model, as_labels = LogisticRegression, True
        if problem.classes is not None and as_labels:
            y = problem.classes[y.astype(np.intp)]
        elif problem.family.has_times:
            y = np.asarray(given[1])
        scorer = Scorer(self.scoring, given, X, y, problem.weights, on_rows)
        scorer.row_mean = functools.partial(_with_offsets, score) if score and self.scoring in ROW_MEANS else None
        scorer.make_model, scorer.n_predictors = make_model, problem.n_predictors
        return scorer

    def _scores_labels(self, y: Array) -> bool:
        """Whether the scorer needs a classifier, and not a model that predicts the chances of those classes."""
        endings = ("error", "r2", "variance", "deviance")
        is_for_numbers = not isinstance(self.scoring, str) or self.scoring.endswith(endings)
        return not is_for_numbers and bool((y == y.round()).all())

    def fit_moments(self, moments: "Moments") -> Self:
        """Cross-validates over the folds that `moments` was built with."""
        model = self._checked_model()
        problem = model._read_moments(moments, self._many_targets)
        if not is_squared_error(self.scoring):
            problem.rows("scoring")
        return self._commit_fit(problem, self._search_moments(model, problem, moments))

    def _checked_model(self) -> LinearModel:
        self._check_parameters()
        model = self._model()
        model._check_parameters()
        return model

    def _dask_moments(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> "Moments":
        from .._data.moments import Moments

        if groups is not None or self.shuffle or hasattr(self.cv, "split") or isinstance(self.cv, (list, tuple, str)):
            raise ValueError(
                "With Dask input, cv must be a fold count or an array of fold labels; groups, shuffle, 'loo' and "
                "splitters need the rows. Pass a label for each row, such as its group modulo the fold count."
            )
        if self.store_predictions or not is_squared_error(self.scoring):
            raise ValueError(
                "store_predictions and scoring need the rows, which a Dask fit does not keep. Leave them out, or fit "
                "on the data in memory."
            )
        folds = DEFAULT_FOLDS if self.cv is None else self.cv
        return Moments.from_dask(X, y, sample_weight, folds, verbose=self.verbose)

    def _folds(self, problem: Problem, groups: Data) -> Folds:
        X, Y = problem.rows("Cross-validation")
        y, classes = Y[:, 0] if problem.flat else Y, problem.family.fold_labels(Y[:, 0])
        cv = self.cv.compute() if is_dask(self.cv) else self.cv
        X = np.broadcast_to(0.0, X.shape) if problem.is_remote else X  # a splitter asks only for its length
        return make_folds(cv, X, y, groups, shuffle=self.shuffle, random_state=self.random_state, classes=classes)

    def _search_rows(self, model: LinearModel, problem: Problem, groups: Data, scorer: Scorer | None) -> Fitted:
        folds = self._folds(problem, groups)
        return self._search(model, HeldOut(problem, folds, None, model._prefers_gram(problem, len(folds) + 1), scorer))

    def _search_moments(self, model: LinearModel, problem: Problem, moments: "Moments") -> Fitted:
        return self._search(model, self._held_out_moments(problem, moments))

    def _held_out_moments(self, problem: Problem, moments: "Moments") -> HeldOut:
        parts = moments._fold_summaries()
        if len(parts) < 2:
            raise ValueError("Cross-validation needs moments with at least two folds. Build them with folds=.")
        if isinstance(self.cv, (int, np.integer, str)) and self.cv != len(parts):
            raise ValueError(f"cv={self.cv!r}, but the moments hold {len(parts)} folds. Leave cv=None to use those.")
        return HeldOut(problem, None, parts, True)

    def _search(self, model: LinearModel, held_out: HeldOut) -> Fitted:
        axes = self._axes()
        settings = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        models = [model._with(**setting) for setting in settings]
        for each in models:
            each._check_parameters()
        with progress_bar(self.verbose, "fold", len(held_out.indices)) as advance:
            fitted = self._choose(held_out, settings, self._score(models, held_out, advance))
        if not held_out.problem.family.is_quadratic:
            best = model._with(**{name: fitted["best_params_"][name] for name in axes})
            fitted |= best._review(held_out.problem, fitted["alpha_"], fitted["intercept_"], fitted["coef_"])
        return fitted

    def _score(self, models: list[LinearModel], held_out: HeldOut, advance: Advance) -> list[Scores]:
        grid = self._grid()
        if grid.is_open:
            leads = [lead for model in models if (lead := model._walk(held_out.problem)) is not None]
            if len(leads) == len(models):
                scores = OpenGrid(models, leads, held_out, self.store_predictions, self._spacing()).scores(advance)
                return [each._replace(path=lead.finished(each.path)) for lead, each in zip(leads, scores, strict=True)]
        paths = [model._search_path(held_out.problem, grid) for model in models]
        return score_paths(
            held_out,
            paths,
            lambda k, fold, train: models[k]._path_like(train, paths[k]),
            self.store_predictions,
            advance,
        )

    def _choose_on(self, path: SolutionPath, curves: list[CVCurve]) -> Fitted:
        """From one curve, or one for each target."""
        choices = np.array([(curve.index(self.rule), curve.index_min, curve.index_1se) for curve in curves]).T
        index, lowest, simplest = choices if len(curves) > 1 else choices[:, 0]
        known = np.squeeze([curve.has_se for curve in curves])
        intercept, coef = path._point(index)
        name, value = curves[0].parameter, curves[0].values[index]
        plain = value if len(curves) > 1 else value.item()
        return {
            "coef_": coef,
            "intercept_": intercept,
            f"{name}_": plain,
            "alpha_": path.alphas[index],
            "alpha_min_": path.alphas[lowest],
            "alpha_1se_": np.where(known, path.alphas[simplest], np.nan)[()],
            "best_params_": {name: plain},
            "dual_gap_": path.dual_gaps[index].max(),
            "n_iter_": int(path.n_iter[index].max()),
            "path_": path,
            "cv_curve_": curves if len(curves) > 1 else curves[0],
        }

    def _warn_if_cut_short(self, curves: list[CVCurve]) -> None:
        """Of a given grid that ends while the error is still falling."""
        for curve in [] if self._grid().is_open else curves:
            if curve.parameter == "alpha" and curve.index_min == len(curve.values) - 1 > 0:
                (before, last), (higher, lowest) = curve.values[-2:], curve.mean[-2:]
                size = max(abs(lowest), EXACT * abs(curve.mean[0]))
                if (higher - lowest) * last > NEGLIGIBLE * size * (before - last):  # on a line down to alpha = 0
                    warn(
                        f"The held-out error is lowest at the last alpha, {last:g}, and is still falling there. "
                        "Leave alphas and eps as None, so that the search can go further.",
                        ConvergenceWarning,
                    )
                    return

    def _choose(self, held_out: HeldOut, settings: list[dict[str, Any]], scores: list[Scores]) -> Fitted:
        curves = [
            score.curve(held_out, error_name(self.scoring, held_out.problem.family.error_name)) for score in scores
        ]
        if held_out.scorer is not None:
            held_out.scorer.report_undefined(np.concatenate([curve.mean for curve in curves]))
        best = int(np.nanargmin([curve.mean[curve.index_min] for curve in curves]))
        path, predictions = scores[best].path, scores[best].predictions
        fitted = self._choose_on(path, [curves[best]])
        self._warn_if_cut_short([curves[best]])
        fitted["best_params_"] = settings[best] | fitted["best_params_"]
        # Other axes come first, as l1_ratio does in scikit-learn. Paths of unequal length show only the best.
        shown = scores if len(scores) > 1 and len({len(score.path) for score in scores}) == 1 else [scores[best]]
        shape = tuple(len(values) for values in self._axes().values()) if len(shown) > 1 else ()
        fitted["alphas_"] = np.reshape([score.path.alphas for score in shown], (*shape, len(path)))
        fitted["mse_path_" if held_out.problem.family.is_quadratic else "deviance_path_"] = np.reshape(
            [score.deviances.mean(axis=1) for score in shown], (*shape, len(path), -1)
        )
        if predictions is not None:
            is_flat = held_out.problem.flat and held_out.problem.n_predictors == 1
            fitted["oof_predictions_"] = predictions[:, 0].T if is_flat else predictions.transpose(2, 0, 1)
        return fitted


def _with_offsets(score: Score, fits: Floats, observed: Observed) -> Floats:
    return score(fits if observed.offsets is None else fits + observed.offsets.T, observed)


def _score_rows(score: Score, problem: Problem, y: Floats, fits: Floats, rows: Indices) -> Floats:
    return _with_offsets(score, fits, problem.observed()._replace(y=y).take(rows))
