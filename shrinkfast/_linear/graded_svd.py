"""A singular value decomposition that does not depend on the units of the columns."""

import numpy as np

from .._base.threads import interruptibly
from .._base.types import Floats

_TRUSTED_SPREAD = 100.0  # singular vectors lose the square of this many rounding errors
_TIER = 1e3  # columns within this factor in length are judged for dependence together


def graded_svd(matrix: Floats, lengths: Floats, noise: float) -> tuple[Floats, Floats, Floats]:
    """The thin SVD of a matrix of full row rank, accurate even where its columns differ hugely in length.

    An ordinary SVD gets only the largest singular values right. Those are kept, and what is left of the rows
    once their directions are projected out is decomposed again. Column j is known to within `noise * lengths[j]`.
    """
    (left, right), values, done = _echelon(matrix, lengths, noise), np.empty(len(matrix)), 0
    while done < len(matrix):
        rotation, found = left_svd(right[done:])
        left[:, done:], right[done:] = left[:, done:] @ rotation, rotation.T @ right[done:]
        stop = done + int(np.count_nonzero(found * _TRUSTED_SPREAD >= found[0]))
        values[done:stop] = found[: stop - done]
        right[done:stop] /= values[done:stop, None]
        for _round in range(3):  # each gains the digits that the last lost to cancellation
            right[stop:] -= right[stop:] @ right[:stop].T @ right[:stop]
        done = stop
    return left, values, right


def _echelon(matrix: Floats, lengths: Floats, noise: float) -> tuple[Floats, Floats]:
    """A rotation, and the rotated rows, in which long columns are exactly zero beyond their own rank.

    Where long columns depend on each other, their rounding error could otherwise outweigh the short columns.
    """
    left, rows, done = np.eye(len(matrix)), matrix.copy(), 0
    tiers = np.floor(np.log(lengths.max() / lengths) / np.log(_TIER))
    for tier in np.unique(tiers)[:-1]:
        if done == len(matrix):
            break
        members = tiers == tier
        rotation, values = left_svd(rows[done:, members] / lengths[members])
        left[:, done:], rows[done:] = left[:, done:] @ rotation, rotation.T @ rows[done:]
        done += int(np.count_nonzero(values > noise))
        rows[done:, members] = 0
    return left, rows


def triangle(matrix: Floats) -> Floats:
    return interruptibly(lambda: np.asarray(np.linalg.qr(matrix, mode="r")), 0.1 * matrix.size * matrix.shape[1])


def left_svd(matrix: Floats) -> tuple[Floats, Floats]:
    """All left singular vectors, and the singular values."""
    square = triangle(matrix.T).T if matrix.shape[1] > len(matrix) else matrix
    return interruptibly(lambda: np.linalg.svd(square), 0.3 * len(square) ** 3)[:2]
