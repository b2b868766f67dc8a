from typing import Any, Self, final

from typing_extensions import disjoint_base

from ..._base.types import Floats

@disjoint_base
class Loss:
    def __new__(cls, y: Floats, offsets: Floats | None, *settings: Any) -> Self: ...
    def take_scales(self, reach: float, cap: float) -> None: ...
    def deviances(self, fits: Floats, weights: Floats) -> Floats: ...
    def derivatives(self, fits: Floats) -> tuple[Floats, Floats]: ...

@final
class LogisticLoss(Loss): ...

@disjoint_base
class PowerLoss(Loss): ...

@final
class TweedieLoss(PowerLoss):
    def __new__(cls, y: Floats, offsets: Floats | None, power: float) -> Self: ...

@final
class IdentityTweedieLoss(PowerLoss):
    def __new__(cls, y: Floats, offsets: Floats | None, power: float, reach: float) -> Self: ...

@disjoint_base
class RobustLoss(Loss): ...

@final
class HuberLoss(RobustLoss):
    def __new__(cls, y: Floats, offsets: None, spread: float, low: float, high: float) -> Self: ...

@final
class QuantileLoss(RobustLoss):
    def __new__(cls, y: Floats, offsets: None, spread: float, low: float, high: float, at_kink: float) -> Self: ...
