"""Dask collections as partitions whose rows belong together.

A join or a shuffle orders its rows anew each time it is computed, so X and y must come from one computation.
"""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from .frames import is_dask, is_dask_frame, is_instance, is_sparse
from .inputs import refuse_masked
from .types import Data


def known_lengths(X: Data) -> tuple[int, ...] | None:
    """The rows of each partition, which only some arrays know before they are read."""
    return None if is_dask_frame(X) or np.isnan(X.shape[0]) else X.chunks[0]


def partitions(X: Data, **others: Data) -> list[Any]:
    """For each partition of X, a delayed tuple of its rows of X and of the others. None and scalars pass through."""
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, with one row for each sample, but has {X.ndim} dimensions.")
    X = X if is_dask_frame(X) else X.rechunk({1: -1})
    aligned = [_aligned(data, name, X) for name, data in others.items()]
    if is_dask_frame(X) and not any(isinstance(data, da.Array) for data in aligned):
        # As one expression, so that Dask reads the columns of X and y together, and no others. It may then merge
        # partitions, so their number is known only afterwards.
        boxed = X.map_partitions(_boxed, *aligned, meta=(None, object), align_dataframes=False, enforce_metadata=False)
        return [delayed(_unboxed)(part) for part in boxed.to_delayed()]
    # Left unoptimized, inputs that come from one source share its tasks.
    pieces = [_pieces(data, X.npartitions) for data in (X, *aligned)]
    return [delayed(_together)(*chunk) for chunk in zip(*pieces, strict=True)]


def gathered(X: Data, *others: Data, convert: Callable[[Data], Data] | None = None) -> tuple[Data, ...]:
    """X, or `convert` of each of its partitions, and the others, in memory. Those already there pass through."""
    given = dict(zip(("y", "sample_weight or groups", "folds"), others, strict=False))
    lazy = {name: data for name, data in given.items() if is_dask(data)}
    parts = compute(*(delayed(_converted)(convert, part) for part in partitions(X, **lazy)))
    first, *rest = map(stacked, zip(*parts, strict=True))
    return first, *(given | dict(zip(lazy, rest, strict=True))).values()


def _aligned(data: Data, name: str, X: Data) -> Data:
    """`data` in the partitions of X."""
    if data is None or np.isscalar(data):
        return data
    lengths = known_lengths(X)
    if lengths is not None and not is_dask_frame(data):
        if not isinstance(data, da.Array):
            refuse_masked(data, name)
            data = da.from_array(np.asarray(data), name=False)
        if not np.isnan(data.shape[0]):
            if data.shape[0] != sum(lengths):
                raise ValueError(
                    f"X has {sum(lengths)} rows but {name} has {data.shape[0]}. Give one value for each row."
                )
            data = data.rechunk({0: lengths})
    if isinstance(data, da.Array) and data.ndim == 2:
        data = data.rechunk({1: -1})
    if not is_dask(data) or data.npartitions != X.npartitions:
        raise ValueError(
            f"{name} must be a Dask collection with the same {X.npartitions} partitions as X, because their lengths "
            "are not known before they are read. Pass both as columns of one Dask frame."
        )
    return data


def _pieces(data: Data, n_parts: int) -> list[Any]:
    if not is_dask(data):
        return [data] * n_parts
    parts = data.to_delayed(optimize_graph=False)
    return list(parts if is_dask_frame(data) else parts.ravel())


def _together(*pieces: Data) -> tuple[Data, ...]:
    return pieces


def _boxed(*pieces: Data) -> Any:
    import pandas

    box = np.empty(1, object)
    box[0] = pieces
    return pandas.Series(box)


def _unboxed(series: Any) -> Any:
    return series.iloc[0]


def _converted(convert: Callable[[Data], Data] | None, pieces: tuple[Data, ...]) -> tuple[Data, ...]:
    if len({piece.shape[0] for piece in pieces}) > 1:
        raise ValueError("The partitions of X and y differ in length. Pass both as columns of one Dask frame.")
    return pieces if convert is None else (convert(pieces[0]), *pieces[1:])


def stacked(pieces: tuple[Data, ...]) -> Data:
    if is_instance(pieces[0], "pandas", "DataFrame", "Series"):
        import pandas

        return pandas.concat(pieces)
    if is_sparse(pieces[0]):
        import scipy.sparse

        return scipy.sparse.vstack(pieces)
    masked: Any = np.ma
    return masked.concatenate(pieces) if any(map(masked.is_masked, pieces)) else np.concatenate(pieces)
