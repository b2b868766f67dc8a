from typing import final

from .._base.types import Array, Floats
from .team import Team

@final
class CompiledTree:
    def __new__(
        cls, X: Array, p: float, scale: Floats, leaf_size: int, limit: float, team: Team
    ) -> CompiledTree: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nbytes(self) -> int: ...
    def points(self) -> Array: ...
