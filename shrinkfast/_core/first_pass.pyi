from .._base.types import Floats, Indices
from .matrix import Matrix
from .team import Team

VERDICTS: tuple[int, int, int, int]

def column_sums(
    X: Matrix, y: Floats, weights: Floats | None, total_weight: float, origin: Floats, team: Team
) -> tuple[Floats, Floats, Floats]: ...
def guess_origin(X: Matrix, rows: Indices | None, Y: Floats, weights: Floats | None) -> Floats: ...
def judge(origin: Floats, offset: Floats, variances: Floats, far: float) -> tuple[int, int]: ...
