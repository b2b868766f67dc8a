from typing import final

from .._base.types import Floats, Indices
from .team import Team

@final
class Cholesky: ...

def factor_in_place(matrix: Floats, team: Team) -> bool: ...
def explained(gram: Floats, columns: Indices, pulls: Floats, weakest: float, team: Team) -> float: ...
