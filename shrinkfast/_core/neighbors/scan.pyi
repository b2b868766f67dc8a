from typing import final

from typing_extensions import disjoint_base

from ..._base.types import Floats, Indices, Matrix
from ..runtime.team import Team

@disjoint_base
class Scanner: ...

@final
class Lines:
    def __init__(self, X: Matrix) -> None: ...

@final
class GivenTable(Scanner):
    def __init__(self, table: Floats) -> None: ...

@final
class GivenGraph(Scanner):
    def __init__(self, graph: Matrix) -> None: ...

@final
class RowsWithGaps(Scanner):
    def __init__(self, columns: Floats, queries: Floats) -> None: ...

@final
class SparseRows(Scanner):
    def __init__(self, rows: Lines, columns: Lines, norms: Floats, queries: Matrix, p: float, shape: int) -> None: ...

def find_nearest(scanner: Scanner, distances: Floats, rows: Indices, team: Team, first_own: int) -> None: ...
def count_within(scanner: Scanner, radii: Floats, counts: Indices, team: Team) -> None: ...
def find_within(
    scanner: Scanner, radii: Floats, starts: Indices, distances: Floats, rows: Indices, team: Team
) -> None: ...
