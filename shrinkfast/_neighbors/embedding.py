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
            return self._sparse_images(X.tocsr(), are_queries)
        images = np.zeros((n, p + 2))
        peaks = np.maximum(X.max(axis=1), -X.min(axis=1)).astype(float)[:, None]
        np.divide(X, np.where(peaks > 0, peaks, 1), out=images[:, :p])  # so that no square underflows
        images[:, p + are_queries] = peaks[:, 0] == 0
        images /= np.sqrt(np.einsum("ij,ij->i", images, images))[:, None]
        return images

    def _sparse_images(self, X: Matrix, are_queries: bool) -> Matrix:
        import scipy.sparse

        peaks = abs(X).max(axis=1).toarray().ravel() if X.shape[0] else np.zeros(0)
        axes = scipy.sparse.csr_matrix(np.outer(peaks == 0, [not are_queries, are_queries]))
        images = scipy.sparse.hstack([X, axes], "csr", float)
        rows = np.repeat(np.arange(X.shape[0]), np.diff(images.indptr))
        images.data /= np.where(peaks > 0, peaks, 1)[rows]
        images.data /= np.sqrt(np.bincount(rows, images.data**2))[rows]
        return images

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
