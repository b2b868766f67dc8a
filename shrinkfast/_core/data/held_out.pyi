from ..._base.types import Floats, Indices
from ..runtime.team import Team

def squared_errors(
    xx: Floats, xy: Floats, variances: Floats, means: Floats, columns: Indices, values: Floats, team: Team
) -> Floats: ...
