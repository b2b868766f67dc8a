"""Reads `feature_groups`, and the penalty factors that go with them."""

from typing import Any

import numpy as np

from .._base.inputs import refuse_masked
from .._base.labels import by_label, describe_column, in_column_order
from .._base.types import Floats, Indices
from .column_settings import ColumnGroups, read_factors
from .problem import Problem

_SHOWN = 5  # columns in a message


def read_groups(
    feature_groups: Any, penalty_factor: Any, within: float, spans: bool, problem: Problem
) -> tuple[ColumnGroups | None, Floats | None]:
    """The groups, or None if they amount to the lasso; and each column's factor. Without `feature_groups`, each column
    is alone."""
    if feature_groups is None:
        names, numbers = [], np.arange(problem.n_columns)
    elif isinstance(feature_groups, dict):
        names, numbers = list(feature_groups), _from_members(feature_groups, problem)
    else:
        names, numbers = _from_labels(feature_groups, problem)
    factors = read_factors(_by_column(penalty_factor, names, numbers, problem), problem)
    if factors is not None and names:
        _require_one_factor_each(factors, names, numbers, problem)
    sizes, spans = np.bincount(numbers), spans and problem.n_predictors > 1
    if within == 1 or not (spans or sizes.max() > 1):
        return None, factors
    return ColumnGroups(numbers, sizes[numbers].astype(float), float(within), spans), factors


def _from_labels(given: Any, problem: Problem) -> tuple[list[Any], Indices]:
    """The groups are in the sorted order of their labels."""
    refuse_masked(given, "feature_groups")
    if problem.encoding is not None:
        given = by_label(given, problem.encoding.labels)
        given = problem.encoding.spread(given if isinstance(given, dict) else np.array(given, object))
    given = in_column_order(given, "feature_groups", problem.labels, problem.n_columns, None)
    labels = np.array(given, object) if isinstance(given, (list, tuple)) else np.asarray(given)
    if labels.shape != (problem.n_columns,):
        width = problem.n_columns if problem.encoding is None else len(problem.encoding.labels)
        raise ValueError(
            f"feature_groups must have one label for each of the {width} columns, or be a dict from each group's name "
            f"to its columns. It has shape {labels.shape}."
        )
    try:
        is_mixed = labels.dtype == object and any(label is None or isinstance(label, list) for label in labels)
        if is_mixed or (labels != labels).any():
            raise TypeError("missing")
        names, numbers = np.unique(labels, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise ValueError(
            "feature_groups has missing labels, or labels of mixed types. Give every column a number or a text. For "
            "lists of columns, pass a dict from each group's name to its list."
        ) from error
    return names.tolist(), numbers.astype(np.intp)


def _from_members(groups: dict[Any, Any], problem: Problem) -> Indices:
    labels, p = problem.labels, problem.n_columns
    places: dict[Any, range] = {label: range(j, j + 1) for j, label in enumerate(labels or range(p))}
    if (encoding := problem.encoding) is not None:  # a factor stands for all its levels
        stops = np.cumsum(encoding.sizes).tolist()
        places |= dict(zip(encoding.labels, map(range, [0, *stops], stops), strict=False))
    numbers, names = np.full(p, -1, np.intp), list(groups)
    for number, (name, members) in enumerate(groups.items()):
        members = [members] if isinstance(members, str) or not hasattr(members, "__iter__") else list(members)
        if unknown := [member for member in members if member not in places]:
            remedy = "Pass X as a frame to use names." if labels is None else "Check the spelling."
            raise ValueError(
                f"Group {name!r} of feature_groups has {unknown[:_SHOWN]}, which X does not have. {remedy}"
            )
        if not members:
            raise ValueError(f"Group {name!r} of feature_groups has no columns.")
        for j in (j for member in members for j in places[member]):
            if numbers[j] not in (-1, number):
                raise ValueError(
                    f"feature_groups overlap: {describe_column(j, labels)} is in both {names[numbers[j]]!r} and "
                    f"{name!r}. Each column must be in one group; to have it in two, repeat it in X."
                )
            numbers[j] = number
    if len(absent := np.flatnonzero(numbers < 0).tolist()):
        shown = [j if labels is None else labels[j] for j in absent[:_SHOWN]]
        raise ValueError(
            f"feature_groups is incomplete: it leaves out {len(absent)} of the columns, such as {shown}. Each column "
            "must be in one group, which may be its own."
        )
    return numbers


def _by_column(factors: Any, names: list[Any], numbers: Indices, problem: Problem) -> Any:
    """Factors that are given by group, as those of columns. Where a name or a length could be either, it is that of
    columns."""
    labels = list(problem.labels or range(problem.n_columns))
    given = labels if problem.encoding is None else problem.encoding.labels
    if not isinstance(factors := by_label(factors, given), dict):
        is_by_group = np.shape(factors) == (len(names),) and len(names) not in (len(labels), len(given))
        return np.asarray(factors)[numbers] if is_by_group else factors
    of_groups = (factors.keys() & names) - {*labels, *given}
    whole = {
        label: factors[names[g]] for label, g in zip(labels, numbers, strict=True) if names and names[g] in of_groups
    }
    return whole | {name: value for name, value in factors.items() if name not in of_groups}


def _require_one_factor_each(factors: Floats, names: list[Any], numbers: Indices, problem: Problem) -> None:
    least = np.full(len(names), np.inf)
    np.minimum.at(least, numbers, factors)
    if (unequal := (factors != least[numbers]) & (factors < np.inf)).any():
        j = int(unequal.argmax())
        raise ValueError(
            f"penalty_factor must be the same throughout a group, apart from inf, but group {names[numbers[j]]!r} has "
            f"both {least[numbers[j]]:g} and, for {describe_column(j, problem.labels)}, {factors[j]:g}."
        )
