from typing import Any, final

from typing_extensions import disjoint_base

from .._base.types import Array, Floats
from .team import Team

@disjoint_base
class Matrix:
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def n_stored(self) -> int: ...
    def predict(self, coefs: Floats, intercepts: Floats, team: Team) -> tuple[Floats, bool]: ...
    def correlate(self, vectors: Floats, shift: Floats, team: Team) -> Floats: ...

@final
class DenseMatrix(Matrix):
    def __new__(cls, array: Any) -> DenseMatrix: ...

@final
class SparseMatrix(Matrix):
    def __new__(cls, matrix: Any) -> SparseMatrix: ...

def inspect_indices(starts: Array, indices: Array, length: int) -> str: ...
