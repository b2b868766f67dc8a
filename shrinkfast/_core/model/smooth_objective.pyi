from typing_extensions import disjoint_base

from ..._base.types import Floats, Indices
from .objective import Objective

@disjoint_base
class SmoothObjective(Objective):
    def hessian(self, columns: Indices, values: Floats) -> Floats: ...
