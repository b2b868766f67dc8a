"""Predictions from stored neighbours: shared ties, callable weights, and every k from one search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.inputs import as_floats
from .._base.types import Floats
from .index import NeighborIndex, Queries

_TIED_PER_CHUNK = 1 << 20


def predict_each_count(
    index: NeighborIndex, queries: Queries, targets: Floats, counts: Sequence[int], weights: Any, ties: str
) -> Floats:
    """(m, len(counts), t) predictions of (n, t) targets, for increasing counts of neighbours."""
    if ties == "average":
        distances, values = _shared_targets(index, queries, targets, counts[-1])
    else:
        distances, rows = index.neighbours(queries, counts[-1])
        values = targets.take(rows, axis=0)
    if callable(weights):
        return np.stack([_weighted_by(weights, distances[:, :k], values[:, :k]) for k in counts], axis=1)
    lasts = np.array(counts) - 1
    if weights == "distance":
        # In units of the nearest distance, 1 / d cannot overflow, and exact matches share all the weight.
        shares = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)
        values *= shares[:, :, None]
        totals = shares.cumsum(axis=1).take(lasts, axis=1)
    else:
        totals = lasts + 1.0
    predictions: Floats = values.cumsum(axis=1, out=values).take(lasts, axis=1)
    predictions /= totals[..., None]
    return predictions


def _weighted_by(function: Any, distances: Floats, values: Floats) -> Floats:
    weights = as_floats(function(distances.copy()), "The result of weights")
    if weights.shape != distances.shape:
        raise ValueError(f"weights must return the shape of its input, {distances.shape}, got {weights.shape}.")
    if not (np.isfinite(weights).all() and (totals := weights.sum(axis=1, keepdims=True)).all()):
        raise ValueError(
            "weights returned NaN, infinity, or a row that sums to zero. It must handle a distance of 0, and "
            "give the neighbours of every row some weight."
        )
    predictions: Floats = np.einsum("mk,mkt->mt", weights / totals, values)
    return predictions


def _shared_targets(index: NeighborIndex, queries: Queries, targets: Floats, k: int) -> tuple[Floats, Floats]:
    """Distances, and in each neighbour's place the mean target of all points at its distance.

    A mean over the first j places then shares the last place among its ties, for every j up to k.
    """
    distances, rows = index.neighbours(queries, min(k + 1, index.available(queries)))
    new_distance = np.ones(distances.shape, bool)
    np.not_equal(distances[:, 1:], distances[:, :-1], out=new_distance[:, 1:])
    starts = np.flatnonzero(new_distance)
    sizes = np.diff(starts, append=distances.size)
    means = np.add.reduceat(targets.take(rows.ravel(), axis=0), starts) / sizes[:, None]
    if distances.shape[1] > k and len(cut := np.flatnonzero(~new_distance[:, k])):
        # The tie for the last place runs on past the neighbours that were found.
        radii = distances[cut, k]
        totals, counts = _totals_at(index, queries.take(cut), targets, radii)
        if queries.first_own >= 0:
            totals[radii == 0] -= targets[queries.first_own + cut[radii == 0]]
            counts[radii == 0] -= 1
        means[np.searchsorted(starts, (cut + 1) * (k + 1)) - 1] = totals / counts
    return distances[:, :k], np.repeat(means, sizes, axis=0).reshape(*distances.shape, -1)[:, :k]


def _totals_at(index: NeighborIndex, queries: Queries, targets: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """The sum of the targets, and the count, of the points exactly one radius from each query."""
    # Large ties come from repeated rows, and then the queries repeat too.
    _, distinct, copy_of = np.unique(queries.X, axis=0, return_index=True, return_inverse=True)
    queries, radii = queries.take(distinct), radii[distinct]
    n_within = index.count_within(queries, radii)
    chunk_of = np.cumsum(n_within) * targets.shape[1] // _TIED_PER_CHUNK
    totals, counts = [], []
    for chunk in np.split(np.arange(len(radii)), np.flatnonzero(np.diff(chunk_of)) + 1):
        distances, rows, starts = index.within(queries.take(chunk), radii[chunk], n_within[chunk])
        tied = (distances == np.repeat(radii[chunk], n_within[chunk]))[:, None]
        totals.append(np.add.reduceat(targets.take(rows, axis=0) * tied, starts[:-1]))
        counts.append(np.add.reduceat(tied, starts[:-1], dtype=float))
    return np.concatenate(totals)[copy_of.ravel()], np.concatenate(counts)[copy_of.ravel()]
