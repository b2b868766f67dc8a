"""Penalized Cox regression."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.parameters import estimator, ignored, one_of, parameter
from .._base.types import Data, Fitted, Floats
from .._data.deviance import fits_at
from .._data.problem import Problem
from .._data.trace import Trace
from .._families.baseline import BaselineHazard
from .._families.cox import Cox
from .._paths.descent_walk import DescentWalk
from .._paths.grid import read_grid
from .generalized import AnyPenalty
from .survival import SurvivalPredictor

if TYPE_CHECKING:
    from .._paths.solution_path import SolutionPath


@estimator
class CoxRegression(SurvivalPredictor, AnyPenalty):
    """Proportional hazards with an elastic-net, MCP or SCAD penalty.

    Minimizes  -(partial log-likelihood) / sum w + alpha sum_j f_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2).
    y is (time, event) or (start, stop, event): an array, a frame, or scikit-survival's structured array. `predict` is
    the log relative risk X coef_, `score` is Harrell's C, and `predict_survival` gives the curves.

    Fitted: `coef_`, `n_iter_`, and `dual_gap_` or for MCP and SCAD `stationarity_`. `intercept_` is 0. At alpha=0 also
    `stderr_` and `pvalues_`.

    >>> times, events = np.exp(-y), np.arange(100) % 4 > 0
    >>> sf.CoxRegression(alpha=0.1).fit(X, np.c_[times, events]).coef_.round(1)
    array([ 1.7, -1. ,  0. ,  0. ])
    """

    ties: str = parameter(
        "The rule for deaths at the same time: 'efron' or 'breslow'.", one_of("efron", "breslow"), default="efron"
    )
    fit_intercept: bool = ignored(default=False)

    def fit(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None, strata: Data = None) -> Self:
        """Fits the model. `offset` is added to each row's log risk, and each of `strata` has its own baseline."""
        self._check_parameters()
        return self._finish(self._read(X, y, sample_weight, False, offset, strata))

    def path(
        self,
        X: Data,
        y: Data,
        *,
        alphas: Any = None,
        eps: float | None = None,
        sample_weight: Data = None,
        offset: Data = None,
        strata: Data = None,
    ) -> "SolutionPath":
        """The fits along `alphas`, with the model's other settings. See `Lasso.path`."""
        self._check_parameters()
        grid = read_grid(alphas, eps)
        return self._finish_path(self._read(X, y, sample_weight, False, offset, strata), grid)

    @property
    def _family(self) -> Cox:
        return Cox(self.ties)

    def _finished(self, walk: DescentWalk, trace: Trace) -> Trace:
        """The solver's intercepts only centre the predictors."""
        return super()._finished(walk, trace)._replace(intercepts=np.zeros(len(trace.alphas)))

    def _review(self, problem: Problem, alpha: float, intercept: Any, coef: Floats) -> Fitted:
        sets = self._family.risk_sets(problem.observed())
        log_hazards = sets.log_hazards(fits_at(problem, coef, 0.0)[0])
        baseline = BaselineHazard(sets.times, sets.strata, log_hazards, problem.strata)
        return super()._review(problem, alpha, intercept, coef) | {"_baseline_": baseline}

    def _stand_in(self) -> SurvivalPredictor:
        return SurvivalPredictor()
