"""Every way to say `cv=`, read into one form."""

import heapq
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base.frames import is_instance
from .._base.inputs import refuse_masked
from .._base.parameters import integer
from .._base.types import Array, Data, Floats, Indices, Matrix

DEFAULT_FOLDS = 5
CV_DOC = (
    "A fold count (None is 5; contiguous, or stratified by class or event), 'loo' to leave out each row or group, "
    "a splitter, an iterable of (train, test) row indices, or one fold label for each row."
)
_BLOCKS = 20


class Folds:
    """The test rows of each fold, and the training rows of those that do not train on all the rest."""

    def __init__(self, n_rows: int, tests: list[Indices], trains: list[Indices] | None = None) -> None:
        self.n_rows, self.tests, self._trains = n_rows, tests, trains

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def is_partition(self) -> bool:
        """Whether each row is tested once and trains every other fold."""
        return self._trains is None

    def train(self, fold: int) -> Indices:
        """A fold's training rows. A row appears as often as the user listed it."""
        if self._trains is not None:
            return self._trains[fold]
        return np.delete(np.arange(self.n_rows, dtype=np.intp), self.tests[fold])

    def train_weights(self, fold: int, weights: Floats | None) -> Floats:
        """Weights over all rows that fit the fold: zero outside its training rows."""
        counts = np.bincount(self.train(fold), minlength=self.n_rows).astype(np.float64)
        return counts if weights is None else counts * weights

    def test_weights(self, weights: Floats | None) -> Floats:
        """Each fold's sum of test weights."""
        return np.array([float(len(test) if weights is None else weights[test].sum()) for test in self.tests])

    def independent(self, weights: Floats | None) -> float:
        """How many folds without shared test rows these are worth: repeats reuse the rows, and add none."""
        count = float(np.count_nonzero(self.test_weights(weights)))
        if self.is_partition:
            return count
        times = np.bincount(np.concatenate([np.unique(test) for test in self.tests]), minlength=self.n_rows)
        weighted = times if weights is None else times * weights
        return round(count * float(weighted.sum() / (weighted @ times)), 9)


def blocks_of(rows: Indices, weights: Floats | None) -> list[Indices]:
    """One set of test rows in parts, whose errors give its standard error."""
    rows = rows if weights is None else rows[weights[rows] > 0]
    count = min(len(rows), max(2, min(_BLOCKS, len(rows) // 3)))
    return [rows[first::count] for first in range(count)]


def make_folds(
    cv: Any,
    X: Matrix,
    y: Array,
    groups: Data = None,
    *,
    shuffle: bool = False,
    random_state: Any = None,
    classes: Indices | None = None,
) -> Folds:
    """`classes` numbers each row's, if a count of folds without groups is to be stratified."""
    n_rows = X.shape[0]
    group_of = None if groups is None else label_codes(groups, "groups", n_rows)
    cv = DEFAULT_FOLDS if cv is None else cv
    if isinstance(cv, (int, np.integer)):
        integer(2).check("cv", cv)
        if classes is not None and group_of is None and cv <= n_rows:
            return _stratified_folds(int(cv), classes, generator(random_state) if shuffle else None)
        return _count_folds(int(cv), n_rows, group_of, shuffle, random_state)
    if isinstance(cv, str) and cv == "loo":
        tests = list(np.arange(n_rows, dtype=np.intp)[:, None]) if group_of is None else rows_by_label(group_of)
        if len(tests) < 2:
            raise ValueError(f"cv='loo' needs at least two rows or groups to leave out, got n_samples={n_rows}.")
        return Folds(n_rows, tests)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv={cv!r} is not understood. Pass one of these. {CV_DOC}")
    if hasattr(cv, "split"):
        cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
    items = cv if getattr(cv, "ndim", 0) == 1 and cv.dtype != object else list(cv)
    if len(items) == 0:
        raise ValueError("cv holds no folds. A generator is empty after one use: pass a list.")
    first = next(iter(items))
    if isinstance(first, str) or not hasattr(first, "__len__"):
        folds = Folds(n_rows, rows_by_label(label_codes(items, "cv", n_rows)))
        if len(folds) < 2:
            raise ValueError("cv labels every row alike. Cross-validation needs at least two folds.")
    else:
        folds = _pair_folds(items, n_rows)
    if group_of is not None:
        for fold, test in enumerate(folds.tests):
            if np.isin(group_of[test], group_of[folds.train(fold)]).any():
                raise ValueError(
                    f"cv puts one of the groups on both sides of fold {fold}. Pass a fold count, or a "
                    "splitter that keeps groups together."
                )
    return folds


def label_codes(labels: Data, name: str, n_rows: int) -> Indices:
    """0, 1, ... in place of labels of any kind, in their sorted order."""
    refuse_masked(labels, name)
    values = np.asarray(labels)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} must hold one label for each of the {n_rows} rows, got shape {values.shape}.")
    try:
        if (values != values).any():
            raise TypeError("NaN")
        return np.unique(values, return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(f"{name} has missing labels, or labels of mixed types. Label every row.") from error


def plain_label(label: Any) -> Any:
    """A Python value, the same whichever library and time unit held it."""
    if is_instance(label, "pandas", "Period"):
        label = label.to_timestamp()
    if is_instance(label, "pandas", "Timestamp"):
        return label.to_pydatetime(warn=False)
    if isinstance(label, np.datetime64):
        return label.astype("datetime64[us]").item()
    return label.item() if isinstance(label, np.generic) else label


def rows_by_label(codes: Indices) -> list[Indices]:
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def generator(random_state: Any) -> Any:
    """RandomState, so that a seed gives the folds of scikit-learn's splitters."""
    return random_state if hasattr(random_state, "shuffle") else np.random.RandomState(random_state)


def _stratified_folds(count: int, classes: Indices, random: Any) -> Folds:
    """The classes, in order of appearance, are dealt out to the folds in turn. Each fold then takes a run of each
    class's rows."""
    fold_of, dealt = np.empty(len(classes), np.intp), 0
    for members in sorted(filter(len, rows_by_label(classes)), key=lambda members: int(members[0])):
        folds = np.sort((dealt + np.arange(len(members))) % count)
        if random is not None:
            random.shuffle(folds)
        fold_of[members], dealt = folds, dealt + len(members)
    return Folds(len(classes), rows_by_label(fold_of))


def _count_folds(count: int, n_rows: int, group_of: Indices | None, shuffle: bool, random_state: Any) -> Folds:
    n_units = n_rows if group_of is None else int(group_of.max()) + 1
    if count > n_units:
        units = f"n_samples={n_rows}" if group_of is None else f"the {n_units} groups"
        raise ValueError(f"cv={count} folds are more than {units}. Use fewer folds.")
    order = np.arange(n_units, dtype=np.intp)
    if shuffle:
        generator(random_state).shuffle(order)
    if group_of is None:
        tests = np.array_split(order, count)
        return Folds(n_rows, [np.sort(test) for test in tests] if shuffle else tests)
    # Each group joins the smallest fold so far; largest first, unless shuffled, balances them best.
    sizes = np.bincount(group_of)
    fold_of, loads = np.empty(n_units, dtype=np.intp), [(0, fold) for fold in range(count)]
    for group in order if shuffle else np.argsort(-sizes, kind="stable"):
        load, fold_of[group] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[group]), int(fold_of[group])))
    return Folds(n_rows, rows_by_label(fold_of[group_of]))


def _pair_folds(pairs: list[Any], n_rows: int) -> Folds:
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("Each item of cv must be a pair (train, test) of row indices.")
    trains = [_row_indices(pair[0], n_rows, f"The training set of fold {k}") for k, pair in enumerate(pairs)]
    tests = [_row_indices(pair[1], n_rows, f"The test set of fold {k}") for k, pair in enumerate(pairs)]

    def covers_once(*parts: Indices) -> bool:
        return bool((np.bincount(np.concatenate(parts), minlength=n_rows) == 1).all())

    partition = covers_once(*tests) and all(map(covers_once, trains, tests))
    return Folds(n_rows, tests, None if partition else trains)


def _row_indices(rows: Data, n_rows: int, what: str) -> Indices:
    indices = np.asarray(rows)
    if indices.dtype == bool and indices.shape == (n_rows,):
        indices = np.flatnonzero(indices)
    if indices.size == 0:
        raise ValueError(f"{what} in cv is empty.")
    if indices.ndim != 1 or indices.dtype.kind not in "iu" or indices.min() < -n_rows or indices.max() >= n_rows:
        raise ValueError(f"{what} in cv must be integer row indices below {n_rows}, or a mask of that length.")
    return indices.astype(np.intp) % n_rows
