"""The weighted means and covariances of some rows: all that a linear fit needs to know of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import MAX_MAGNITUDE, check_finite
from .._base.labels import describe_column
from .._base.types import Floats, Indices, Matrix
from .._core.data import first_pass
from .._core.data.coarse import CoarseMatrix
from .._core.data.gram import blend, covariances, row_products
from .._core.data.matrix import DenseMatrix, SparseMatrix
from .._core.data.matrix import Matrix as Compiled
from .._core.runtime.team import Team

# Sums are taken again about the mean when it lies further than this many variances from their origin.
_FAR_DENSE = 256.0
_FAR_SPARSE = 16.0  # such a column is over 94% nonzero, so shifting it costs little memory
# Rows of sparse X that are this full and this long are multiplied faster as dense blocks of that many cells.
_DENSE_SHARE, _SHORT_ROW, _DENSE_CELLS = 0.27, 30, 2**20
_FINE, _NOT_FINITE, _FAR, _TOO_SMALL = first_pass.VERDICTS


class Summary(NamedTuple):
    """Vectors run over the columns of X and then the targets. Covariances are divided by `weight`."""

    weight: float
    n_rows: int  # of positive weight
    origin: Floats  # a mean is origin + offset, which keeps the digits of 1.7e9 plus noise
    offset: Floats
    variances: Floats  # exactly 0 for a constant column
    xy: Floats  # (targets, columns), or the first target's alone: see `summarize`
    xx: Floats | None  # (columns, columns), with contiguous rows
    underflows: int = -1  # a column whose variance is too small to represent

    @property
    def means(self) -> Floats:
        return self.origin + self.offset

    def is_far(self, n_columns: int) -> bool:
        """Whether some column of sparse X has its mean so far from its origin that it should be shifted."""
        variances = self.variances[:n_columns]
        return bool((self.offset[:n_columns] ** 2 > _FAR_SPARSE * variances).any())

    def mean_from(self, other: "Summary") -> Floats:
        """These means less the other's, without cancellation."""
        return (self.origin - other.origin) + (self.offset - other.offset)

    def target(self, k: int) -> "Summary":
        p = self.xy.shape[1]
        kept = np.arange(p + 1)
        kept[p] += k
        vectors = self.origin[kept], self.offset[kept], self.variances[kept]
        return Summary(self.weight, self.n_rows, *vectors, self.xy[k : k + 1], self.xx, self.underflows)

    def widened(self, places: Indices, n_columns: int) -> "Summary":
        """With its columns at those `places` among so many, and zeros in the others."""
        assert self.xx is not None
        n_targets = len(self.xy)
        kept = np.append(places, n_columns + np.arange(n_targets))
        vectors, xy = np.zeros((3, n_columns + n_targets)), np.zeros((n_targets, n_columns))
        xx = np.zeros((n_columns, n_columns))
        vectors[:, kept], xy[:, places] = (self.origin, self.offset, self.variances), self.xy
        xx[np.ix_(places, places)] = self.xx
        underflows = int(kept[self.underflows]) if self.underflows >= 0 else -1
        return Summary(self.weight, self.n_rows, vectors[0], vectors[1], vectors[2], xy, xx, underflows)

    def beside(self, other: "Summary") -> "Summary":
        """With the other's columns after its own, for the same rows and targets."""
        p = self.xy.shape[1]
        origin, offset, variances = (
            np.append(ours[:p], theirs) for ours, theirs in zip(self[2:5], other[2:5], strict=True)
        )
        underflows = self.underflows if 0 <= self.underflows < p else other.underflows + p * (other.underflows >= 0)
        return Summary(
            self.weight, self.n_rows, origin, offset, variances, np.hstack([self.xy, other.xy]), None, underflows
        )

    def merged(self, other: "Summary", sign: int = 1) -> "Summary":
        """The summary of both sets of rows, by Chan's formula; with sign -1, of these without the other's."""
        p, weight = self.xy.shape[1], self.weight + sign * other.weight
        a, b = self.weight / weight, sign * other.weight / weight
        if a < b:  # keep the origin that is nearer the mean
            return other.merged(self)
        step = other.mean_from(self)
        spread = a * b * step
        offset, variances = self.offset + b * step, a * self.variances + b * other.variances + spread * step
        first_pass.judge(self.origin, offset, variances, np.inf)
        return Summary(
            weight,
            self.n_rows + sign * other.n_rows,
            self.origin,
            offset,
            variances,
            blend(a, self.xy, b, other.xy, spread[p:], step),
            None if self.xx is None or other.xx is None else blend(a, self.xx, b, other.xx, spread, step),
            max(self.underflows, other.underflows),
        )


def view(X: Matrix) -> Compiled:
    return DenseMatrix(X) if type(X) is np.ndarray else SparseMatrix(X) if is_sparse(X) else X.compiled()


def shifted(X: Matrix, origin: Floats) -> Matrix:
    """Sparse X less the origins of its columns, few of which are nonzero."""
    columns = np.flatnonzero(origin[: X.shape[1]])
    if len(columns) == 0:
        return X
    n_rows = X.shape[0]
    parts = np.tile(origin[columns], n_rows), np.tile(columns, n_rows), len(columns) * np.arange(n_rows + 1)
    import scipy.sparse

    return X - scipy.sparse.csr_array(parts, shape=X.shape).asformat(X.format)


def summarize(
    X: Matrix,
    Y: Floats,
    weights: Floats | None,
    labels: Sequence[Any] | None,
    team: Team,
    *,
    gram: bool,
    rows: Indices | None = None,
    whole_xy: bool = True,
    coarse: CoarseMatrix | None = None,
) -> Summary:
    """One pass over `rows` (None for all; others only with `gram`), which must have some weight.

    With neither `gram` nor `whole_xy`, `xy` is the first target's alone. It raises if X is not finite. Without `gram`,
    any `coarse` copy is made on the way.
    """
    dense, whole = type(X) is np.ndarray, X
    rows = None if rows is None else rows.astype(np.intp, copy=False)
    if rows is not None and not dense:
        X, Y, weights, rows = X[rows], Y[rows], None if weights is None else weights[rows], None
    n_rows = len(Y if rows is None else rows)
    weight = float(n_rows)
    if weights is not None:
        used = weights if rows is None else weights[rows]
        weight, n_rows = float(used.sum()), int(np.count_nonzero(used))
    matrix, xx = view(X), None
    origin = first_pass.guess_origin(matrix, rows, Y, weights)
    for last_try in (False, True):
        if gram and isinstance(matrix, DenseMatrix):
            offset, variances, xx, xy = covariances(matrix, rows, Y, weights, weight, origin, team)
        else:
            offset, variances, xy = first_pass.column_sums(matrix, Y[:, 0], weights, weight, origin, team, coarse)
            if Y.shape[1] > 1:
                shares = np.full(len(Y), 1 / weight) if weights is None else weights / weight
                y_offset, y_variances, pulls = _target_sums(Y, shares, origin[-Y.shape[1] :])
                offset, variances = np.append(offset[:-1], y_offset), np.append(variances[:-1], y_variances)
                xy = matrix.correlate(pulls, origin, team) if gram or whole_xy else xy
        far = np.inf if last_try else _FAR_DENSE if dense else _FAR_SPARSE
        verdict, column = first_pass.judge(origin, offset, variances, far)
        if verdict == _NOT_FINITE:
            check_finite(whole, "X", labels)
            raise ValueError(
                f"X or y spans more than {MAX_MAGNITUDE:g} in {describe_column(column, None)}. Rescale it."
            )
        if verdict != _FAR:
            break
        origin = origin + offset * (offset**2 > far * variances)
        matrix = matrix if dense else view(shifted(X, origin))
    if gram and not dense:
        xx = _sparse_gram(shifted(X, origin).tocsr(), weights, offset[: X.shape[1]], team)
    return Summary(weight, n_rows, origin, offset, variances, xy, xx, column if verdict == _TOO_SMALL else -1)


def _sparse_gram(X: Matrix, weights: Floats | None, means: Floats, team: Team) -> Floats:
    from .._core.data.sparse_rows import sparse_covariances

    (n_rows, p), weights = X.shape, None if weights is None else weights / weights.max()
    weight = float(n_rows if weights is None else weights.sum())
    if X.nnz < n_rows * max(_DENSE_SHARE * p, _SHORT_ROW):
        return sparse_covariances(SparseMatrix(X), weights, weight, means, team)
    gram, step = np.zeros((p, p)), max(p, _DENSE_CELLS // p)
    for start in range(0, n_rows, step):
        block = np.subtract(X[start : start + step].toarray(), means)
        shares = np.full(len(block), 1 / weight) if weights is None else weights[start : start + step] / weight
        gram += row_products(DenseMatrix(block.T), np.zeros(len(block)), shares, team)
    return gram


def _target_sums(Y: Floats, shares: Floats, origin: Floats) -> tuple[Floats, Floats, Floats]:
    """Their means less the origin, their variances, and each as a centred and weighted row."""
    centred = np.subtract(Y.T, origin[:, None], order="C")
    offset = np.einsum("ti,i->t", centred, shares)
    centred -= offset[:, None]
    variances = np.einsum("ti,ti,i->t", centred, centred, shares)
    centred *= shares
    return offset, variances, centred
