"""Regression and classification by the k nearest training rows."""

from typing import Self

import numpy as np

from .._base.parameters import NONE, estimator, one_of, parameter, parameter_group
from .._base.types import Data, Floats
from .averaging import average_nearest, predict_each_count
from .index import COUNT
from .lookups import NearestLookup
from .targets import Averaging, Supervised, Voting


@parameter_group
class ByNearest(Supervised, NearestLookup):
    ties: str = parameter(
        "'first' gives a tie for the last place to the lowest row; 'average' shares it among all tied rows.",
        one_of("first", "average"),
        default="first",
    )

    def _averages(self, X: Data) -> Floats:
        index, queries, k = self._read_counted(X, None)
        targets, weights = self._targets_in(vars(self)), self._weights
        with queries:
            if self.ties == "first" and not callable(weights):
                return average_nearest(index, queries, targets, k, weights == "distance")
            averages = np.empty((len(queries), targets.shape[1]))
            for rows, chunk in queries.in_chunks(k * targets.shape[1]):
                averages[rows] = predict_each_count(index, chunk, targets, [k], weights, self.ties)[:, 0]
        return averages

    def _facts(self) -> dict[str, str]:
        weights = getattr(self._weights, "__name__", self._weights or "uniform")
        return super()._facts() | {
            "neighbours": f"{self._count}, with {weights} weights",
            "ties": "go to the lowest row" if self.ties == "first" else "share the last place",
        }


@estimator
class KNeighborsRegressor(ByNearest, Averaging):
    """Predicts the mean target of the k nearest training rows.

    Neighbours are exact and ordered by (distance, row), so every algorithm, leaf size and thread count gives
    the same answer. The model keeps its own copy of the data.

    Fitted: `n_samples_fit_`, `effective_metric_` and `effective_metric_params_`.

    >>> sf.KNeighborsRegressor(5).fit(X, y).predict(X[:3]).round(1)
    array([ 0.3, -2.4, -0.1])
    """

    n_neighbors: int = parameter("The number of neighbours, k.", COUNT | NONE, default=5, kw_only=False)

    def fit(self, X: Data, y: Data) -> Self:
        """Stores X and y, which may have a column for each of several targets."""
        return self._fit(X, y)


@estimator
class KNeighborsClassifier(ByNearest, Voting):
    """Predicts the most common class among the k nearest training rows.

    Fitted: `classes_`, `outputs_2d_`, `n_samples_fit_`, `effective_metric_` and `effective_metric_params_`.

    >>> model = sf.KNeighborsClassifier(5).fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    n_neighbors: int = parameter("The number of neighbours, k.", COUNT | NONE, default=5, kw_only=False)

    def fit(self, X: Data, y: Data) -> Self:
        """Stores X and the labels, which may have a column for each of several outputs."""
        return self._fit(X, y)
