from typing import final

from ..._base.types import Array, Floats

@final
class PartialLikelihood:
    def __init__(
        self,
        sources: Array,
        targets: Array,
        scales: Floats,
        n_nodes: int,
        shares: Floats,
        weights: Floats,
        deaths: Floats,
        offsets: Floats | None,
        floor: float,
    ) -> None: ...
    def deviances(self, fits: Floats) -> Floats: ...
    def masses_and_sums(self, fits: Floats) -> tuple[Floats, Floats]: ...
