from typing import final

from ..._base.types import Floats
from ..data.columns import Columns
from .loss import Loss
from .smooth_objective import SmoothObjective

@final
class PointwiseObjective(SmoothObjective):
    def __init__(self, columns: Columns, loss: Loss, intercept: float, null_gradient: Floats | None = None) -> None: ...
    @property
    def scales_of_loss(self) -> tuple[float, float]: ...
