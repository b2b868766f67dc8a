from collections.abc import Callable
from typing import Any, final

from ..._base.types import Floats, Indices
from ..data.columns import Columns
from .smooth_objective import SmoothObjective

@final
class RemoteColumns(Columns): ...

@final
class RemoteObjective(SmoothObjective):
    def __init__(
        self, judge: SmoothObjective, unfitted: SmoothObjective, n_rows: int, ask: Callable[..., Any]
    ) -> None: ...
    @property
    def null_intercepts(self) -> Floats | None: ...
    def find_null_gradient(self, known: Floats | None) -> None: ...

def evaluate_part(
    objective: SmoothObjective,
    columns: Indices,
    values: Floats,
    intercepts: Floats,
    traced: int,
    share: float,
    widths: Floats | None,
) -> tuple[Floats, Floats, tuple[Floats, Floats, float] | None]: ...
