"""The lasso and the elastic net."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from .._base.parameters import estimator, number, parameter, parameter_group
from .._base.types import Data
from .._core.model.penalty import ElasticNetPenalty, Penalty
from .._data.column_settings import Bounds, ColumnSettings, read_bounds
from .._data.problem import Problem
from .._paths.descent_walk import DescentWalk
from .._paths.grid import emptying_alpha
from .._paths.walk import usual_ends
from .penalized import Budgeted, DescentCompatibility, PenalizedModel, smooth_balances

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

L1_RATIO_DOC = "The L1 share of the penalty: 1 is the lasso, 0 is ridge."
_RIDGE_GRID_RATIO = 1e-3  # no alpha empties a pure ridge fit: start where this l1_ratio would, as glmnet does


@parameter_group
class ElasticNetModel(Bounds, PenalizedModel):
    """An L1 penalty, with an L2 part for `l1_ratio` below 1."""

    l1_ratio: ClassVar[float] = 1.0

    def _columns(self, problem: Problem) -> ColumnSettings:
        factors, scales, _, _ = super()._columns(problem)
        return ColumnSettings(factors, scales, *read_bounds(self.bounds, self.positive, problem))

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        return ElasticNetPenalty(self.l1_ratio, 1 - float(self.l1_ratio), *columns)

    def _budget_terms(self) -> tuple[float, float, float]:
        return self.l1_ratio, (1 - self.l1_ratio) / 2, 1.0

    def _has_curvature(self) -> bool:
        return self.l1_ratio < 1

    def _ends(self, walk: DescentWalk, eps: float | None) -> tuple[float, float]:
        if self.l1_ratio > 0:
            return super()._ends(walk, eps)
        top = walk.entry_alpha(ElasticNetPenalty(_RIDGE_GRID_RATIO, 0, *walk.columns.for_solver(walk.problem)))
        if eps is None and top > 0:  # that top has the units of y, and a ridge penalty does not
            balances, shares = smooth_balances(walk, 2)
            top = emptying_alpha(top, 2 * balances, shares, 2)
        return usual_ends(top, eps)


@parameter_group
class LassoFamily(ElasticNetModel, DescentCompatibility, Budgeted):
    """Under squared error, with scikit-learn's parameters."""

    def fit(self, X: Data, y: Data, sample_weight: Data = None, check_input: bool = True) -> Self:
        """Fits the model. `check_input` is accepted for scikit-learn code; input is always checked."""
        return super().fit(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> "csr_matrix[Any]":
        """`coef_` with one row for each target."""
        from scipy.sparse import csr_matrix

        self._check_fitted()
        return csr_matrix(self.coef_)


@estimator
class Lasso(LassoFamily):
    """Least squares with an L1 penalty, which sets coefficients to zero.

    Minimizes  sum_i w_i (y_i - b0 - x_i'b)^2 / (2 sum w) + alpha sum_j f_j |b_j|.

    Fitted: `coef_`, `intercept_`, `dual_gap_`, `n_iter_`, and with a budget `alpha_`.
    """


@estimator
class ElasticNet(LassoFamily):
    """Least squares with L1 and L2 penalties, which keeps correlated columns together.

    Minimizes  sum_i w_i (y_i - b0 - x_i'b)^2 / (2 sum w)
               + alpha sum_j f_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2).

    Fitted: `coef_`, `intercept_`, `dual_gap_`, `n_iter_`, and with a budget `alpha_`.
    """

    l1_ratio: float = parameter(L1_RATIO_DOC, number(0, 1), default=0.5)  # type: ignore[misc]

    penalty: ClassVar[str] = "elasticnet"
