from ..._base.types import Array, Floats, Indices
from ..runtime.team import Team
from .kdtree import CompiledTree
from .reducers import Reducer

AUTO: int
TREE: int
BRUTE: int

def answer(
    tree: CompiledTree, queries: Array, reducer: Reducer, algorithm: int, team: Team, scales: Floats | None = None
) -> None: ...
def nearest_if_plain(
    tree: CompiledTree, queries: object, k: object, algorithm: int, team: Team
) -> tuple[Floats, Indices] | None: ...
