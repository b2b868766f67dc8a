"""The checks of the group and multi-task penalties."""

import numpy as np

import shrinkfast as sf
from tests.groups.truth import GroupTruth
from tests.stress import losses


def _grouping(rng, family, options, p):
    """From single columns to one group of them all, scattered or in order."""
    numbers = rng.integers(rng.choice([1, 2, 1 + p // 4, 1 + p // 4, p]), size=p)
    settings = {"feature_groups": np.sort(numbers) if rng.random() < 0.3 else numbers}
    settings |= {"within": rng.choice([0, 0, 0, 0.3, 0.99]), "l1_ratio": rng.choice([1, 1, 1, 0.5])}
    if "penalty_factor" in options:
        choices = [0 if family == "gaussian" else 0.01, 0.5, 1, 1, 3, np.inf]
        settings["penalty_factor"] = np.where(
            rng.random(p) < 0.1, np.inf, rng.choice(choices, p + 2)[settings["feature_groups"]]
        )
    if family == "multinomial" and rng.random() < 0.7:
        settings |= {"grouped": True} | ({"feature_groups": np.arange(p)} if rng.random() < 0.6 else {})
    return settings


def group_lasso(rng, X, y, weights, settings, truth):
    size = float(truth.y_norm) or 1.0
    losses.check_path(rng, "gaussian", X, y, weights, settings, truth, size, size, grouping=_grouping)


def multi_task(rng, X, y, weights, settings, truth):
    """Targets may be copies, constant, or in units far apart."""
    size, (n, p) = float(truth.y_norm) or 1.0, X.shape
    kinds = [y, -2 * y, np.full(n, size), y + size * rng.normal(size=n), size * rng.normal(size=n), 1e-6 * y[::-1]]
    Y = np.column_stack(
        [kinds[k] for k in rng.choice(6, rng.choice([1, 2, 2, 3, 9]), p=[0.2, 0.1, 0.1, 0.3, 0.2, 0.1])]
    )
    options = {"l1_ratio": rng.choice([1, 1, 1, 0.5, 0])} | settings
    if rng.random() < 0.3:
        options["penalty_factor"] = rng.choice([0, 0.5, 1, 1, 1, 3, np.inf], p)
    if rng.random() < 0.5:
        grid = {"alphas": int(rng.choice([5, 20])), "eps": rng.choice([1e-2, 1e-5])}
    else:
        grid = {"alphas": [size * float(np.median(truth.norms / truth.scales) or 1) * 10.0 ** -rng.integers(6)]}
    path = sf.MultiTaskElasticNet(**options).path(X, Y, sample_weight=weights, **grid)
    truth = GroupTruth("gaussian", X, Y, weights, **options)
    for k in {len(path) // 2, len(path) - 1}:
        truth.check(path.alphas[k], path.intercepts[k], path.coefs[k], path.dual_gaps[k])


def groups_under_smooth_losses(rng, *problem):
    rng.choice([losses.logistic, losses.multinomial, losses.tweedie, losses.cox])(rng, *problem, grouping=_grouping)


def groups_under_robust_losses(rng, X, *others):
    is_small = sum(X.shape) < 1300  # for the cone program that is the truth of a quantile fit
    rng.choice([losses.huber, losses.quantile if is_small else losses.huber])(rng, X, *others, grouping=_grouping)


CHECKS = [group_lasso, multi_task, groups_under_smooth_losses, groups_under_robust_losses]
