from typing import final

from typing_extensions import disjoint_base

from ..._base.types import Floats, Indices
from ..._data.column_settings import ColumnGroups

@disjoint_base
class Penalty:
    @property
    def convex(self) -> bool: ...
    @property
    def shrinks_to_zero(self) -> bool: ...
    @property
    def has_finite_conjugate(self) -> bool: ...
    @property
    def is_ridge(self) -> bool: ...
    @property
    def has_groups(self) -> bool: ...
    def curvatures(self, alphas: Floats, columns: Indices, values: Floats) -> Floats: ...
    def total(self, columns: Indices, values: Floats) -> float: ...

@final
class ElasticNetPenalty(Penalty):
    def __init__(
        self,
        l1: float,
        l2: float,
        factors: Floats | None = None,
        scales: Floats | None = None,
        lowers: Floats | None = None,
        uppers: Floats | None = None,
        groups: ColumnGroups | None = None,
    ) -> None: ...

@final
class BridgePenalty(Penalty):
    def __init__(self, q: float, factors: Floats | None = None, scales: Floats | None = None) -> None: ...

@final
class FoldedConcavePenalty(Penalty):
    def __init__(
        self, knee: float, gamma: float, factors: Floats | None = None, scales: Floats | None = None
    ) -> None: ...
