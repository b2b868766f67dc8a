"""What every index answers, and the one on the compiled tree."""

from collections.abc import Iterator
from types import TracebackType
from typing import Any

import numpy as np

from .._base.frames import is_sparse
from .._base.inputs import MAX_MAGNITUDE, as_floats, as_matrix, check_finite
from .._base.parameters import Allowed, integer, one_of
from .._base.storage import Stored, require
from .._base.threads import make_team
from .._base.types import Array, Data, Floats, Indices, Matrix
from .._core.neighbors import queries as core
from .._core.neighbors import reducers
from .._core.neighbors.kdtree import AS_PLAIN, CompiledTree
from .._core.neighbors.reducers import Reducer
from .._core.runtime.team import Team
from .embedding import Embedding
from .metric import MAX_SCALE, POWER

MAX_SIDE = 2_000_000_000  # rows and columns are numbered with 32 bits
_NEIGHBOURS_PER_CHUNK = 1 << 19
_DENSE_CELLS = 1 << 22  # of sparse queries at a time
ALGORITHMS = {"auto": core.AUTO, "kd_tree": core.TREE, "ball_tree": core.TREE, "brute": core.BRUTE}

ALGORITHM = one_of(*ALGORITHMS)
COUNT = integer(1)
RADIUS = Allowed("a number >= 0", lambda v: isinstance(v, (int, float, np.integer, np.floating)) and bool(v >= 0))


def dense_floats(X: Matrix) -> Array:
    return np.asarray(as_matrix(X.toarray() if is_sparse(X) else X, sparse=False, min_rows=0)[0])


def as_radii(given: Data, name: str, n_queries: int) -> Floats:
    radii = as_floats(given, name)
    if radii.shape not in ((), (1,), (n_queries,)) or not (radii >= 0).all():
        raise ValueError(f"{name} must be a number >= 0, or one for each of the {n_queries} rows of X.")
    return np.full(n_queries, radii)


def ragged(values: Array, starts: Indices) -> Array:
    bounds = starts.tolist()
    return np.fromiter(map(values.__getitem__, map(slice, bounds, bounds[1:])), dtype=object, count=len(starts) - 1)


class PlaceBadValue:
    """Compiled code only notices a value that it cannot use. This context says what and where it is."""

    def __init__(self, X: Matrix, labels: list[Any] | None) -> None:
        self.X, self.labels = X, labels

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if kind is OverflowError:
            try:
                check_finite(self.X, "X", self.labels)
            except ValueError as placed:
                raise placed from None


class Queries(PlaceBadValue):
    """Rows to search from, and how."""

    scales: Floats | None = None  # a row for each, in place of the index's scale

    def __init__(
        self, X: Matrix, labels: list[Any] | None, algorithm: str, n_jobs: int | None, first_own: int = -1
    ) -> None:
        """With `first_own`, they are the index's own rows from that one on, and none is its own neighbour."""
        self.X, self.labels, self.first_own = X, labels, first_own
        self.algorithm, self.n_jobs = algorithm, n_jobs

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def in_chunks(self, values_per_query: int) -> Iterator[tuple[slice, "Queries"]]:
        """Pieces small enough to keep that many values for each query, and to pass through NumPy quickly."""
        step = max(1, _NEIGHBOURS_PER_CHUNK // max(8, values_per_query, self.X.size // max(8 * len(self), 1)))
        for start in range(0, len(self), step):
            yield slice(start, start + step), self.between(start, start + step)

    def between(self, start: int, stop: int) -> "Queries":
        first_own = self.first_own + start if self.first_own >= 0 else -1
        some = Queries(self.X[start:stop], self.labels, self.algorithm, self.n_jobs, first_own)
        some.scales = None if self.scales is None else self.scales[start:stop]
        return some

    def take(self, rows: Indices) -> "Queries":
        """Some of the rows, as new queries: they may find themselves."""
        taken = Queries(self.X[rows], self.labels, self.algorithm, self.n_jobs)
        taken.scales = None if self.scales is None else self.scales[rows]
        return taken


class Index(Stored):
    """Training rows and a metric. Call its searches inside `with queries`, which explains an OverflowError."""

    n_rows: int
    n_columns: int  # of X as it was given
    p = 2.0
    scale: Floats
    embedding: Embedding | None = None

    def as_queries(self, X: Matrix, labels: list[Any] | None) -> Matrix:
        """New rows, in the form that it searches from."""
        raise NotImplementedError

    def own_queries(self) -> Matrix:
        """The training rows in that form."""
        raise NotImplementedError

    def answer(self, queries: Queries, reducer: Reducer) -> None:
        """Searches from at least one query."""
        raise NotImplementedError

    def nearest(self, queries: Queries, k: int, distances: Floats | None) -> Indices:
        """The (m, k) rows of the neighbours. It also fills `distances`, if there are any."""
        rows = np.empty((queries.X.shape[0], k), np.intp)
        if len(rows):
            self.answer(queries, reducers.lists(distances, rows, queries.first_own))
        return rows

    def count_within(self, queries: Queries, radii: Floats) -> Indices:
        """A query's own row counts too."""
        counts = np.zeros(len(radii), np.intp)
        if len(counts):
            self.answer(queries, reducers.counts_within(radii, counts))
        return counts

    def own_distances(self, queries: Queries) -> Floats:
        """From training rows to themselves."""
        return np.zeros(len(queries)) if self.embedding is None else self.embedding.own_distances(queries.X)

    def available(self, queries: Queries) -> int:
        """How many neighbours each query has."""
        return self.n_rows - (queries.first_own >= 0)

    def check_count(self, name: str, k: int, queries: Queries) -> None:
        if type(k) is not int or k < 1:
            COUNT.check(name, k)
        if k > self.available(queries):
            rows = "other training rows" if queries.first_own >= 0 else "training rows"
            raise ValueError(
                f"{name}={k} is more than the {self.available(queries)} {rows} (n_samples={self.n_rows}). "
                "Ask for fewer neighbours."
            )

    def neighbours(self, queries: Queries, k: int) -> tuple[Floats, Indices]:
        distances = np.empty((len(queries), k))
        return distances, self.nearest(queries, k, distances)

    def within(self, queries: Queries, radii: Floats) -> tuple[Floats, Indices, Indices]:
        """(distances, rows, starts): query i has the entries from starts[i] on."""
        counts, starts = np.zeros(len(radii), np.intp), np.zeros(len(radii) + 1, np.intp)
        if len(counts):
            self.answer(queries, gatherer := reducers.gathering(radii, counts))
        np.cumsum(counts, out=starts[1:])
        distances, rows = np.empty(starts[-1]), np.zeros(starts[-1], np.intp)
        if len(rows) and not gatherer.collect(starts, distances, rows):
            self.answer(queries, reducers.lists_within(radii, starts, distances, rows))
        if queries.first_own < 0:
            return distances, rows, starts
        own = np.flatnonzero(rows == np.repeat(queries.first_own + np.arange(len(counts)), counts))
        return np.delete(distances, own), np.delete(rows, own), starts - np.searchsorted(own, starts)


class DenseIndex(Index):
    """Of dense rows. Sparse queries are expanded a few at a time."""

    def _placed(self, X: Array, labels: list[Any] | None) -> Array:
        """Dense floats, in the form that it searches from."""
        return X

    def _answer_dense(self, queries: Queries, reducer: Reducer) -> None:
        raise NotImplementedError

    def as_queries(self, X: Matrix, labels: list[Any] | None) -> Matrix:
        if type(X) is np.ndarray:
            return self._placed(X if X.itemsize > 1 else dense_floats(X), labels)
        check_finite(X, "X", labels)
        return X.tocsr()

    def answer(self, queries: Queries, reducer: Reducer) -> None:
        if type(queries.X) is np.ndarray:
            return self._answer_dense(queries, reducer)
        step = 1 + _DENSE_CELLS // self.n_columns
        for start in range(0, len(queries), step):
            some = queries.between(start, start + step)
            some.X = self._placed(dense_floats(some.X), None)
            self._answer_dense(some, reducer.after(start))


class NeighborIndex(DenseIndex):
    """A tree of points, which are images if there is an embedding. It is built again when it is loaded."""

    def __init__(
        self, X: Array, p: float, scale: Floats, leaf_size: int, team: Team, embedding: Embedding | None = None
    ) -> None:
        n_rows, width = X.shape
        if n_rows > MAX_SIDE or width > MAX_SIDE:
            raise ValueError(f"X has shape {X.shape}; the limit is {MAX_SIDE:,} rows or columns.")
        self.n_rows, self.n_columns = n_rows, width - (embedding.added_columns if embedding else 0)
        self.p, self.scale, self.leaf_size, self.embedding = p, scale, min(int(leaf_size), MAX_SIDE), embedding
        most = min(2 * self.leaf_size, self.n_rows)  # points in a leaf, as in scikit-learn
        self.compiled = CompiledTree(X, p, scale, most, MAX_MAGNITUDE, team, embedding.shape if embedding else AS_PLAIN)

    def _placed(self, X: Array, labels: list[Any] | None) -> Array:
        return X if self.embedding is None else self.embedding.images(X, labels, True)

    def own_queries(self) -> Array:
        points = self.compiled.points()
        return points if self.embedding is None else np.ascontiguousarray(self.embedding.as_queries(points))

    def _answer_dense(self, queries: Queries, reducer: Reducer) -> None:
        algorithm, team = ALGORITHMS[queries.algorithm], make_team(queries.n_jobs)
        core.answer(self.compiled, queries.X, reducer, algorithm, team, queries.scales)

    def _state(self) -> dict[str, Any]:
        return {
            "points": self.compiled.points(),
            "n_rows": self.n_rows,
            "p": self.p,
            "scale": self.scale,
            "leaf_size": self.leaf_size,
            "embedding": self.embedding,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        (X, scale), p, leaf_size = stored_points(state), state["p"], state["leaf_size"]
        require(POWER.contains(p) and COUNT.contains(leaf_size), "p or leaf_size is out of range")
        with PlaceBadValue(X, None):
            NeighborIndex.__init__(self, X, float(p), scale, leaf_size, make_team(None), state["embedding"])


def stored_points(state: dict[str, Any]) -> tuple[Array, Floats]:
    """And their scale."""
    X, scale = (
        as_matrix(state["points"], "The stored X", sparse=False)[0],
        as_floats(state["scale"], "The stored scale"),
    )
    require(len(X) == state["n_rows"], "points are missing")
    require(
        scale.shape == X.shape[1:] and ((scale >= 0) & (scale <= 2 * MAX_SCALE)).all(),
        "the scale does not fit the points",
    )
    return X, scale


def tree_index(
    X: Array, labels: list[Any] | None, p: float, scale: Floats, leaf_size: int, team: Team, embedding: Embedding | None
) -> NeighborIndex:
    """From the rows as they are given."""
    if embedding is not None:
        X, labels, scale = embedding.images(X, labels, False), None, np.ones(X.shape[1] + embedding.added_columns)
    try:
        return NeighborIndex(X, p, scale, leaf_size, team, embedding)
    except OverflowError:
        with PlaceBadValue(X, labels):  # entered only now, as it would add a tenth to a small build
            raise
