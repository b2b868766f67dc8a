"""The constraint form: the alpha at which a fit spends a given budget."""

from collections.abc import Callable

import numpy as np

_STEP = 4.0
_STEPS_DOWN = 24  # to 1e-14 of the start, by when a fit that is not unique has settled on its smallest norm
_STEPS_UP = 200


def alpha_for_budget(spent: Callable[[float], float], budget: float, start: float) -> float:
    """The root of spent(alpha) = budget, to rounding, or 0 if the unpenalized fit is within the budget.

    `spent` must not increase with alpha. It is approached from `start` in steps, which keeps each fit warm.
    """
    from scipy.optimize import brentq

    known: dict[float, float] = {}

    def excess(alpha: float) -> float:
        if alpha not in known:  # the bracket's signs must not change on a second look
            known[alpha] = spent(alpha) - budget
        return known[alpha]

    high = start
    for _ in range(_STEPS_UP):
        if excess(high) <= 0:
            break
        high *= _STEP
    else:
        return high
    for step in range(_STEPS_DOWN + 1):
        low = high / _STEP if step < _STEPS_DOWN else 0.0
        if excess(low) > 0:
            return float(
                brentq(excess, low, high, xtol=1e-300, rtol=4 * np.finfo(float).eps, maxiter=500, disp=False)
            )
        high = low
    return 0.0
