from collections.abc import Callable
from typing import Any, final

from ..._base.types import Floats, Indices
from .smooth_objective import SmoothObjective

@final
class RemoteObjective(SmoothObjective):
    def __init__(
        self, judge: SmoothObjective, unfitted: SmoothObjective, n_rows: int, ask: Callable[..., Any]
    ) -> None: ...
    @property
    def null_intercepts(self) -> Floats | None: ...
    def find_null_gradient(self) -> None: ...

def pull_part(
    objective: SmoothObjective, columns: Indices, values: Floats, intercepts: Floats
) -> tuple[Floats, Floats]: ...
