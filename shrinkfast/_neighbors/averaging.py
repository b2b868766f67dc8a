"""Predictions from stored neighbours: shared ties, callable weights, and every k from one search."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.inputs import as_floats
from .._base.types import Array, Floats, Indices
from .._core.neighbors import reducers
from .index import Index, Queries, ragged

_VALUES_PER_CHUNK = 1 << 20


class Votes:
    """Stands for an (n, width) array of targets that is 1 in each row's `places`, and is made only in pieces."""

    def __init__(self, places: Indices, width: int) -> None:
        self.places, self.shape = places, (len(places), width)

    def __getitem__(self, rows: Indices) -> "Votes":
        return Votes(self.places[rows], self.shape[1])

    def take(self, rows: Indices, axis: int) -> Floats:
        votes = np.zeros((*rows.shape, self.shape[1]))
        np.put_along_axis(votes, self.places.take(rows, axis), 1, -1)
        return votes


Targets = Floats | Votes


def _averager(queries: Queries, targets: Targets, k: int, by_distance: bool, out: Floats) -> reducers.Reducer:
    if isinstance(targets, Votes):
        return reducers.shares(targets.places, k, queries.first_own, by_distance, out)
    return reducers.means(targets, k, queries.first_own, by_distance, out)


def average_nearest(index: Index, queries: Queries, targets: Targets, k: int, by_distance: bool) -> Floats:
    """(m, t) predictions, with no memory beyond them."""
    averages = np.empty((queries.X.shape[0], targets.shape[1]))
    if len(averages):
        index.answer(queries, _averager(queries, targets, k, by_distance, averages))
    return averages


def predict_each_count(
    index: Index, queries: Queries, targets: Targets, counts: Sequence[int], weights: Any, ties: str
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
        shares = np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > distances[:, :1])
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
    weights = _finite(weights, (weights == np.inf).any(axis=1, keepdims=True))
    totals = _checked_totals(weights, weights.sum(axis=1, keepdims=True))
    predictions: Floats = np.einsum("mk,mkt->mt", weights / totals, values)
    return predictions


def _finite(weights: Floats, has_infinite: Array) -> Floats:
    """Infinite weights, as of 1 / 0, share all the weight of their query."""
    return np.where(has_infinite & ~np.isnan(weights), weights == np.inf, weights)


def _checked_totals(weights: Floats, totals: Floats) -> Floats:
    if not np.isfinite(weights).all():
        raise ValueError("weights returned NaN or minus infinity. It must handle a distance of 0.")
    if not totals.all():
        raise ValueError(
            "weights returned a row that sums to zero. It must give the neighbours of every row some weight."
        )
    return totals


def _shared_targets(index: Index, queries: Queries, targets: Targets, k: int) -> tuple[Floats, Floats]:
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
            has_own = radii == index.own_distances(queries)[cut]
            totals[has_own] -= targets.take(queries.first_own + cut[has_own], axis=0)
            counts[has_own] -= 1
        means[np.searchsorted(starts, (cut + 1) * (k + 1)) - 1] = totals / counts
    return distances[:, :k], np.repeat(means, sizes, axis=0).reshape(*distances.shape, -1)[:, :k]


def _totals_at(index: Index, queries: Queries, targets: Targets, radii: Floats) -> tuple[Floats, Floats]:
    """The sum of the targets, and the count, of the points exactly one radius from each query."""
    distinct = copy_of = np.arange(len(radii))
    if type(queries.X) is np.ndarray:  # large ties come from repeated rows and queries
        _, distinct, copy_of = np.unique(np.c_[queries.X, radii], axis=0, return_index=True, return_inverse=True)
    queries, radii, totals, counts = queries.take(distinct), radii[distinct], [], []
    for chunk, (distances, rows, starts) in _within_in_chunks(index, queries, radii, targets.shape[1]):
        tied = (distances == np.repeat(radii[chunk], np.diff(starts)))[:, None]
        totals.append(np.add.reduceat(targets.take(rows, axis=0) * tied, starts[:-1]))
        counts.append(np.add.reduceat(tied, starts[:-1], dtype=float))
    return np.concatenate(totals)[copy_of.ravel()], np.concatenate(counts)[copy_of.ravel()]


def _within_in_chunks(
    index: Index, queries: Queries, radii: Floats, width: int, counts: Indices | None = None
) -> Iterator[tuple[slice, tuple[Floats, Indices, Indices]]]:
    """`index.within`, for as many queries at a time as can have `width` values for each neighbour."""
    counts = index.count_within(queries, radii) if counts is None else counts
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) * width // _VALUES_PER_CHUNK)) + 1
    for start, stop in zip([0, *cuts], [*cuts, len(radii)], strict=True):
        yield slice(start, stop), index.within(queries.between(start, stop), radii[start:stop])


def average_within(index: Index, queries: Queries, radii: Floats, targets: Targets, weights: Any) -> Floats:
    """(m, t) predictions, which are NaN for a query without neighbours."""
    averages, counts = np.full((len(queries), targets.shape[1]), np.nan), None
    if len(averages) and not callable(weights):
        averager, counts = (
            _averager(queries, targets, 1, weights == "distance", averages),
            np.zeros(len(radii), np.intp),
        )
        index.answer(queries, reducers.within(averager, radii, counts))
        if counts.max() <= reducers.MOST_WITHIN:
            return averages
    for chunk, (distances, rows, starts) in _within_in_chunks(index, queries, radii, targets.shape[1], counts):
        if len(rows) == 0:
            continue
        sizes, values, shares = np.diff(starts), targets.take(rows, axis=0), np.ones(len(rows))
        firsts = starts[:-1][sizes > 0]
        if callable(weights):  # as in scikit-learn, it gets an array of arrays
            shares = as_floats(np.concatenate(list(weights(ragged(distances, starts)))), "The result of weights")
        elif weights == "distance":
            nearest = np.repeat(distances[firsts], sizes[sizes > 0])
            np.divide(nearest, distances, out=shares, where=distances > nearest)
        if shares.shape != rows.shape:
            raise ValueError("weights must return a weight for each distance.")
        shares = _finite(shares, np.repeat(np.logical_or.reduceat(shares == np.inf, firsts), sizes[sizes > 0]))
        totals = _checked_totals(shares, np.add.reduceat(shares, firsts))
        averages[chunk][sizes > 0] = np.add.reduceat(values * shares[:, None], firsts) / totals[:, None]
    return averages
