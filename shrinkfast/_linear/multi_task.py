"""The lasso and the elastic net for several targets that share their columns."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._base.parameters import estimator, ignored, number, parameter, parameter_group
from .._base.types import Data, Fitted, Floats
from .._data.column_settings import ColumnGroups, read_factors
from .._data.problem import Problem
from .._data.trace import Trace
from .._paths.descent_walk import DescentWalk
from .lasso import L1_RATIO_DOC, UnboundedElasticNet

if TYPE_CHECKING:
    from .._data.moments import Moments


@parameter_group
class ManyTargetsOnly:
    """Tells scikit-learn that y must have two axes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.target_tags.single_output = False
        return tags

    def _more_tags(self) -> dict[str, Any]:
        return {"multioutput_only": True}


@parameter_group
class MultiTaskModel(ManyTargetsOnly, UnboundedElasticNet):
    """To the solver, its targets are classes that each group spans."""

    selection: str = ignored(default="cyclic")
    random_state: Any = ignored(default=None)

    _path_takes_many_targets: ClassVar[bool] = True

    def _read(
        self, X: Data, y: Data, sample_weight: Data, many_targets: bool, offset: Data = None, strata: Data = None
    ) -> Problem:
        return self._as_tasks(super()._read(X, y, sample_weight, True, offset, strata))

    def _read_moments(self, moments: "Moments", many_targets: bool) -> Problem:
        return self._as_tasks(super()._read_moments(moments, True))

    def _as_tasks(self, problem: Problem) -> Problem:
        if problem.flat:
            single = type(self).__name__.removeprefix("MultiTask")
            raise ValueError(f"y has one axis. For mono-task outputs, use {single} or {single}CV.")
        problem.n_predictors = problem.n_targets
        return problem

    def _groups_and_factors(self, problem: Problem) -> tuple[ColumnGroups | None, Floats | None]:
        p = problem.n_columns
        groups = ColumnGroups(np.arange(p), np.ones(p), 0.0, True) if problem.n_targets > 1 else None
        return groups, read_factors(self.penalty_factor, problem)

    def _fit(self, problem: Problem) -> Fitted:
        problem.prepare(problem.n_targets)
        return self._fit_target(problem, 0)

    def _fitted(self, walk: DescentWalk, trace: Trace) -> Fitted:
        return super()._fitted(walk, trace) | {"eps_": self.tol * trace.left[0]}

    def _finished(self, walk: DescentWalk, trace: Trace) -> Trace:
        """One target has its axis too."""
        if trace.values.ndim == 3:
            return trace
        return trace._replace(values=trace.values[:, None], intercepts=trace.intercepts[:, None])


@estimator
class MultiTaskLasso(MultiTaskModel):
    """Least squares for several targets, with a penalty that keeps or drops each column for all of them.

    Minimizes  sum_i w_i |y_i - b0 - B x_i|^2 / (2 sum w) + alpha sum_j f_j |B_j|_2,
    where B_j is column j's coefficient for each target. A target in larger units has more say.

    Fitted: `coef_` with a row for each target, `intercept_`, `dual_gap_`, its ceiling `eps_`, and `n_iter_`.

    >>> sf.MultiTaskLasso(alpha=0.3).fit(X, np.c_[y, y + X[:, 0]]).coef_.round(1)
    array([[ 2.7, -1.5,  0. ,  0. ],
           [ 3.6, -1.5,  0. ,  0. ]])
    """


@estimator
class MultiTaskElasticNet(MultiTaskModel):
    """The multi-task lasso with an L2 part.

    Minimizes  sum_i w_i |y_i - b0 - B x_i|^2 / (2 sum w)
               + alpha sum_j f_j (l1_ratio |B_j|_2 + (1 - l1_ratio) |B_j|_2^2 / 2).

    Fitted: `coef_` with a row for each target, `intercept_`, `dual_gap_`, its ceiling `eps_`, and `n_iter_`.

    >>> sf.MultiTaskElasticNet(alpha=0.3).fit(X, np.c_[y, y + X[:, 0]]).coef_.round(1)
    array([[ 2.4, -1.4,  0. , -0. ],
           [ 3.2, -1.4,  0. , -0. ]])
    """

    l1_ratio: float = parameter(L1_RATIO_DOC, number(0, 1), default=0.5)  # type: ignore[misc]

    penalty: ClassVar[str] = "elasticnet"
