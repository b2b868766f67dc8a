from ..._base.types import Floats, Indices
from ..runtime.team import Team
from .coarse import CoarseMatrix
from .matrix import Matrix

VERDICTS: tuple[int, int, int, int]

def column_sums(
    X: Matrix,
    y: Floats,
    weights: Floats | None,
    total_weight: float,
    origin: Floats,
    team: Team,
    coarse: CoarseMatrix | None = None,
) -> tuple[Floats, Floats, Floats]: ...
def guess_origin(X: Matrix, rows: Indices | None, Y: Floats, weights: Floats | None) -> Floats: ...
def judge(origin: Floats, offset: Floats, variances: Floats, far: float) -> tuple[int, int]: ...
