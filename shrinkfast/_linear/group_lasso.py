"""The group lasso."""

from typing import Any

import numpy as np

from .._base.parameters import estimator, parameter
from .._data.problem import Problem
from .lasso import FEATURE_GROUPS_DOC, Grouped
from .penalized import Budgeted


@estimator
class GroupLasso(Grouped, Budgeted):
    """Least squares with a penalty that keeps or drops whole groups of columns.

    Minimizes  sum_i w_i (y_i - b0 - x_i'b)^2 / (2 sum w)
               + alpha sum_g f_g ((1 - within) sqrt(size_g) |b_g|_2 + within |b_g|_1).

    Without `feature_groups`, the levels of each categorical column are a group, and any other column is alone.
    `penalty_factor` may also be given by group.

    Fitted: `coef_`, `intercept_`, `dual_gap_`, `n_iter_`, and with a budget `alpha_`.

    >>> sf.GroupLasso(0.3, feature_groups=[0, 0, 1, 1]).fit(X, y).coef_.round(1)
    array([ 2.5, -1.5,  0. ,  0. ])
    """

    feature_groups: Any = parameter(FEATURE_GROUPS_DOC, default=None, kw_only=False)

    def _feature_groups(self, problem: Problem) -> Any:
        if self.feature_groups is None and problem.encoding is not None:
            return np.arange(len(problem.encoding.labels))
        return self.feature_groups
