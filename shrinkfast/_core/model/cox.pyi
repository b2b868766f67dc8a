from typing import final

from ..data.columns import Columns
from .partial_likelihood import PartialLikelihood
from .smooth_objective import SmoothObjective

@final
class CoxObjective(SmoothObjective):
    def __init__(self, columns: Columns, likelihood: PartialLikelihood) -> None: ...
