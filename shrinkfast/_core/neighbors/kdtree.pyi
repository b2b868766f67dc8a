from typing import final

from ..._base.types import Array, Floats
from ..runtime.team import Team

AS_PLAIN: int
AS_HALF_SQUARE: int
AS_ARC: int

@final
class CompiledTree:
    def __new__(
        cls, X: Array, p: float, scale: Floats, leaf_size: int, limit: float, team: Team, shape: int
    ) -> CompiledTree: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nbytes(self) -> int: ...
    def points(self) -> Array: ...
