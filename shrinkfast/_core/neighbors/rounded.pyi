from typing import final

from ..._base.types import Array, Floats
from ..runtime.team import Team

IS_FAST: bool
MAX_COLUMNS: int

@final
class RoundedRows:
    def __new__(cls, sample: Array, scale: Floats, is_cosine: bool) -> RoundedRows: ...
    @property
    def points(self) -> Array: ...
    def closeness(self) -> list[float]: ...
    def fill(self, X: Array, team: Team) -> None: ...
