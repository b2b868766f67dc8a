from ..._base.types import Floats

def add_moments(values: Floats, weights: Floats, first: Floats, second: Floats) -> None: ...
def add_errors(
    along: Floats,
    residuals: Floats,
    complements: Floats,
    weights: Floats,
    lost: Floats,
    coordinates: Floats,
    first: Floats,
    second: Floats,
) -> None: ...
