"""A short run of the degenerate problems, and the seeds that once exposed a fault."""

import pytest

from tests.oracles import Truth
from tests.stress import checks, groups, losses
from tests.stress.problems import generate

FOUND = {
    "elastic_net": [10, 18, 399, 563, 2527, 3943],  # stiff ridge terms; exact dependence at alpha = 0
    "no_penalty": [2708, 3761, 4852, 6599, 817, 818, 4584],  # columns 1e14 times as long as the others
    "budget": [65, 671, 1219, 3308, 5981],  # the norm jumps within one rounding error; a weak pivot comes first
    "lars": [105, 734, 809, 1017, 3910, 6733, 381, 1493, 96],  # many copies of a member; stagewise below rounding level
    "stepwise": [47, 246],
    "other_penalties": [2767, 3314, 113584],  # a column so small that only its penalty matters; an endless swap
    "ridge": [877, 1353, 2332, 3190, 677, 818, 4272, 10631, 18471, 23939],  # units 13 orders of magnitude apart
    "logistic": [411, 1007, 5111, 200563],  # a step crosses a row that had no curvature
    # A Hessian that disagrees with the rows; a class without weight; a weak ridge that passes for stiff.
    "multinomial": [15, 18, 181, 183, 200776],
    # Offsets leave no fit far out; predictors of -700; a step so far that its rise passes for rounding error.
    "tweedie": [196, 286, 1347, 200090, 205003, 302254],
    "huber": [66, 82, 300264],
    # A start at the optimum; Mehrotra's rule diverges, or goes round in circles; a decomposition loses five digits.
    "quantile": [20, 32, 377, 514, 20565],
    "cox": [18],
    "composite": [118, 367],
    "group_lasso": [1285, 2038],
    "groups_under_smooth_losses": [1618],
    "groups_under_robust_losses": [82, 169, 181, 50055, 50115],  # the last two have a y of zeros
}
# Past a limit in the docs: dependent columns whose L1 terms are under 1e-9 of their norms, columns that agree to seven
# digits, or a ridge that is lost in a column's rounding. They must warn.
PAST_A_LIMIT = {"positive_ridge": [155], "logistic": [200563], "quantile": [50], "quantile_in_bands": [50]}


EACH_CHECK = pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)


@EACH_CHECK
def test_the_seeds_that_exposed_a_fault(check):
    assert_certified(check, [*FOUND.get(check.__name__, []), *PAST_A_LIMIT.get(check.__name__, []), *range(5)])


@pytest.mark.slow
@EACH_CHECK
def test_the_first_seeds(check):
    assert_certified(check, range(60 if check in losses.CHECKS + groups.CHECKS else 250))


def assert_certified(check, seeds):
    warned = [seed for seed in seeds if checks.run(check, seed)]
    expected = set(PAST_A_LIMIT.get(check.__name__, [])) & set(seeds)
    assert expected <= set(warned)
    for seed in set(warned) - expected:  # only a direction that is lost in rounding error excuses a warning
        X, y, weights, settings = generate(seed)
        assert Truth(X, y, weights, **settings).is_barely_independent(), seed
