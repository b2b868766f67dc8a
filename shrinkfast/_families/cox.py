"""The family of survival times, and Harrell's C."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from .._base.classes import as_labels, distinct_labels
from .._base.inputs import as_floats, check_finite, require_target
from .._base.types import Array, Data, Floats, Indices
from .base import Family, FirstPass, Observed, Response, require_each_row
from .risk_sets import RiskSets

if TYPE_CHECKING:
    from .._core.data.columns import Columns
    from .._core.model.smooth_objective import SmoothObjective

_LEAVES, _ENTERS, _DIES = range(3)  # as `count_pairs` numbers them


class Cox(Family):
    name, error_name, is_quadratic, has_times = "cox", "partial-likelihood deviance", False, True
    divergence = "The partial likelihood is monotone"

    def __init__(self, ties: str = "efron") -> None:
        self.efron = ties == "efron"

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        table = _as_table(y, n_rows)
        events, spans = np.ascontiguousarray(table[:, -1]), np.zeros((n_rows, 3))
        remedy = "Its columns are (time, event) or (start, stop, event)."
        require_each_row((events == 0) | (events == 1), "An event must be 1, or 0 if censored", events, remedy)
        spans[:, 0], spans[:, 1] = table[:, 0] if table.shape[1] == 3 else -np.inf, table[:, -2]
        if table.shape[1] == 2:
            require_each_row(spans[:, 1] >= 0, "A survival time must be zero or more", spans[:, 1])
        else:
            require_each_row(spans[:, 0] < spans[:, 1], "Each stop must be after its start", spans[:, 1])
        return Response(events, spans=spans)

    def fold_labels(self, y: Floats) -> Indices:
        return y.astype(np.intp)

    def check_fit_exists(self, observed: Observed) -> None:
        if not observed.used(observed.y).any():
            raise ValueError(
                "The rows to fit are all censored, which says nothing of risk. In cross-validation, each fold must "
                "train on an event."
            )

    def risk_sets(self, observed: Observed) -> RiskSets:
        return RiskSets(observed, self.efron)

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        from .._core.model.cox import CoxObjective

        return CoxObjective(columns, self.risk_sets(observed).likelihood())

    def deviances(self, observed: Observed, fits: Floats) -> Floats:
        return self.risk_sets(observed).likelihood().deviances(np.ascontiguousarray(fits[:, 0]))

    def derivatives(self, observed: Observed, fits: Floats) -> tuple[Floats, Floats]:
        """The curvature is that of the Poisson model with the same expected deaths."""
        masses, shares = self.risk_sets(observed).likelihood().masses_and_sums(fits[0])[0], observed.shares()
        expected = np.divide(masses, shares, out=np.zeros(len(shares)), where=shares > 0)
        return observed.y - expected, np.maximum(expected, 1e-3)


def _as_table(y: Data, n_rows: int) -> Floats:
    require_target(y)
    if isinstance(y, np.ndarray) and y.dtype.names:  # scikit-survival has the event first, as its only boolean
        fields = sorted(y.dtype.names, key=lambda name: y.dtype[name].kind == "b")
        y = np.column_stack([as_floats(y[name], "y") for name in fields])
    table = as_floats(y, "y")
    if table.ndim != 2 or table.shape[1] not in (2, 3):
        raise ValueError(f"y must have the columns (time, event) or (start, stop, event), but has shape {table.shape}.")
    if len(table) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(table)}. Give one value for each row.")
    check_finite(table, "y")
    return table


def in_strata(response: Response, strata: Data) -> Response:
    if strata is None:
        return response
    assert response.spans is not None
    labels, response.spans[:, 2] = distinct_labels(as_labels(strata, len(response.values), "strata"), "strata")
    return response._replace(strata=labels)


def concordance(observed: Observed) -> Callable[[Floats], float]:
    """Harrell's C, as a function of the risks; NaN if no pair can be compared.

    A death is compared with each row of its stratum that is then at risk and does not die at the same time. A pair
    weighs the product of its rows' weights, and equal risks count a half.
    """
    from .._core.model.concordance import count_pairs

    assert observed.spans is not None
    weights, rows = observed.shares(), observed.used(np.arange(len(observed.y), dtype=np.intp))
    starts, stops, strata = observed.spans[rows].T
    died = observed.y[rows] > 0
    leaves = np.isfinite(starts) | strata.any()
    # At one time: rows leave, the censored enter, the dead are compared, and then they enter too.
    steps = [(leaves, starts, _LEAVES), (~died, stops, _ENTERS), (died, stops, _DIES), (died, stops, _ENTERS)]
    who = np.concatenate([np.flatnonzero(some) for some, _, _ in steps])
    order = np.lexsort((-np.concatenate([times[some] for some, times, _ in steps]), strata[who]))
    actions = np.concatenate([np.full(np.count_nonzero(some), action, np.int8) for some, _, action in steps])[order]
    who = rows[who[order]]

    def of(risks: Floats) -> float:
        ranked, ranks = np.argsort(risks), np.empty(len(risks), np.intp)
        ranks[ranked] = np.cumsum(np.diff(risks[ranked], prepend=risks[ranked[0]]) > 0)
        agreeing, compared = count_pairs(who, actions, ranks, weights)
        return agreeing / compared if compared > 0 else np.nan

    return of
