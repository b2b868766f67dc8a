"""The families whose variance is a power of the mean."""

import math
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from .._base.parameters import number, one_of
from .._base.types import Array, Data, Floats
from .adjustable import AdjustableFamily
from .base import FirstPass, Information, Observed, Response, require_each_row

if TYPE_CHECKING:
    from .._core.data.columns import Columns
    from .._core.model.loss import Loss
    from .._core.model.smooth_objective import SmoothObjective

POWER = number(-100, 100)
_NEARLY = 1e-7  # from a power of 1 or 2, the general formula keeps fewer digits than theirs
_LARGEST_EXPONENT = 335  # of e, in any power of y that the loss takes


class Tweedie(AdjustableFamily):
    """The family whose variance is the mean to a `power`, for `GLM`.

    1 is Poisson and 2 is Gamma; between them y may be exactly zero, as a total of claims is. Outside that range, or
    with link="identity", the loss need not be convex, and a fit is a stationary point.
    """

    name, error_name = "tweedie", "Tweedie deviance"
    divergence: ClassVar[str | None] = "Some rows, whose y is zero, are separated from the others"

    def __init__(self, power: float, link: str = "log") -> None:
        POWER.check("power", power)
        one_of("log", "identity").check("link", link)
        self.power, self.link = float(power), link

    @property
    def is_convex(self) -> bool:
        return 1 <= self.power <= 2 if self.link == "log" else self.power == 1

    @property
    def needs_positive_y(self) -> bool:
        return self.power > 0

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        values = super().read(y, n_rows, False).values
        what = f"A {self.name} y must be" if self.name != "tweedie" else f"At power {self.power:g}, y must be"
        if self.power >= 2 - _NEARLY:
            require_each_row(values > 0, f"{what} positive", values, "For zeros, use Tweedie with a power below 2.")
        elif self.power > 0:
            require_each_row(values >= 0, f"{what} zero or more", values)
        if not 0 <= self.power <= 2:
            sizes = np.abs(np.log(np.where(values > 0, values, 1))) * max(abs(2 - self.power), abs(1 - self.power))
            require_each_row(sizes < _LARGEST_EXPONENT, f"{what} nearer to 1", values, "Rescale it.")
        return Response(values)

    def check_fit_exists(self, observed: Observed) -> None:
        if not np.average(observed.y, weights=observed.weights) > 0:
            raise ValueError(
                f"y is zero or less on average in the rows to fit, but a {self.name} mean is positive. In "
                "cross-validation, each fold must train on a positive y."
            )

    def mean(self, predictors: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(predictors) if self.link == "log" else predictors

    def predictor_of(self, mean: float) -> float:
        return math.log(mean) if self.link == "log" else mean

    def information(self, observed: Observed, fits: Floats) -> Information:
        means = self.mean(fits if observed.offsets is None else fits + observed.offsets).clip(1e-140, 1e140)
        curvatures = means ** (2 * (self.link == "log") - self.power)
        pearson = observed.total((observed.y - means) ** 2 / means**self.power)
        return Information(curvatures, None, None if self.name == "poisson" else pearson)

    def null_slope(self, mean: float) -> float:
        return float(mean ** ((self.link == "log") - self.power))

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        if self.link == "identity" and (observed.offsets is not None or not first.fit_intercept):
            raise ValueError("Under link='identity' the mean must stay positive. Fit an intercept, and give no offset.")
        return super().objective(columns, observed, first)

    def loss(self, observed: Observed) -> "Loss":
        from .._core.model.loss import IdentityTweedieLoss, TweedieLoss

        power = next((whole for whole in (1.0, 2.0) if abs(self.power - whole) < _NEARLY), self.power)
        if self.link == "log":
            return TweedieLoss(observed.y, observed.offsets, power)
        return IdentityTweedieLoss(observed.y, observed.offsets, power, float(np.abs(observed.y).mean()) or 1.0)


class Poisson(Tweedie):
    name, error_name = "poisson", "Poisson deviance"

    def __init__(self) -> None:
        super().__init__(1)

    @property
    def stored(self) -> str:
        return self.name


class Gamma(Tweedie):
    name, error_name, divergence = "gamma", "Gamma deviance", None

    def __init__(self) -> None:
        super().__init__(2)

    @property
    def stored(self) -> str:
        return self.name
