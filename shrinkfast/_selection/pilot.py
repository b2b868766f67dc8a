"""A cross-validated lasso, for methods that need its noise variance or its fit."""

from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._data import weighted_rows as rows
from .._data.problem import Problem
from .._paths.solution_path import SolutionPath
from .path_cv import LassoCV

_FOLDS = 10
_FULLEST = 0.75  # nonzeros for each row, beyond which too little residual is left


class Pilot(NamedTuple):
    path: SolutionPath
    point: int
    noise_variance: float


def cross_validated_lasso(problem: Problem, purpose: str, positive: bool = False) -> Pilot:
    """The noise variance is RSS / (n - nonzeros - 1), where n is the sum of the weights (Reid, Tibshirani and
    Friedman, 2016). The folds are shuffled, the same way each time."""
    problem.rows(purpose)
    summary = problem.summary()
    if min(summary.n_rows, summary.weight) < 3:
        raise ValueError(
            f"{purpose} needs at least 3 rows, and weights that add up to 3, got n_samples={summary.n_rows}."
        )
    search = LassoCV(cv=min(_FOLDS, problem.n_rows), shuffle=True, random_state=0, positive=positive)
    fitted = search._search_rows(search._checked_model(), problem, None, None)
    path, errors = fitted["path_"], fitted["cv_curve_"].mean
    left: Floats = summary.weight - path.nonzeros - problem.fit_intercept
    point = int(np.argmin(np.where(left >= (1 - _FULLEST) * summary.weight, errors, np.inf)))
    square = (1 - path.r2[point]) * rows.squares(problem)[-1]
    return Pilot(path, point, float(summary.weight * square / left[point]))
