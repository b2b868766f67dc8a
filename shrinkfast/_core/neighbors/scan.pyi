from typing_extensions import disjoint_base

from ..runtime.team import Team
from .reducers import Reducer

@disjoint_base
class Scanner: ...

def answer(scanner: Scanner, reducer: Reducer, team: Team) -> None: ...
