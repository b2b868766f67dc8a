"""Chooses k by cross-validation, scoring every k from one search."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.estimator import in_memory
from .._base.parameters import FLAG, NONE, each, estimator, parameter, parameter_group
from .._base.storage import require
from .._base.types import Data, Fitted, Floats, Indices, Matrix
from .._data.folds import CV_DOC, make_folds
from .._selection.curve import CVCurve, SelectionRule
from .._selection.scoring import Scored, Scorer, error_name, is_squared_error
from .held_out import HeldOutNeighbours
from .index import COUNT
from .nearest import ByNearest
from .targets import WEIGHTS, WEIGHTS_DOC, Averaging, FromVotes, Voting

# The mean of k targets adds 1/k of their noise to the error, so past the last of these under 0.5% is left to gain.
_LARGEST_COUNTS = 50, 200
_CLEAR_RISE = 0.01


@parameter_group
class NeighborsSearch(ByNearest, Scored, SelectionRule):
    weights: Any = parameter(
        WEIGHTS_DOC + " Of a list of those, the best is chosen.", WEIGHTS | each(WEIGHTS), default="uniform"
    )
    n_neighbors: Sequence[int] | None = parameter(
        "The values of k to try. None is 1 to 50, and on to 200 unless the error has clearly risen by then. Those "
        "above the size of a training set are left out.",
        NONE | each(COUNT),
        default=None,
        kw_only=False,
    )
    cv: Any = parameter(CV_DOC, default="loo")
    shuffle: bool = parameter("Shuffles the rows before a fold count divides them.", FLAG, default=False)
    random_state: Any = parameter("The seed of `shuffle`.", default=None)
    store_predictions: bool = parameter("Keeps the held-out predictions as `oof_predictions_`.", FLAG, default=False)

    @property
    def _count(self) -> int:
        return int(vars(self)["n_neighbors_"])

    @property
    def _weights(self) -> Any:
        return self.weights if WEIGHTS.contains(self.weights) else self.weights[vars(self)["_weights_index_"]]

    @property
    def weights_(self) -> Any:
        """The chosen `weights`."""
        self._check_fitted()
        return self._weights

    def _scorer(self, given: tuple[Data, Data], X: Matrix, fitted: Fitted) -> Scorer | None:
        raise NotImplementedError

    def _error_name(self) -> str:
        return error_name(self.scoring)

    def fit(self, X: Data, y: Data, groups: Data = None) -> Self:
        """Scores each k, then keeps all rows. Rows with one label in `groups` are held out together."""
        given, y, groups = in_memory(X, y, groups)
        X, labels = self._read_training(given)
        fitted, index = self._read_targets(y, *X.shape), self._build(X, labels)
        scorer, folds, n_training = self._scorer((given, y), X, fitted), None, X.shape[0] - 1
        if not (isinstance(self.cv, str) and self.cv == "loo" and groups is None):
            classes = fitted["_codes_"][:, 0] if fitted.get("outputs_2d_") is False else None
            settings = {"shuffle": self.shuffle, "random_state": self.random_state, "classes": classes}
            values = fitted["_targets_"] if "_targets_" in fitted else fitted["_codes_"].squeeze()
            folds = make_folds(self.cv, X, values, groups, **settings)
            n_training = min(len(folds.train(fold)) for fold in range(len(folds)))
        elif n_training and self.metric == "precomputed":
            n_training = index.available(self._queries(index, None, None))
        held_out = HeldOutNeighbours(self, index, X, labels, self._targets_in(fitted), folds, scorer)
        choices = [self.weights] if WEIGHTS.contains(self.weights) else self.weights
        results = [self._curve(held_out, weights, n_training) for weights in choices]
        best = int(np.argmin([curve.mean[curve.index_min] for curve, _ in results]))
        curve, predictions = results[best]
        if self.n_neighbors is not None and curve.values[-1] < n_training:
            _warn_if_cut_short(curve)
        if predictions is not None:
            fitted["oof_predictions_"] = (
                predictions[..., 0] if np.ndim(fitted.get("_targets_", 0)) == 1 else predictions
            )
        return self._commit(
            self._fitted(index, labels)
            | fitted
            | {
                "cv_curve_": curve,
                "n_neighbors_": int(curve.values[curve.index(self.rule)]),
                "n_neighbors_min_": int(curve.values[curve.index_min]),
                "n_neighbors_1se_": int(curve.values[curve.index_1se]) if curve.has_se else None,
                "_weights_index_": best,
            }
        )

    def _curve(self, held_out: HeldOutNeighbours, weights: Any, n_training: int) -> tuple[CVCurve, Floats | None]:
        for counts in self._counts_to_try(n_training, held_out.index.n_rows):
            curve, predictions = held_out.score(counts, weights, self.store_predictions)
            lowest = curve.mean[curve.index_min]
            if counts[-1] == n_training or curve.mean[-1] - lowest > _CLEAR_RISE * abs(lowest):
                break
        if held_out.scorer is not None:
            held_out.scorer.report_undefined(curve.mean)
        curve.error_name = self._error_name()
        return curve, predictions

    def _counts_to_try(self, n_training: int, n_rows: int) -> Iterator[list[int]]:
        for wanted in [range(1, k + 1) for k in _LARGEST_COUNTS] if self.n_neighbors is None else [self.n_neighbors]:
            counts = sorted({int(k) for k in wanted if k <= n_training})
            if not counts:
                raise ValueError(
                    f"Every value of n_neighbors is more than the {n_training} rows of the smallest training set "
                    f"(n_samples={n_rows}). Try fewer neighbours."
                )
            yield counts

    def _facts(self) -> dict[str, str]:
        curve: CVCurve = vars(self)["cv_curve_"]
        facts = super()._facts()
        n_folds = vars(self)["n_samples_fit_"] if curve.fold_weights is None else len(curve.fold_weights)
        facts["tried"] = (
            f"{len(curve.values)} values of k from {curve.values[0]} to {curve.values[-1]}, on {n_folds:,} folds"
        )
        for name, at in (("minimum", curve.index_min), ("1-SE rule", curve.index_1se)):
            facts[name] = f"k = {curve.values[at]}, {curve.error_name} {curve.mean[at]:.4g} (SE {curve.se[at]:.3g})"
        return facts

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "n_features_in_" in state:
            require(isinstance(state["cv_curve_"], CVCurve), "cv_curve_ is not a curve")
            require(COUNT.contains(state["n_neighbors_"]), "n_neighbors_ is not a count")


@estimator
class KNeighborsRegressorCV(NeighborsSearch, Averaging):
    """Nearest-neighbour regression with k chosen by held-out error.

    One search for the largest k scores them all. Each error equals that of a refit without the held-out
    rows, `standardize` included. A larger k counts as the simpler model.

    Fitted: `n_neighbors_`, `n_neighbors_min_`, `n_neighbors_1se_`, `weights_`, `cv_curve_`, `n_samples_fit_`,
    `effective_metric_` and `effective_metric_params_`.

    >>> sf.KNeighborsRegressorCV().fit(X, y).n_neighbors_
    6
    """

    def _scorer(self, given: tuple[Data, Data], X: Matrix, fitted: Fitted) -> Scorer | None:
        return None if is_squared_error(self.scoring) else Scorer(self.scoring, given, X, fitted["_targets_"], None)


@estimator
class KNeighborsClassifierCV(NeighborsSearch, Voting):
    """Nearest-neighbour classification with k chosen as by `KNeighborsRegressorCV`.

    Without `scoring` it minimizes the Brier score, the mean squared error of the shares of the votes, which unlike
    accuracy seldom ties. A count of folds is stratified.

    Fitted: `n_neighbors_`, `n_neighbors_min_`, `n_neighbors_1se_`, `weights_`, `cv_curve_`, `classes_`, `outputs_2d_`,
    `n_samples_fit_`, `effective_metric_` and `effective_metric_params_`.

    >>> model = sf.KNeighborsClassifierCV().fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    def _scorer(self, given: tuple[Data, Data], X: Matrix, fitted: Fitted) -> Scorer | None:
        return None if self.scoring is None else _VoteScorer(self.scoring, given, X, fitted)

    def _error_name(self) -> str:
        return error_name(self.scoring, "Brier score")


class _Voted(FromVotes):
    """Stands for a model before a scorer, with held-out votes that are already counted."""

    shares: Floats

    def _averages(self, X: Data) -> Floats:
        return self.shares


class _VoteScorer(Scorer):
    def __init__(self, scoring: Any, given: tuple[Data, Data], X: Matrix, fitted: Fitted) -> None:
        self._model = _Voted()._commit(fitted)
        labels = [
            classes[codes] for classes, codes in zip(self._model._output_classes(), fitted["_codes_"].T, strict=True)
        ]
        super().__init__(
            _Voted.score if scoring == "accuracy" else scoring, given, X, self._model._joined(labels), None
        )

    def pooled_errors(self, predictions: Floats, rows: Indices) -> Floats:
        def models() -> Iterator[Any]:
            for self._model.shares in predictions.swapaxes(0, 1):
                yield self._model

        return self.errors(models(), rows)


def _warn_if_cut_short(curve: CVCurve) -> None:
    if curve.index_min == len(curve.values) - 1 > 0:
        (before, last), (higher, lowest) = curve.values[-2:], curve.mean[-2:]
        if (higher - lowest) * before > _CLEAR_RISE * abs(lowest) * (last - before):  # on a line in 1/k down to 0
            warn(
                f"The held-out error is lowest at the largest k, {last}, and is still falling there. Leave "
                "n_neighbors as None, so that the search can go further.",
                ConvergenceWarning,
            )
