"""Errors on held-out rows that need no scorer: the scores known by name, and the squared error from moments."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .._base.types import Floats
from .._core.data.held_out import squared_errors
from .._data.problem import Problem
from .._data.summary import Summary
from .._families.base import Family, Observed
from .._families.named import family_of
from .._paths.solution_path import SolutionPath

_EPSILON = np.finfo(float).eps
# From the linear predictors by point, class and row, with any offsets already added. Higher is better.
Score: TypeAlias = Callable[[Floats, Observed], Floats]


def _accuracy(predictors: Floats, rows: Observed) -> Floats:
    if predictors.shape[1] > 1:
        hits = predictors.argmax(axis=1) == rows.y
    else:
        hits = np.where(predictors[:, 0] > 0, rows.y, 1 - rows.y)
    return np.asarray(np.einsum("mi,i->m", hits, rows.shares()))


def _negative_log_loss(predictors: Floats, rows: Observed) -> Floats:
    if predictors.shape[1] > 1:
        return -0.5 * family_of("multinomial").deviances(rows._replace(offsets=None), predictors)
    odds = predictors[:, 0]
    losses = np.log1p(np.exp(-np.abs(odds))) + np.abs(odds) * np.where(odds > 0, 1 - rows.y, rows.y)
    return -np.asarray(np.einsum("mi,i->m", losses, rows.shares()))


def _chances(predictors: Floats) -> Floats:
    """By point, class and row."""
    return family_of("multinomial").mean(predictors.swapaxes(1, 2)).swapaxes(1, 2)


def _negative_brier_score(predictors: Floats, rows: Observed) -> Floats:
    """With more than two classes, the sum over them, as in scikit-learn."""
    if (n_classes := predictors.shape[1]) > 1:
        errors = ((_chances(predictors) - (rows.y == np.arange(n_classes)[:, None])) ** 2).sum(axis=1)
        errors /= 2 if n_classes == 2 else 1
    else:
        errors = (family_of("binomial").mean(predictors[:, 0]) - rows.y) ** 2 + rows.y * (1 - rows.y)
    return -np.asarray(np.einsum("mi,i->m", errors, rows.shares()))


def _area_under_roc(predictors: Floats, rows: Observed) -> Floats:
    """With several classes, the mean over those in these rows of each against the rest."""
    if predictors.shape[1] == 1:
        return _area(predictors[:, 0], rows.y, rows.shares())
    chances, present = _chances(predictors), np.flatnonzero(rows.class_shares())
    return np.asarray(np.mean([_area(chances[:, k], 1.0 * (rows.y == k), rows.shares()) for k in present], axis=0))


def _area(odds: Floats, y: Floats, weights: Floats) -> Floats:
    """The chance that a row of the second class has the higher odds than one of the first. A tie counts a half."""
    second, first = weights * y, weights * (1 - y)
    areas = np.full(len(odds), np.nan)
    if not (second.any() and first.any()):
        return areas
    for k, values in enumerate(odds):
        level = np.unique(values, return_inverse=True)[1]
        tied = np.bincount(level, first)
        areas[k] = np.sum(np.bincount(level, second) * (np.cumsum(tied) - tied / 2))
    return np.asarray(areas / (second.sum() * first.sum()))


def _concordance(predictors: Floats, rows: Observed) -> Floats:
    """Harrell's C. Any other y counts as a time of death, which a higher predictor should make later."""
    from .._families.cox import concordance

    if rows.spans is None:
        spans = np.column_stack([np.full(len(rows.y), -np.inf), rows.y, np.zeros(len(rows.y))])
        predictors, rows = -predictors, Observed(np.ones(len(spans)), rows.weights, None, spans)
    return np.array([*map(concordance(rows), predictors[:, 0])])


CLASS_SCORES: dict[str, Score] = {
    "accuracy": _accuracy,
    "concordance": _area_under_roc,
    "neg_brier_score": _negative_brier_score,
    "neg_log_loss": _negative_log_loss,
    "roc_auc": _area_under_roc,
    "roc_auc_ovr": _area_under_roc,
}


def own_score(family: Family, scoring: object) -> Score | None:
    """None unless it is a name that needs no model."""
    if not isinstance(scoring, str):
        return None
    if family.has_classes:
        return CLASS_SCORES.get(scoring)
    if scoring != "concordance" and family.has_times:
        raise ValueError(f"scoring for a Cox model is None, 'concordance' or a function, got {scoring!r}.")
    return _concordance if scoring == "concordance" else None


def errors_from_summary(test: Summary, train: Problem, path: SolutionPath) -> tuple[Floats, Floats]:
    """The mean squared errors, as the residual's variance plus its squared mean, and their rounding error."""
    assert test.xx is not None
    means = test.mean_from(train.summary()) if train.fit_intercept else test.means
    found = squared_errors(test.xx, test.xy, test.variances, means, path._columns, path._stacked(), train.team)
    errors, terms = found.reshape(2, len(path), train.n_targets)
    return errors, _EPSILON * terms
