"""How far a penalty still holds a fit back, which decides where a default grid ends."""

import functools
import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._base.types import Array, Floats
from .._core.data.matrix import dot
from .._core.step.cholesky import explained
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._data.routes import FACTORED_UP_TO
from .._data.summary import summarize

if TYPE_CHECKING:
    from .._data.remote_problem import RemoteProblem

NEGLIGIBLE = 5e-3  # a share of an error that is not worth a longer grid
EXACT = 1e-12  # a share of the variance of y under which a fit is exact, for all that its loss can show
_SATURATED = 1e-3  # a share of the null deviance under which classes are all but separated, or deaths ordered
_ROUNDING = 1e-13  # of a gradient over its column's norm, as a share of the fit's terms
# Squared pivots under these are not pursued: with rows they are rounding error, and moments cannot resolve them.
_WEAKEST, _WEAKEST_IN_MOMENTS = 1e-13, 1e-7
# Without a factor: how many times more than the sum of their own gains the columns may gain together.
_TOGETHER, _TOGETHER_IF_WIDE = 3.0, 1e3


class Slack:
    """Of one fit, given its gradient A'(b - A coef); both have a row for each class, if there are several. Each measure
    is computed when it is first needed."""

    _unit = 1.0  # the loss's Hessian over the problem's Gram matrix
    _telling = math.inf  # see `Problem.telling_deviance`
    is_saturated = False  # whether the fit is as close as it is worth following, though not exact

    def __init__(
        self,
        problem: Problem,
        settings: ColumnSettings,
        coef: Floats,
        loss: float,
        gradient: Floats | None = None,
        *,
        may_factor: bool = True,
    ) -> None:
        self._may_factor = may_factor
        squares = rows.squares(problem)
        self._problem, self._coef, self._loss = problem, coef, loss
        self._null, squares = self._null_loss(squares[problem.n_columns :]), squares[: problem.n_columns]
        gradient = self._gradient() if gradient is None else gradient
        usable = squares > 0 if settings.factors is None else (squares > 0) & (settings.factors < np.inf)
        if settings.lowers is not None:
            usable = usable & ((coef > settings.lowers) | (gradient > 0))
        if settings.uppers is not None:
            usable = usable & ((coef < settings.uppers) | (gradient < 0))
        self._columns = np.flatnonzero(usable.any(axis=0) if usable.ndim > 1 else usable)
        self._pulls = (gradient * usable).reshape(-1, len(squares)).take(self._columns, axis=1)
        squares = self._unit * squares
        self._gains = np.add.reduce(self._pulls**2) / squares[self._columns]  # of moving each column alone
        self.least_gain = float(np.maximum.reduce(self._gains, initial=0))
        sizes = np.abs(coef).max(axis=0) if coef.ndim > 1 else np.abs(coef)
        terms = math.sqrt(min(self._null, self._telling)) + dot(sizes, np.sqrt(squares))
        self.is_exhausted = self.least_gain <= (_ROUNDING * terms) ** 2  # a smaller alpha changes only rounding error

    def _null_loss(self, squares: Floats) -> float:
        """From those of the targets."""
        return float(squares.sum())

    @property
    def _noise(self) -> float:
        """What n columns of noise would gain."""
        return self._loss

    def negligible_beside(self, deviance: float) -> float:
        return NEGLIGIBLE * min(deviance, self._telling)

    def gains_over(self, amount: float) -> bool:
        """Whether lifting the penalty would take more than that off the mean squared residual."""
        return not self.is_exhausted and (self.least_gain > amount or self._gain > amount)

    @property
    def is_far_from_best(self) -> bool:
        return self.gains_over(self.negligible_beside(self._null))

    @property
    def is_exact(self) -> bool:
        return self.is_saturated or self._loss <= EXACT * self._null

    @property
    def is_held_back(self) -> bool:
        return not self.is_saturated and (self.is_far_from_best or self.leaves_signal)

    @property
    def is_near_least_squares(self) -> bool:
        """Beside what that leaves. Where it leaves nothing, or is not known, any fit that is not held back is."""
        return not (self.gains_over(self.negligible_beside(self._loss)) if self._is_factored else self.is_held_back)

    @functools.cached_property
    def leaves_signal(self) -> bool:
        """Whether the columns explain more of the residual than they would of noise. That shows effects that are
        small beside y, but not beside what the others leave of it."""
        n, n_tasks = self._problem.summary().n_rows, self._problem.n_targets
        freedom = max(1, len(self._pulls) - n_tasks)  # of one column; tasks count as one, as the largest may dominate
        p = freedom * len(self._columns)
        if self.is_exhausted or np.count_nonzero(self._coef) >= n_tasks * freedom * (n - 1):
            return False  # the residual is only shrinkage
        # A squared z score that noise reaches in under one problem of 500.
        chance = 2 * math.log(p) + 10 + 2 * (freedom - 1)
        suspects = self._gains > max(min(chance / n, 0.5), NEGLIGIBLE) * self._noise
        if suspects.any() and (self._problem.X is None or self._holds_beyond_few_rows(suspects, min(chance, n / 8))):
            return True
        return self._is_factored and self._gain > max((p + math.sqrt(2 * p * chance)) / n, NEGLIGIBLE) * self._noise

    @property
    def _is_factored(self) -> bool:
        summary, p = self._problem.summary(), self._problem.n_columns
        return len(self._columns) < summary.n_rows - 1 and (
            summary.xx is not None or (self._may_factor and p <= FACTORED_UP_TO)
        )

    @functools.cached_property
    def _gain(self) -> float:
        problem = self._problem
        if self._is_factored:
            weakest = _WEAKEST_IN_MOMENTS if problem.X is None else _WEAKEST
            return explained(problem.gram(), self._columns, self._pulls, weakest, problem.team) / self._unit
        wide = len(self._columns) >= problem.summary().n_rows - 1
        return min(self._loss, (_TOGETHER_IF_WIDE if wide else _TOGETHER) * float(self._gains.sum()))

    def _holds_beyond_few_rows(self, suspects: Array, chance: float) -> bool:
        """By z scores that allow for unequal noise: a rare word also explains much, if its one row is an outlier."""
        problem, columns = self._problem, self._columns[suspects]
        if not problem.is_sparse:
            return True
        spread = (rows.shares(problem) * self._residuals()) ** 2
        if not spread.any():
            return False
        X, Y = problem.rows_for_precision()
        under = summarize(X, Y, spread / spread.max(), None, problem.team, gram=False)
        squares = under.variances[columns] + (under.means[columns] - rows.centres(problem, columns)) ** 2
        return bool(
            (((self._pulls[:, suspects] / self._unit) ** 2).sum(axis=0) > chance * spread.sum() * squares).any()
        )

    def _residuals(self) -> Floats:
        """Of several tasks, their lengths."""
        residuals = rows.residuals(self._problem, np.atleast_2d(self._coef))
        return np.asarray(residuals[0] if len(residuals) == 1 else np.linalg.norm(residuals, axis=0))

    def _gradient(self) -> Floats:
        problem = self._problem
        if problem.has_gram:
            return np.asarray(rows.correlations(problem)[0] - problem.gram() @ self._coef)
        return np.asarray(rows.correlate(problem, (np.sqrt(rows.shares(problem)) * self._residuals())[None])[0])


class LocalSlack(Slack):
    """Under another loss, from the least squares that stands for it near the fit. `loss` is the mean deviance."""

    def __init__(
        self, problem: Problem, intercept: Any, settings: ColumnSettings, coef: Floats, loss: float, gradient: Floats
    ) -> None:
        from .._data.deviance import linearized

        self._null = float(problem.null_deviances()[0])
        self.is_saturated = (problem.family.has_classes or problem.family.has_times) and bool(
            loss <= _SATURATED * self._null
        )
        if problem.sums_parts:
            local, self._unit = cast("RemoteProblem", problem).linearized(coef, intercept)
        else:
            local, self._working, self._unit = linearized(problem, coef, intercept)
        self._has_times, self._telling = problem.family.has_times, problem.telling_deviance()
        super().__init__(local, settings, coef, loss, gradient)

    def _null_loss(self, squares: Floats) -> float:
        return self._null

    @property
    def _noise(self) -> float:
        """Cox's deviance grows with the risk sets, where the noise of a gain does not."""
        return min(self._loss, 1.0 if self._has_times else self._telling)

    def _residuals(self) -> Floats:
        return self._working
