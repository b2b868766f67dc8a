from typing import final

from ..._base.types import Floats
from ..data.columns import Columns
from .smooth_objective import SmoothObjective

@final
class MultinomialObjective(SmoothObjective):
    def __init__(
        self, inner: Columns, y: Floats, shares: Floats, intercepts: Floats, offsets: Floats | None
    ) -> None: ...
    @property
    def null_intercepts(self) -> Floats: ...

def class_deviances(predictors: Floats, y: Floats, weights: Floats) -> Floats: ...
