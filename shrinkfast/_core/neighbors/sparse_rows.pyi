from typing import final

from ..._base.types import Matrix
from .scan import Scanner

@final
class SparsePoints:
    def __init__(self, X: Matrix, p: float, shape: int) -> None: ...

@final
class SparseRows(Scanner):
    def __init__(self, points: SparsePoints, queries: Matrix) -> None: ...
