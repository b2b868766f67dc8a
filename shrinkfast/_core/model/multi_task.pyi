from typing import final

from ..._base.types import Floats
from .objective import Objective
from .squared_error import SquaredError

@final
class MultiTaskError(SquaredError):
    def __init__(self, objectives: list[Objective]) -> None: ...
    @property
    def null_intercepts(self) -> Floats: ...
