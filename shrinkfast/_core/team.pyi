from collections.abc import Callable, Iterable
from typing import TypeVar, final

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

class Stopped(Exception): ...

@final
class Team:
    def __new__(cls, count_threads: Callable[[], int] | None = None) -> Team: ...
    @property
    def size(self) -> int: ...
    def map(self, function: Callable[[_Item, Team], _Result], items: Iterable[_Item], work: float) -> list[_Result]: ...
