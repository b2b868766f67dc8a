from typing import final

from ..._base.types import Floats, Matrix
from .scan import Scanner

INFINITE_KEY: float

@final
class GivenTable(Scanner):
    def __init__(self, table: Floats) -> None: ...

@final
class GivenGraph(Scanner):
    def __init__(self, graph: Matrix) -> None: ...

@final
class RowsWithGaps(Scanner):
    def __init__(self, columns: Floats, queries: Floats) -> None: ...
