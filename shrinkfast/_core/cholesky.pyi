from typing import final

from .._base.types import Floats
from .team import Team

@final
class Cholesky: ...

def factor_in_place(matrix: Floats, team: Team) -> bool: ...
