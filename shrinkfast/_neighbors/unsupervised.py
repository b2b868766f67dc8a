"""Neighbours without targets."""

from typing import Any, Self

import numpy as np

from .._base.estimator import in_memory
from .._base.parameters import NONE, estimator, parameter, parameter_group
from .._base.types import Array, Data
from .index import COUNT
from .lookups import GRAPH_MODE, NearestLookup, RadiusLookup


@parameter_group
class Unsupervised(NearestLookup):
    n_neighbors: int = parameter("The number of neighbours, k.", COUNT | NONE, default=5)

    def fit(self, X: Data, y: Data = None) -> Self:
        """Stores X. y is not used."""
        X, labels = self._read_training(*in_memory(X))
        return self._commit(self._fitted(self._build(X, labels), labels))


@estimator
class NearestNeighbors(Unsupervised, RadiusLookup):
    """Finds the k nearest training rows, or those within a radius: exactly, and ordered by (distance, row).

    Fitted: `n_samples_fit_`, `effective_metric_` and `effective_metric_params_`.

    >>> distances, rows = sf.NearestNeighbors(n_neighbors=3, metric="cosine").fit(X).kneighbors(X[:1])
    >>> rows.tolist()
    [[0, 16, 88]]
    """


@estimator
class KNeighborsTransformer(Unsupervised):
    """Turns rows into a sparse graph of their nearest training rows, for any model with metric='precomputed'.

    Fitted: `n_samples_fit_`, `effective_metric_` and `effective_metric_params_`.

    >>> sf.KNeighborsTransformer(n_neighbors=3).fit_transform(X).shape
    (100, 100)
    """

    mode: str = parameter(
        "'distance' stores distances, and one neighbour more, since a training row finds itself; 'connectivity' stores "
        "ones.",
        GRAPH_MODE,
        default="distance",
    )

    def transform(self, X: Data) -> Any:
        """An (m, n) CSR matrix, each of whose rows is ordered by distance."""
        self._check_fitted()
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    def fit_transform(self, X: Data, y: Data = None) -> Any:
        """The graph of the training rows."""
        return self.fit(X).transform(X)

    def get_feature_names_out(self, input_features: Data = None) -> Array:
        """A name for each training row."""
        return np.array([f"kneighborstransformer{row}" for row in range(self._index.n_rows)], object)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags
