"""Per-column settings: penalty factors and bounds."""

from typing import Any, NamedTuple

import numpy as np

from .._base.inputs import as_floats
from .._base.labels import by_label, describe_column, in_column_order
from .._base.parameters import FLAG, parameter, parameter_group
from .._base.types import Floats, Indices
from .problem import Problem

PENALTY_FACTOR_DOC = (
    "Each column's multiplier of the penalty: an array, or a dict by column name. 0 leaves a column "
    "unpenalized and inf excludes it."
)


@parameter_group
class Positive:
    """The sign constraint."""

    positive: bool = parameter("Keep every coefficient at or above zero.", FLAG, default=False)


@parameter_group
class Bounds(Positive):
    """Limits on the coefficients."""

    bounds: Any = parameter(
        "(lower, upper), each a scalar, an array or a dict by column name, in X's units, with lower <= 0 <= upper.",
        default=None,
    )


class ColumnGroups(NamedTuple):
    """The arrays are by column."""

    numbers: Indices  # from 0, with none left out
    sizes: Floats  # of its group, in columns of X
    within: float  # the share of the L1 penalty that stays with single coefficients
    spans: bool  # whether a group has its columns in all classes or targets, and is not repeated for each

    def for_classes(self, n_classes: int) -> "ColumnGroups":
        """Their intercepts are one more group."""
        step = 0 if self.spans else self.numbers.max() + 1
        numbers = (self.numbers + step * np.arange(n_classes)[:, None]).ravel()
        sizes = np.append(np.tile(self.sizes, n_classes), np.ones(n_classes))
        return self._replace(numbers=np.append(numbers, np.full(n_classes, numbers.max() + 1)), sizes=sizes)


class ColumnSettings(NamedTuple):
    """In the order that penalties take them. None means 1, no bound, or no groups."""

    factors: Floats | None
    scales: Floats | None
    lowers: Floats | None = None
    uppers: Floats | None = None
    groups: ColumnGroups | None = None

    def for_solver(self, problem: Problem) -> "ColumnSettings":
        """With several classes or tasks: those of each in turn, and then those of the intercepts."""
        n_classes, shape = problem.n_predictors, (problem.n_predictors, problem.n_columns)
        if n_classes == 1:
            return self
        given = self._replace(factors=np.ones(problem.n_columns)) if self.factors is None else self
        factors, scales, lowers, uppers = (
            None if values is None else np.append(np.broadcast_to(values, shape), np.full(n_classes, last))
            for values, last in zip(given[:4], (0.0, 1.0, -np.inf, np.inf), strict=True)
        )
        return ColumnSettings(factors, scales, lowers, uppers, self.groups and self.groups.for_classes(n_classes))

    def weights(self, columns: Any, power: float) -> Floats:
        """factor * scale^power for some columns."""
        weights = np.ones(len(columns)) if self.factors is None else self.factors[columns]
        return weights if self.scales is None else weights * self.scales[columns] ** power


def per_column(values: Any, name: str, problem: Problem, default: float | None) -> Floats:
    """A scalar, one value for each column, or a mapping from some columns' names, as an array."""
    p = problem.n_columns
    if problem.encoding is not None:
        values = problem.encoding.spread(by_label(values, problem.encoding.labels))
    array = as_floats(in_column_order(values, name, problem.labels, p, default), name)
    if array.shape not in ((), (p,)):
        raise ValueError(f"{name} must have one value for each of the {p} columns, got shape {array.shape}.")
    array = np.full(p, array)
    require_each(~np.isnan(array), name, "a number", array, problem)
    return array


def require_each(fine: Any, name: str, wanted: str, values: Floats, problem: Problem) -> None:
    if not fine.all():
        j = int(np.argmin(fine))
        raise ValueError(f"{name} must be {wanted}, got {values[j]:g} for {describe_column(j, problem.labels)}.")


def read_factors(penalty_factor: Any, problem: Problem) -> Floats | None:
    if penalty_factor is None:
        return None
    factors = per_column(penalty_factor, "penalty_factor", problem, 1.0)
    require_each(factors >= 0, "penalty_factor", ">= 0", factors, problem)
    return factors


def read_bounds(bounds: Any, positive: bool, problem: Problem) -> tuple[Floats | None, Floats | None]:
    if bounds is None:
        return np.zeros(problem.n_columns) if positive else None, None
    if isinstance(bounds, (str, dict)) or not hasattr(bounds, "__len__") or len(bounds) != 2:
        raise ValueError(f"bounds must be a pair (lower, upper), got {bounds!r}.")
    lowers, uppers = (
        per_column(none if side is None else side, "bounds", problem, none)
        for side, none in zip(bounds, (-np.inf, np.inf), strict=True)
    )
    require_each(lowers <= 0, "The lower of bounds", "<= 0", lowers, problem)
    require_each(uppers >= 0, "The upper of bounds", ">= 0", uppers, problem)
    return np.zeros(problem.n_columns) if positive else lowers, uppers
