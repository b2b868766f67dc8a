"""What the compiled solvers return."""

from typing import NamedTuple

from .._base.types import Floats, Indices


class Trace(NamedTuple):
    """`values` has a row for each point and a column for each of `columns`."""

    columns: Indices
    values: Floats
    facts: Floats  # rows: alpha, intercept, mean squared residual, certificate, sweeps
