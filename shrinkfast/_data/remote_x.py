"""X that stays with Dask's workers, in parts of its rows or of its columns. Vectors over the rows are held here."""

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .._base.estimator import read_design
from .._base.frames import is_dask, is_sparse
from .._base.inputs import as_matrix
from .._base.partitions import known_lengths, partitions, stacked
from .._base.types import Array, Data, Floats, Indices, Matrix
from .._core.data.remote_matrix import RemoteMatrix
from .._core.runtime.team import Team
from .chunks import naming_chunk, require_memory
from .passes import Passes, Request, cut, literal
from .summary import Summary, summarize, view

if TYPE_CHECKING:
    from .._base.categories import Encoding

_MOST_GATHERED = 2**32  # bytes of X, as floats
_SAMPLED_ROWS = 32  # of a partition, by which a change of their order is noticed


class RemoteX:
    """It has what a `Problem` asks of a matrix. `starts` are those of the parts, and then the end of the last."""

    def __init__(self, passes: Passes, shape: tuple[int, int], starts: Array, by_rows: bool) -> None:
        self.passes, self.shape, self.starts, self.by_rows = passes, shape, starts, by_rows
        self.size, self.nbytes = shape[0] * shape[1], 8 * shape[0] * shape[1]
        self.labels: list[Any] | None = None
        self.encoding: Encoding | None = None

    def compiled(self) -> RemoteMatrix:
        return RemoteMatrix(self)

    def summary(self, Y: Floats, weights: Floats | None, gram: bool) -> Summary:
        if self.by_rows:
            require_memory(self.shape[1] * gram, 1)
            task = functools.partial(summarize_part, labels=self.labels, gram=gram)
            request = Request(task, Summary.merged, (cut(Y, self.starts), cut(weights, self.starts)))
        elif gram:
            return summarize(self[:], Y, weights, None, Team(), gram=True)
        else:
            request = Request(functools.partial(summarize_part, Y=Y, weights=weights), Summary.beside)
        summary: Summary = self.passes.run(request)
        return summary

    def multiply(self, vectors: Floats, transposed: bool, shift: Floats | None) -> Floats:
        """X times each of them, or (X - shift)' if `transposed`."""
        if transposed == self.by_rows:  # each part has its own piece of the vectors
            request = Request(
                functools.partial(_product, transposed, shift), operator.add, [cut(vectors, self.starts, 1)]
            )
        elif transposed:
            request = Request(functools.partial(_correlations, vectors), _beside, [cut(shift, self.starts)])
        else:
            request = Request(functools.partial(_product, False, None, vectors=vectors), _beside)
        return np.asarray(self.passes.run(request))

    def columns(self, columns: Indices) -> Floats:
        return self[:, columns]

    def require_room(self, n_rows: int, n_columns: int) -> None:
        if 8 * n_rows * n_columns > _MOST_GATHERED:
            raise ValueError(
                f"This fit needs {n_columns:,} columns of {n_rows:,} rows in one place, and at most "
                f"{_MOST_GATHERED >> 30} GB of a Dask X is gathered. Use a larger alpha, or fit on the data in memory."
            )

    def __getitem__(self, index: Any) -> Floats:
        """Gathers some rows, or those of some columns, from the parts that have them."""
        pair = index if isinstance(index, tuple) else (index, slice(None))
        rows, columns = (
            np.arange(*some.indices(size)) if isinstance(some, slice) else np.ravel(some)
            for some, size in zip(pair, self.shape, strict=True)
        )
        self.require_room(len(rows), len(columns))
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)))
        along, across = (rows, columns) if self.by_rows else (columns, rows)
        order = np.argsort(along, kind="stable")
        within = np.split(along[order], np.searchsorted(along[order], self.starts[1:-1]))
        pieces = [literal(_as_slice(some - start)) for some, start in zip(within, self.starts, strict=False)]
        task = functools.partial(_block, self.by_rows, _as_slice(across))
        blocks = self.passes.run(Request(task, operator.add, [pieces], np.array(list(map(len, within)))))
        return np.concatenate(blocks, 1 - self.by_rows, dtype=float).take(np.argsort(order), 1 - self.by_rows)

    def restricted(self, columns: Indices) -> "RemoteX":
        """Those columns of one that is in parts of its rows, without gathering them."""
        passes = self.passes.then(functools.partial(_some_columns, columns))
        return RemoteX(passes, (self.shape[0], len(columns)), self.starts, True)


def read_remote(X: Data, **others: Data) -> tuple[RemoteX, list[Data]]:
    """Also the others, in memory and in the order of its rows."""
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, with one row for each sample, but has {X.ndim} dimensions.")
    if (lengths := known_lengths(X)) is None:
        remote, found = _surveyed(X, {name: data for name, data in others.items() if is_dask(data)})
        values = list((others | found).values())
    else:
        by_rows = X.shape[0] >= X.shape[1] or X.numblocks[1] == 1
        blocks = X.rechunk({int(by_rows): -1})
        sizes = lengths if by_rows else blocks.chunks[1]
        parts = [part for part, size in zip(blocks.to_delayed().ravel(), sizes, strict=True) if size]
        remote = RemoteX(Passes(parts, _read_block), X.shape, np.cumsum([0, *filter(None, sizes)]), by_rows)
        lazy = {name: data for name, data in others.items() if is_dask(data)}
        values = list((others | dict(zip(lazy, compute(*lazy.values()), strict=True))).values())
    if remote.size == 0:
        raise ValueError(f"X is empty: it has shape {remote.shape}, while a minimum of 1 is required.")
    return remote, values


def _surveyed(X: Data, lazy: dict[str, Data]) -> tuple[RemoteX, dict[str, Data]]:
    """One pass finds the lengths of the partitions, the levels of any factors, and the values of the others."""
    parts = partitions(X, **lazy)
    surveys = compute(*(delayed(_survey)(index, part) for index, part in enumerate(parts)))
    shapes, samples, labels, encodings, others = zip(*surveys, strict=True)
    used = [index for index, shape in enumerate(shapes) if shape[0]]
    encoding = None if encodings[0] is None else functools.reduce(lambda a, b: a.united(b), encodings)
    read = functools.partial(_read_partition, encoding, [samples[index] for index in used])
    starts, names = np.cumsum([0, *(shapes[index][0] for index in used)]), labels[0]
    names = names if encoding is None else encoding.names()
    shape = int(starts[-1]), shapes[0][1] if names is None else len(names)
    remote = RemoteX(Passes([parts[index] for index in used], read), shape, starts, True)
    remote.labels, remote.encoding = names, encoding
    return remote, dict(zip(lazy, map(stacked, zip(*others, strict=True)), strict=True))


# What the workers do.


def _survey(index: int, part: tuple[Data, ...]) -> tuple[Any, ...]:
    with naming_chunk(index):
        X, labels, encoding = read_design(part[0], min_rows=0)
        if any(len(other) != X.shape[0] for other in part[1:]):
            raise ValueError("The partitions of X and y differ in length. Pass both as columns of one Dask frame.")
    return X.shape, _sample(X), labels, encoding, part[1:]


def _sample(X: Matrix) -> Floats:
    return np.append(X.shape[0], X[:: 1 + X.shape[0] // _SAMPLED_ROWS].astype(float).sum(axis=1))


def _read_block(index: int, block: Data) -> Matrix:
    return as_matrix(block)[0]


def _read_partition(encoding: "Encoding | None", samples: list[Floats], index: int, part: tuple[Data, ...]) -> Matrix:
    X = as_matrix(part[0], min_rows=0)[0] if encoding is None else encoding.apply(part[0])
    sample = _sample(X)
    if sample[0] != samples[index][0] or not np.allclose(sample, samples[index], 1e-9, 0, equal_nan=True):
        raise ValueError(
            "its rows have changed since the first pass, as they do after a join or a shuffle. This fit reads X many "
            "times: call persist() on the frame, or store it."
        )
    return X


def _some_columns(columns: Indices, X: Matrix) -> Matrix:
    return as_matrix(X[:, columns])[0]


def summarize_part(
    X: Matrix, Y: Floats, weights: Floats | None, labels: list[Any] | None = None, gram: bool = False
) -> Summary | None:
    """None if its rows have no weight."""
    return summarize(X, Y, weights, labels, Team(), gram=gram) if weights is None or weights.any() else None


def _product(transposed: bool, shift: Floats | None, X: Matrix, vectors: Floats) -> Floats:
    if transposed:
        return _correlations(vectors, X, shift)
    return view(X).predict(vectors, np.zeros(len(vectors)), Team())[0]


def _correlations(vectors: Floats, X: Matrix, shift: Floats | None) -> Floats:
    shift = np.zeros(X.shape[1]) if shift is None else shift
    products = view(X).correlate(vectors, shift, Team())
    return products - np.outer(vectors.sum(axis=1), shift) if is_sparse(X) else products


def _beside(first: Floats, second: Floats) -> Floats:
    return np.hstack([first, second])


def _as_slice(indices: Indices) -> Indices | slice:
    is_run = len(indices) and (np.diff(indices) == 1).all()
    return slice(int(indices[0]), int(indices[-1]) + 1) if is_run else indices


def _block(by_rows: bool, across: Indices | slice, X: Matrix, along: Indices | slice) -> list[Array]:
    block = X[along][:, across] if by_rows else X[:, along][across]
    return [block.toarray() if is_sparse(block) else np.array(block)]
