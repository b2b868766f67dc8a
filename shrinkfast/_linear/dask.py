"""Dask arrays and frames: a task takes each partition's moments, and Dask adds them up in a tree."""

import contextlib
import copy
import functools
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from .._base.frames import is_instance
from .._base.inputs import is_dask
from .._base.parameters import integer
from .._base.types import Data
from .moments import Moments, naming_chunk, require_memory, require_same_columns

_FAN_IN = 4  # moments merged by one task
_NAMES = "y", "sample_weight", "folds"


def reduce_partitions(X: Data, y: Data, sample_weight: Data, folds: Data, verbose: bool | int) -> Moments:
    if not is_dask(X) or X.ndim != 2:
        raise TypeError("X must be a two-dimensional Dask array or a Dask frame. For other data use Moments.from_data.")
    if y is None:
        raise ValueError("This model requires y to be passed, but the target y is None.")
    count = int(folds) if isinstance(folds, (int, np.integer)) else None
    if count is not None:
        integer(2).check("folds", count)
    frame = _is_frame(X)
    n_columns = len(X.columns) if frame else X.shape[1]
    require_memory(n_columns, count or 1)
    X = X if frame else X.rechunk({1: -1})
    sizes = None if frame or np.isnan(X.shape[0]) else X.chunks[0]
    n_parts = X.npartitions
    others = [
        _aligned(v, name, sizes, n_parts)
        for name, v in zip(_NAMES, (y, sample_weight, None if count else folds), strict=True)
    ]
    starts = None if sizes is None else np.cumsum([0, *sizes])
    task = functools.partial(_partition_moments, n_columns, list(X.columns) if frame else None, count, starts, n_parts)
    if frame and not any(isinstance(other, da.Array) for other in others):
        # As one expression, so that Dask reads the columns of X and y together, and no others.
        boxed = X.map_partitions(
            _boxed, *others, task=task, meta=(None, object), align_dataframes=False, enforce_metadata=False
        )
        level = [delayed(_unboxed)(part) for part in boxed.to_delayed()]
    else:
        # Left unoptimized, inputs that come from one source share its tasks.
        pieces = [_partitions(data, n_parts) for data in (X, *others)]
        level = [delayed(task)(index, *chunk) for index, chunk in enumerate(zip(*pieces, strict=True))]
    while len(level) > 1:
        level = [delayed(_merged)(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
    with _progress(verbose):
        moments: Moments = level[0].compute()
    return moments


def predict_lazily(model: Any, X: Data) -> Any:
    model = copy.copy(model)  # a later fit must not change what these tasks predict
    vars(model)["n_jobs"] = 1
    if _is_frame(X):
        return X.map_partitions(model.predict, meta=model.predict(X._meta), enforce_metadata=False)
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, with one row for each sample, but has shape {X.shape}.")
    empty = model.predict(np.empty((0, X.shape[1])))
    X = X.rechunk({1: -1})
    shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    return X.map_blocks(model.predict, dtype=float, meta=empty, **shape)


def _is_frame(data: Data) -> bool:
    return is_instance(data, "dask.dataframe", "DataFrame", "Series")


def _aligned(data: Data, name: str, sizes: tuple[int, ...] | None, n_parts: int) -> Data:
    """`data` in the partitions of X, whose `sizes` are known only for some arrays."""
    if data is None or np.isscalar(data):
        return data
    if sizes is not None and not _is_frame(data):
        data = data if isinstance(data, da.Array) else da.from_array(np.asarray(data), name=False)
        if not np.isnan(data.shape[0]):
            if data.shape[0] != sum(sizes):
                raise ValueError(
                    f"X has {sum(sizes)} rows but {name} has {data.shape[0]}. Give one value for each row."
                )
            data = data.rechunk({0: sizes})
    if isinstance(data, da.Array) and data.ndim == 2:
        data = data.rechunk({1: -1})
    if not is_dask(data) or data.npartitions != n_parts:
        raise ValueError(
            f"{name} must be a Dask collection with the same {n_parts} partitions as X, because their lengths are not "
            "known before they are read. Take both from one frame, or call to_dask_array(lengths=True) on X."
        )
    return data


def _partitions(data: Data, n_parts: int) -> list[Any]:
    if not is_dask(data):
        return [data] * n_parts
    parts = data.to_delayed(optimize_graph=False)
    return list(parts if _is_frame(data) else parts.ravel())


def _partition_moments(
    n_columns: int, labels: list[Any] | None, count: int | None, starts: Any, n_parts: int,
    index: int, X: Data, y: Data, weights: Data, folds: Data,
) -> Moments:  # fmt: skip
    with naming_chunk(index):
        if count is not None:
            n = X.shape[0]
            # Where the lengths are unknown, every partition is taken to be as long as this one.
            start, total = (index * n, n_parts * n) if starts is None else (starts[index], starts[-1])
            ends = np.cumsum(total // count + (np.arange(count) < total % count))
            folds = np.searchsorted(ends, start + np.arange(n), side="right")
        moments = Moments.from_data(X, y, weights, folds, n_jobs=1)
        require_same_columns(n_columns, labels, moments)
    return moments


def _boxed(X: Data, y: Data, weights: Data, folds: Data, task: Any, partition_info: Any = None) -> Any:
    import pandas

    return pandas.Series([task(partition_info["number"], X, y, weights, folds)], dtype=object)


def _unboxed(series: Any) -> Any:
    return series.iloc[0]


def _merged(*parts: Moments) -> Moments:
    return functools.reduce(operator.add, parts)


def _progress(verbose: bool | int) -> Any:
    """Follows Dask's local schedulers; a distributed cluster has its dashboard."""
    if not verbose:
        return contextlib.nullcontext()
    from tqdm.dask import TqdmCallback

    return TqdmCallback(unit="task")
