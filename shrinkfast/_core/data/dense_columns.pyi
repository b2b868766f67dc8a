from typing import final

from ..._base.types import Floats
from ..runtime.team import Team
from .coarse import CoarseMatrix
from .columns import Columns
from .matrix import Matrix

@final
class DenseColumns(Columns):
    def __init__(
        self,
        X: Matrix,
        coarse: CoarseMatrix | None,
        weights: Floats | None,
        total_weight: float,
        means: Floats,
        variances: Floats,
        intercept: bool,
        team: Team,
    ) -> None: ...
