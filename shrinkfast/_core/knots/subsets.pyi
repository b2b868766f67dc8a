from ..._base.types import Floats, Indices
from ..runtime.team import Team

def best_subsets(factor: Floats, largest: int, team: Team) -> Indices: ...
