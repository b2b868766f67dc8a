"""Metrics that rise with the Euclidean distance between the rows' images under some map."""

import math
from typing import Any, ClassVar

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import check_finite
from .._base.labels import describe_column
from .._base.storage import Stored, require_array
from .._base.types import Floats, Matrix
from .._core.neighbors.kdtree import AS_ARC, AS_HALF_SQUARE, AS_PLAIN
from .._core.neighbors.metric import make_units


class Embedding(Stored):
    shape: ClassVar[int] = AS_PLAIN  # how the metric follows from the distance between images
    added_columns: ClassVar[int] = 0

    def images(self, X: Matrix, labels: list[Any] | None, are_queries: bool) -> Matrix:
        check_finite(X, "X", labels)
        return self._images(X, labels, are_queries)

    def _images(self, X: Matrix, labels: list[Any] | None, are_queries: bool) -> Matrix:
        raise NotImplementedError

    def as_queries(self, images: Matrix) -> Matrix:
        """Those of the training rows."""
        return images

    def own_distances(self, queries: Matrix) -> Floats:
        """From each to the training row that it is."""
        return np.zeros(queries.shape[0])


class Directions(Embedding):
    """For cosine distance, which is half the squared distance between unit rows, and 1 from a zero row to any other.

    So a zero row is a unit along an added axis: one for the training rows, and another for queries.
    """

    shape, added_columns = AS_HALF_SQUARE, 2

    def _images(self, X: Matrix, labels: list[Any] | None, are_queries: bool) -> Matrix:
        n, p = X.shape
        if is_sparse(X):
            return self._sparse_images(X, are_queries)
        images = np.zeros((n, p + 2))
        images[:, :p], images[:, p + are_queries] = X, ~X.any(axis=1)
        make_units(images.ravel(), np.arange(n + 1, dtype=np.intp) * (p + 2))
        return images

    def _sparse_images(self, X: Matrix, are_queries: bool) -> Matrix:
        """X is CSR in float64, and is used up."""
        X.eliminate_zeros()
        is_empty = np.diff(X.indptr) == 0
        gaps, starts = X.indptr[:-1][is_empty], X.indptr + np.append(0, is_empty.cumsum())
        values, columns = np.insert(X.data, gaps, 1), np.insert(X.indices, gaps, X.shape[1] + are_queries)
        make_units(values, starts.astype(np.intp))
        return type(X)((values, columns, starts), (X.shape[0], X.shape[1] + 2))

    def as_queries(self, images: Matrix) -> Matrix:
        p = images.shape[1] - 2
        return images[:, np.r_[:p, p + 1, p]]

    def own_distances(self, queries: Matrix) -> Floats:
        return np.asarray(queries[:, -1:].sum(axis=1)).ravel()


class Globe(Embedding):
    """For the haversine distance: latitude and longitude become a point on the unit sphere."""

    shape, added_columns = AS_ARC, 1

    def _images(self, X: Matrix, labels: list[Any] | None, are_queries: bool) -> Floats:
        if X.shape[1] != 2:
            raise ValueError(f"metric='haversine' needs two columns, latitude and longitude, but X has {X.shape[1]}.")
        if len(beyond := np.argwhere(np.abs(X) > np.array([math.pi / 2, 2 * math.pi], np.float32))):
            row, column = beyond[0]
            raise ValueError(
                f"metric='haversine' takes latitude and then longitude, in radians, but X has {X[row, column]:g} at "
                f"row {row}, {describe_column(column, labels)}. For degrees, pass numpy.radians(X)."
            )
        latitudes, longitudes = np.array(X.T, float, order="C")
        radii = np.cos(latitudes)
        return np.column_stack([radii * np.cos(longitudes), radii * np.sin(longitudes), np.sin(latitudes)])


class Whitening(Embedding):
    """For the Mahalanobis distance, whose matrix is basis' basis. Its origin is a training row."""

    def __init__(self, basis: Floats, origin: Floats) -> None:
        self.basis, self.origin = basis, origin

    def _images(self, X: Matrix, labels: list[Any] | None, are_queries: bool) -> Floats:
        # Unlike BLAS, this gives a row the same image wherever it stands.
        return np.asarray(np.einsum("ij,kj->ik", np.subtract(X, self.origin, order="C"), self.basis))

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require_array(self.basis, "the Mahalanobis basis", 2 * self.origin.shape)
