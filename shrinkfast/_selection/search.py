"""Cross-validation over any model that has a path."""

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._base.estimator import fitted_columns
from .._base.inputs import is_dask
from .._base.parameters import FLAG, parameter, parameter_group
from .._base.progress import progress_bar
from .._base.types import Data, Fitted, Floats
from .._linear.model import Advance, Grid, LinearModel, LinearPredictor
from .._linear.problem import Problem
from .._linear.solution_path import SolutionPath
from .curve import CVCurve, SelectionRule
from .folds import CV_DOC, DEFAULT_FOLDS, make_folds
from .held_out import HeldOut
from .scoring import error_name, read_scoring

if TYPE_CHECKING:
    from .._linear.moments import Moments


class Scores(NamedTuple):
    """Of one setting of the other parameters."""

    path: SolutionPath  # on all rows
    squared_errors: Floats  # (points, targets, folds)
    errors: Floats  # (points, folds), by `scoring`
    predictions: Floats | None  # (rows, points, targets)


@parameter_group
class PathSearch(SelectionRule, LinearPredictor):
    """A subclass names the model to tune and its grid, and may extend `_choose`."""

    cv: Any = parameter(CV_DOC, default=None)
    shuffle: bool = parameter("Shuffle the rows, or the groups, before cutting a count of folds.", FLAG, default=False)
    random_state: Any = parameter("The seed or generator for `shuffle`.", default=None)
    store_predictions: bool = parameter("Keep the out-of-fold predictions in `oof_predictions_`.", FLAG, default=False)

    def _model(self) -> LinearModel:
        raise NotImplementedError

    def _grid(self) -> tuple[Grid, float]:
        """The alphas and eps of the model's path."""
        raise NotImplementedError

    def _axes(self) -> dict[str, list[Any]]:
        """Other parameters of the model to tune, with their values."""
        return {}

    def _scoring(self) -> Any:
        return None

    @property
    def _many_targets(self) -> bool:
        return False

    def fit(self, X: Data, y: Data, sample_weight: Data = None, groups: Data = None) -> Self:
        """Cross-validates, and keeps the chosen fit on all rows. Rows of one of `groups` share a fold."""
        model = self._checked_model()
        if is_dask(X):
            return self.fit_moments(self._dask_moments(X, y, sample_weight, groups))
        problem = model._read(X, y, sample_weight, self._many_targets)
        return self._commit(
            self._search_rows(model, problem, groups) | fitted_columns(problem.n_columns, problem.labels)
        )

    def fit_moments(self, moments: "Moments") -> Self:
        """Cross-validates over the folds that `moments` was built with."""
        model = self._checked_model()
        problem = model._read_moments(moments, self._many_targets)
        return self._commit(
            self._search_moments(model, problem, moments) | fitted_columns(problem.n_columns, problem.labels)
        )

    def _checked_model(self) -> LinearModel:
        self._check_parameters()
        model = self._model()
        model._check_parameters()
        return model

    def _dask_moments(self, X: Data, y: Data, sample_weight: Data, groups: Data) -> "Moments":
        from .._linear.moments import Moments

        if groups is not None or self.shuffle or hasattr(self.cv, "split") or isinstance(self.cv, (list, tuple)):
            raise ValueError(
                "With Dask input, cv must be a fold count or an array of fold labels; groups, shuffle and splitters "
                "need the rows. Compute a label for each row, such as its group modulo the fold count, and pass those."
            )
        if self.store_predictions or read_scoring(self._scoring()):
            raise ValueError(
                "store_predictions and scoring need the rows, which a Dask fit does not keep. Leave them out, or fit "
                "on the data in memory."
            )
        folds = DEFAULT_FOLDS if self.cv is None else self.cv
        return Moments.from_dask(X, y, sample_weight, folds, verbose=self.verbose)

    def _search_rows(self, model: LinearModel, problem: Problem, groups: Data) -> Fitted:
        X, Y = problem.rows("Cross-validation")
        folds = make_folds(
            self.cv,
            X,
            Y[:, 0] if problem.flat else Y,
            groups,
            shuffle=self.shuffle,
            random_state=self.random_state,
        )
        return self._search(model, HeldOut(problem, folds, None, model._prefers_gram(problem, len(folds) + 1)))

    def _search_moments(self, model: LinearModel, problem: Problem, moments: "Moments") -> Fitted:
        parts = moments._fold_summaries()
        if len(parts) < 2:
            raise ValueError("Cross-validation needs moments with at least two folds. Build them with folds=.")
        if isinstance(self.cv, (int, np.integer)) and self.cv != len(parts):
            raise ValueError(f"cv={self.cv}, but the moments hold {len(parts)} folds. Leave cv=None to use those.")
        return self._search(model, HeldOut(problem, None, parts, True))

    def _search(self, model: LinearModel, held_out: HeldOut) -> Fitted:
        axes = self._axes()
        settings = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
        models = [model._with(**setting) for setting in settings]
        for each in models:
            each._check_parameters()
        with progress_bar(self.verbose, "fold", len(held_out.indices)) as advance:
            return self._choose(held_out, settings, self._score(models, held_out, advance))

    def _score(self, models: list[LinearModel], held_out: HeldOut, advance: Advance) -> list[Scores]:
        paths = [model._path(held_out.problem, *self._grid()) for model in models]
        return self._score_paths(held_out, paths, lambda k, fold, train: models[k]._path_like(train, paths[k]), advance)

    def _score_paths(
        self,
        held_out: HeldOut,
        paths: list[SolutionPath],
        fold_path: Callable[[int, int, Problem], SolutionPath],
        advance: Advance,
    ) -> list[Scores]:
        """Scores `fold_path(k, fold, training problem)`, the counterpart of paths[k], on each fold."""
        error = read_scoring(self._scoring())
        if error or self.store_predictions:
            held_out.problem.rows("store_predictions=True" if self.store_predictions else "scoring")

        def score(fold: int, train: Problem, path: SolutionPath) -> tuple[Floats, Floats, Any]:
            squared = held_out.squared_errors(fold, train, path)
            errors = squared.mean(axis=1) if error is None else held_out.errors(fold, path, error)
            return squared, errors, held_out.predictions(fold, path, train.team) if self.store_predictions else None

        def score_fold(fold: int, train: Problem) -> list[tuple[Floats, Floats, Any]]:
            results = [score(fold, train, fold_path(k, fold, train)) for k in range(len(paths))]
            if advance is not None:
                advance(1)
            return results

        scores = []
        for path, *by_fold in zip(paths, *held_out.map(score_fold, len(paths)), strict=True):
            squared, errors, predictions = zip(*by_fold, strict=True)
            assembled = held_out.assemble(predictions) if self.store_predictions else None
            scores.append(Scores(path, np.stack(squared, axis=-1), np.stack(errors, axis=-1), assembled))
        return scores

    def _curve(self, path: SolutionPath, errors: Floats, weights: Floats) -> CVCurve:
        counts = getattr(path, "n_components", None)
        name, values = ("alpha", path.alphas) if counts is None else ("n_components", counts)
        return CVCurve(
            name,
            values,
            errors,
            weights,
            larger_is_simpler=counts is None,
            error_name=error_name(self._scoring()),
        )

    def _choose(self, held_out: HeldOut, settings: list[dict[str, Any]], scores: list[Scores]) -> Fitted:
        curves = [self._curve(score.path, score.errors, held_out.weights) for score in scores]
        best = int(np.argmin([curve.mean[curve.index_min] for curve in curves]))
        path, _, _, predictions = scores[best]
        fitted = choose_on_curve(path, curves[best], self.rule)
        fitted["best_params_"] = settings[best] | fitted["best_params_"]
        # Other axes come first, as l1_ratio does in scikit-learn. Paths of unequal length show only the best.
        shown = scores if len(scores) > 1 and len({len(score.path) for score in scores}) == 1 else [scores[best]]
        shape = tuple(len(values) for values in self._axes().values()) if len(shown) > 1 else ()
        fitted["alphas_"] = np.reshape([score.path.alphas for score in shown], (*shape, len(path)))
        fitted["mse_path_"] = np.reshape(
            [score.squared_errors.mean(axis=1) for score in shown], (*shape, len(path), -1)
        )
        if predictions is not None:
            fitted["oof_predictions_"] = predictions[:, :, 0] if held_out.problem.flat else predictions
        return fitted


def choose_on_curve(path: SolutionPath, curve: CVCurve, rule: str) -> Fitted:
    index = curve.index(rule)
    intercept, coef = path._point(index)
    return {
        "coef_": coef,
        "intercept_": intercept,
        "alpha_": float(path.alphas[index]),
        "alpha_min_": float(path.alphas[curve.index_min]),
        "alpha_1se_": float(path.alphas[curve.index_1se]),
        f"{curve.parameter}_": curve.values[index].item(),
        "best_params_": {curve.parameter: curve.values[index].item()},
        "dual_gap_": float(path.dual_gaps[index]),
        "n_iter_": int(path.n_iter[index]),
        "path_": path,
        "cv_curve_": curve,
    }
