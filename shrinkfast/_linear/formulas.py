"""Thresholding functions, and conversions from other ways to write the elastic net."""

import numpy as np

from .._base.inputs import as_floats, as_targets, as_weights
from .._base.parameters import integer, number
from .._base.types import Data, Floats


def soft_threshold(z: Data, t: Data) -> Floats:
    """z moved toward zero by t, and 0 where |z| <= t: the lasso on orthonormal columns."""
    values, threshold = _read(z, t)
    return np.where(np.abs(values) <= threshold, 0.0, values - np.copysign(threshold, values))[()]


def hard_threshold(z: Data, t: Data) -> Floats:
    """z, or 0 where |z| <= t: best-subset selection on orthonormal columns."""
    values, threshold = _read(z, t)
    return np.where(np.abs(values) <= threshold, 0.0, values)[()]


def _read(z: Data, t: Data) -> tuple[Floats, Floats]:
    threshold = as_floats(t, "t")
    if not (threshold >= 0).all():
        raise ValueError(f"The threshold t must be >= 0, got {t!r}.")
    return as_floats(z, "z"), threshold


def from_textbook(lam: float, n: int, ridge_share: float = 0) -> dict[str, float]:
    """`ElasticNet`'s parameters for RSS + lam sum (a b^2 + (1 - a) |b|) on n rows, where a is `ridge_share`."""
    number(0).check("lam", lam)
    (integer(1) | number(0, above=True)).check("n", n)
    number(0, 1).check("ridge_share", ridge_share)
    return _elastic_net(lam, (1 - ridge_share) / (2 * n), ridge_share / n)


def from_glmnet(
    lam: float, alpha: float, y: Data, *, sample_weight: Data = None, fit_intercept: bool = True
) -> dict[str, float]:
    """`ElasticNet`'s parameters for glmnet's `lambda` and `alpha`. glmnet scales y, which alters its ridge term.

    glmnet also standardizes by default, and rescales its penalty factors to sum to the number of columns.
    """
    number(0).check("lam", lam)
    number(0, 1).check("alpha", alpha)
    values = as_floats(y, "y")
    target = as_targets(values, len(np.atleast_1d(values)), many=False)[0]
    weights = as_weights(sample_weight, len(target))
    if len(target) == 0 or (np.ptp(target) == 0 and (fit_intercept or target[0] == 0)):
        raise ValueError("y is empty or constant, so glmnet's penalty, which divides by its spread, is undefined.")
    centred = target - fit_intercept * np.average(target, weights=weights)
    return _elastic_net(lam, alpha, (1 - alpha) / np.sqrt(np.average(centred**2, weights=weights)))


def _elastic_net(lam: float, l1: float, l2: float) -> dict[str, float]:
    return {"alpha": float(lam * (l1 + l2)), "l1_ratio": float(l1 / (l1 + l2))}
