"""What the compiled solvers return."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Indices


class Trace(NamedTuple):
    """`values` has a row for each point and a column for each of `columns`. The rest have an entry for each point.

    In a fit to several classes, `values` and `intercepts` have an axis of those after the first.
    """

    columns: Indices
    values: Floats
    alphas: Floats
    intercepts: Floats
    deviances: Floats  # twice the mean loss: for squared error, the mean squared residual
    curvatures: Floats  # of the loss, as a mean over the rows
    certificates: Floats  # what `tol` bounds: the duality gap as a share of `left`, or the stationarity measure
    left: Floats  # to explain: twice the objective
    sweeps: Floats

    @staticmethod
    def joined(traces: "Sequence[Trace]") -> "Trace":
        """Their points, one after another."""
        if len(traces) == 1:
            return traces[0]
        columns = np.unique(np.concatenate([trace.columns for trace in traces]))
        values = [np.zeros((*trace.intercepts.shape, len(columns))) for trace in traces]
        for spread, trace in zip(values, traces, strict=True):
            spread[..., np.searchsorted(columns, trace.columns)] = trace.values
        facts = zip(*(trace.facts for trace in traces), strict=True)
        return Trace(columns, np.concatenate(values), *map(np.concatenate, facts))

    @property
    def facts(self) -> tuple[Floats, ...]:
        """The arrays that have one number for each point."""
        return self[2:]

    def gaps(self, convex: bool) -> Floats:
        """What users see: the duality gap in the objective's units, or the stationarity measure."""
        return self.certificates * self.left if convex else self.certificates

    def points(self, indices: Indices) -> "Trace":
        """Some of the points, each with the sweeps of those skipped before it."""
        values = self.values[indices]
        kept = values.any(axis=tuple(range(values.ndim - 1)))
        chosen = Trace(self.columns[kept], values.compress(kept, axis=-1), *(fact[indices] for fact in self.facts))
        return chosen._replace(sweeps=np.diff(self.sweeps.cumsum()[indices], prepend=0))
