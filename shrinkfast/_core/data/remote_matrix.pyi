from typing import Any, final

from ..._base.types import Indices
from .matrix import DenseMatrix, Matrix

@final
class RemoteMatrix(Matrix):
    def __new__(cls, source: Any) -> RemoteMatrix: ...
    def some_columns(self, columns: Indices) -> DenseMatrix: ...
