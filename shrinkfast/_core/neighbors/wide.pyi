from typing import final

from ..._base.types import Array
from .rounded import RoundedRows
from .scan import Scanner

@final
class WideRows(Scanner):
    def __init__(self, points: RoundedRows, queries: Array) -> None: ...
