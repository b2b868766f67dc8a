"""`scoring=`, with scikit-learn's meaning: higher is better, so the curve holds its negative."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._base.errors import UndefinedMetricWarning, warn
from .._base.frames import frame_rows
from .._base.parameters import CALLABLE, NONE, Allowed, parameter, parameter_group
from .._base.regressor import Regressor, r2_score
from .._base.types import Array, Data, Floats, Indices, Matrix

ROW_MEANS = "accuracy", "neg_brier_score", "neg_log_loss"  # these are defined on any fold, however small


@parameter_group
class Scored:
    """The measure that a search minimizes."""

    scoring: Any = parameter(
        "How folds are scored. None is the mean squared error or deviance. Otherwise 'neg_mean_absolute_error', 'r2', "
        "'concordance', for classes 'accuracy', 'roc_auc', 'neg_log_loss' or 'neg_brier_score', any other of "
        "scikit-learn's scorer names, or a function (model, X, y) whose higher values are better.",
        NONE | CALLABLE | Allowed("the name of a scorer", lambda v: isinstance(v, str)),
        default=None,
    )


class Predicted(Regressor):
    """Stands for a model before a scorer, with held-out predictions that are already made."""

    def __init__(self, predictions: Floats) -> None:
        self.predictions = predictions

    def predict(self, X: Data) -> Floats:
        return self.predictions


class Scorer:
    """A measure other than the deviance, on the rows of one fit. `given` is X and y as they came."""

    make_model: Callable[[], Any]  # that stands for a fold's fit, if the search has a linear one
    n_predictors = 1  # of each row
    row_mean: Callable[..., Floats] | None = None  # of fits and their `Observed`, if it is a mean over the rows

    def __init__(
        self,
        scoring: Any,
        given: tuple[Data, Data],
        X: Matrix,
        y: Array,
        weights: Floats | None,
        own_score: Callable[[Floats, Indices], Floats] | None = None,
    ) -> None:
        """`own_score` computes it from some rows' fits (points, predictors, rows), where no model need be asked."""
        self._scoring, self._given, self._X, self._y, self._weights = scoring, given, X, y, weights
        self.own_score, self.is_log_loss = own_score, own_score is not None and scoring == "neg_log_loss"
        self._function: Callable[..., float] = (
            _OWN[scoring] if isinstance(scoring, str) and scoring in _OWN else scoring
        )
        if isinstance(self._function, str) and own_score is None:
            from sklearn.metrics import get_scorer

            self._function = get_scorer(scoring)
        self._takes_weights = weights is not None and not _declines_weights(scoring)
        self._failure: Exception | None = None

    def needs_pooling(self, tests: Iterable[Indices]) -> bool:
        """Whether these folds must be scored together: R^2 and its like say nothing of one row, or of one value."""
        if not isinstance(self._scoring, str) or self._scoring.startswith("neg_mean_") or self._scoring in ROW_MEANS:
            return False
        used = filter(len, map(self._weighed, tests))
        if self.own_score is not None:
            return any(np.isnan(self.own_score(np.zeros((1, self.n_predictors, len(rows))), rows)[0]) for rows in used)
        return any((y == y[0]).all() for y in (self._y[rows] for rows in used))

    def errors(self, models: Iterable[Regressor], rows: Indices) -> Floats:
        """Each model's negative score on some rows; NaN where the scorer has none."""
        data = [frame_rows(given, rows) for given in self._given] if callable(self._scoring) else [None, None]
        X, y = (plain[rows] if frame is None else frame for frame, plain in zip(data, (self._X, self._y), strict=True))
        return np.array([self._error(model, X, y, rows) for model in models])

    def pooled_errors(self, predictions: Floats, rows: Indices) -> Floats:
        """From predictions (rows, points), or (rows, points, targets)."""
        shape = len(rows), *self._y.shape[1:]
        return self.errors((Predicted(each.reshape(shape)) for each in predictions.swapaxes(0, 1)), rows)

    def of_target(self, target: int) -> "Scorer":
        return Scorer(self._scoring, (self._given[0], None), self._X, self._y[:, target], self._weights)

    def report_undefined(self, mean: Floats) -> None:
        cause = "it returned NaN" if self._failure is None else f"it raised {self._failure!r}"
        if np.isnan(mean).all():
            raise ValueError(f"scoring has no value at any point of the grid: {cause}.") from self._failure
        if np.isnan(mean).any():
            count = np.count_nonzero(np.isnan(mean))
            warn(f"scoring has no value at {count} points, which are passed over: {cause}.", UndefinedMetricWarning)

    def _weighed(self, rows: Indices) -> Indices:
        return rows if self._weights is None else rows[self._weights[rows] > 0]

    def _error(self, model: Regressor, X: Data, y: Data, rows: Indices) -> float:
        try:
            if self._takes_weights and self._weights is not None:
                try:
                    return -float(self._function(model, X, y, sample_weight=self._weights[rows]))
                except TypeError as error:
                    if "sample_weight" not in str(error):
                        raise
                    self._takes_weights = False
                    warn("scoring takes no sample_weight, so it counts all held-out rows alike.", UserWarning)
            return -float(self._function(model, X, y))
        except ValueError as error:  # such as the logarithm of a negative prediction
            self._failure = error
            return np.nan


def _declines_weights(scoring: Any) -> bool:
    """Whether one of scikit-learn's scorers has been told to, by `set_score_request`."""
    routing = scoring.get_metadata_routing() if hasattr(scoring, "get_metadata_routing") else None
    return getattr(getattr(routing, "score", None), "requests", {}).get("sample_weight") is False


def _negative_absolute_error(model: Regressor, X: Data, y: Floats, sample_weight: Floats | None = None) -> float:
    return -float(np.average(np.abs(y - model.predict(X)), axis=0, weights=sample_weight).mean())


def _r2(model: Regressor, X: Data, y: Floats, sample_weight: Floats | None = None) -> float:
    if (len(y) if sample_weight is None else np.count_nonzero(sample_weight)) < 2:
        raise ValueError("R^2 is not defined for one row.")
    return r2_score(y.reshape(len(y), -1), model.predict(X).reshape(len(y), -1), sample_weight)


_OWN = {"neg_mean_absolute_error": _negative_absolute_error, "r2": _r2}


def is_squared_error(scoring: Any) -> bool:
    """Then there is no `Scorer`: that error has faster routes."""
    return scoring is None or (isinstance(scoring, str) and scoring == "neg_mean_squared_error")


def error_name(scoring: Any, default: str = "mean squared error") -> str:
    if scoring is None:
        return default
    name = scoring if isinstance(scoring, str) else "score"
    return (name.removeprefix("neg_") if name.startswith("neg_") else f"negative {name}").replace("_", " ")
