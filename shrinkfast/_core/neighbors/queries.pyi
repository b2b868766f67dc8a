from ..._base.types import Array, Floats
from ..runtime.team import Team
from .kdtree import CompiledTree
from .reducers import Reducer

AUTO: int
TREE: int
BRUTE: int

def answer(
    tree: CompiledTree, queries: Array, reducer: Reducer, algorithm: int, team: Team, scales: Floats | None = None
) -> None: ...
