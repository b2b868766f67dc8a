"""The base of the families that users make, with settings of their own."""

from typing import Any

from .._base.storage import Stored
from .base import PointwiseFamily


class AdjustableFamily(PointwiseFamily, Stored):
    """Its attributes are the arguments of its `__init__`, which checks them."""

    @property
    def stored(self) -> "str | AdjustableFamily":
        return type(self)(**vars(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), *vars(self).values()))

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(vars(type(self)(**state)))
