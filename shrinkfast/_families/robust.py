"""The families that an outlying y cannot pull far."""

from typing import TYPE_CHECKING

import numpy as np

from .._base.parameters import Allowed, number
from .._base.types import Array, Data, Floats
from .adjustable import AdjustableFamily
from .base import FirstPass, Information, Observed, Response

if TYPE_CHECKING:
    from .._core.data.columns import Columns
    from .._core.model.loss import Loss
    from .._core.model.smooth_objective import SmoothObjective

QUANTILE = Allowed("a number between 0 and 1", lambda v: number(0, 1, above=True).contains(v) and v < 1)


class Huber(AdjustableFamily):
    """Squared error for residuals within `delta`, which is in the units of y, and absolute error beyond; for `GLM`."""

    name, error_name = "huber", "Huber deviance"

    def __init__(self, delta: float) -> None:
        number(1e-140, 1e140).check("delta", delta)
        self.delta = float(delta)

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        return super().read(y, n_rows, False)

    def loss(self, observed: Observed, spread: float = 1.0) -> "Loss":
        from .._core.model.loss import HuberLoss

        return HuberLoss(observed.less_offsets(), None, spread, -self.delta, self.delta)

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        from .._core.model.pointwise import PointwiseObjective

        y = observed.less_offsets()
        centre = _quantile(y, observed.weights, 0.5) if first.fit_intercept else 0.0
        return PointwiseObjective(columns, self.loss(observed, _spread(observed.used(y) - centre)), centre)

    def information(self, observed: Observed, fits: Floats) -> Information:
        residuals = observed.less_offsets() - fits
        pulls = residuals.clip(-self.delta, self.delta)
        return Information((pulls == residuals).astype(float), pulls**2)


class Quantile(AdjustableFamily):
    """The pinball loss, whose fit is the quantile `q` of y; for `GLM`."""

    name, error_name, has_kink = "quantile", "quantile deviance", True

    def __init__(self, q: float = 0.5) -> None:
        QUANTILE.check("q", q)
        self.q = float(q)

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        return super().read(y, n_rows, False)

    def loss(self, observed: Observed, spread: float = 1.0, at_kink: float = 0.0) -> "Loss":
        from .._core.model.loss import QuantileLoss

        return QuantileLoss(observed.less_offsets(), None, spread, self.q - 1, self.q, at_kink)

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        from .._core.model.pointwise import PointwiseObjective

        y, shares, centre, at_kink = observed.less_offsets(), observed.shares(), 0.0, 0.0
        if first.fit_intercept:  # the rows at the quantile make the residuals sum to zero
            centre = _quantile(y, observed.weights, self.q)
            others = self.q * shares[y > centre].sum() + (self.q - 1) * shares[y < centre].sum()
            at_kink = min(max(-others / shares[y == centre].sum(), self.q - 1), self.q)
        return PointwiseObjective(columns, self.loss(observed, _spread(observed.used(y) - centre), at_kink), centre)

    def information(self, observed: Observed, fits: Floats) -> Information:
        """Powell's kernel estimate of each row's density at its quantile, with Hall and Sheather's bandwidth."""
        from statistics import NormalDist

        normal, residuals = NormalDist(), observed.less_offsets() - fits
        used, z = observed.used(residuals), normal.inv_cdf(self.q)
        reach = (normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1) / len(used)) ** (1 / 3)
        while not 0 < self.q - reach < self.q + reach < 1:
            reach /= 2
        spread = min(used.std(ddof=len(used) > 1), np.ptp(np.quantile(used, [0.25, 0.75])) / 1.34)
        width = (normal.inv_cdf(self.q + reach) - normal.inv_cdf(self.q - reach)) * spread
        densities = np.exp(-0.5 * (residuals / width) ** 2) / (width * np.sqrt(2 * np.pi)) if width else 0 * residuals
        return Information(densities, np.full(len(fits), self.q * (1 - self.q)))

    def derivatives(self, observed: Observed, fits: Floats) -> tuple[Floats, Floats]:
        """The curvature is the density of the residuals at zero, if they have the distribution of this loss."""
        residuals = observed.less_offsets() - fits[0]
        return np.where(residuals > 0, self.q, self.q - 1), np.full(
            len(residuals), self.q * (1 - self.q) / _spread(observed.used(residuals))
        )

    def ties_at_no_fit(self, observed: Observed, fit_intercept: bool) -> bool:
        """Whether so many rows are at the kink that their residuals are not determined."""
        y = observed.less_offsets()
        centre = _quantile(y, observed.weights, self.q) if fit_intercept else 0.0
        return bool(np.count_nonzero(observed.used(y) == centre) > fit_intercept)


def _quantile(y: Floats, weights: Floats | None, q: float) -> float:
    """The least y that has that share of the weight at or below it."""
    if weights is None:
        rank = min(int(np.ceil(q * len(y))), len(y)) - 1
        return float(np.partition(y, rank)[rank])
    order = np.argsort(y)
    below = np.cumsum(weights[order])
    return float(y[order[np.searchsorted(below, q * below[-1])]])


def _spread(residuals: Floats) -> float:
    sizes = np.abs(residuals[residuals != 0])
    return _quantile(sizes, None, 0.5) if len(sizes) else 1.0
