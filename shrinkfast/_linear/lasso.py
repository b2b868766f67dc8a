"""The lasso and the elastic net."""

from typing import TYPE_CHECKING, Any, ClassVar, Self

from .._base.parameters import estimator, number, parameter, parameter_group
from .._base.types import Data, Floats
from .._core.model.penalty import ElasticNetPenalty, Penalty
from .._data.column_settings import Bounds, ColumnGroups, ColumnSettings, read_bounds, read_factors
from .._data.problem import Problem
from .._paths.descent_walk import DescentWalk
from .._paths.grid import emptying_alpha
from .._paths.walk import usual_ends
from .penalized import Budgeted, DescentCompatibility, PenalizedModel, smooth_balances

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

L1_RATIO_DOC = "The L1 share of the penalty: 1 is the lasso, 0 is ridge."
FEATURE_GROUPS_DOC = (
    "Groups of columns, each kept or dropped whole: one label for each column, or a dict from each group's name to its "
    "columns."
)
_RIDGE_GRID_RATIO = 1e-3  # no alpha empties a pure ridge fit: start where this l1_ratio would, as glmnet does


@parameter_group
class UnboundedElasticNet(PenalizedModel):
    """An L1 penalty, with an L2 part for `l1_ratio` below 1."""

    l1_ratio: ClassVar[float] = 1.0

    def _columns(self, problem: Problem) -> ColumnSettings:
        groups, factors = self._groups_and_factors(problem)
        columns = ColumnSettings(factors, problem.scales(), *self._bounds(problem), groups)
        if groups is None or self.l1_ratio < 1:
            return columns
        from .._data.copies import without_copies

        return without_copies(problem, columns, groups)

    def _bounds(self, problem: Problem) -> tuple[Floats | None, Floats | None]:
        return None, None

    def _groups_and_factors(self, problem: Problem) -> tuple[ColumnGroups | None, Floats | None]:
        return None, read_factors(self.penalty_factor, problem)

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        return ElasticNetPenalty(self.l1_ratio, 1 - float(self.l1_ratio), *columns)

    def _budget_terms(self) -> tuple[float, float, float]:
        return self.l1_ratio, (1 - self.l1_ratio) / 2, 1.0

    def _has_curvature(self, has_groups: bool) -> bool:
        return has_groups or self.l1_ratio < 1

    def _ends(self, walk: DescentWalk, eps: float | None) -> tuple[float, float]:
        if self.l1_ratio > 0:
            return super()._ends(walk, eps)
        top = walk.entry_alpha(ElasticNetPenalty(_RIDGE_GRID_RATIO, 0, *walk.columns.for_solver(walk.problem)))
        if eps is None and top > 0:  # that top has the units of y, and a ridge penalty does not
            balances, shares = smooth_balances(walk, 2)
            top = emptying_alpha(top, 2 * balances, shares, 2)
        return usual_ends(top, eps)


@parameter_group
class ElasticNetModel(Bounds, UnboundedElasticNet):
    """The same within bounds."""

    def _bounds(self, problem: Problem) -> tuple[Floats | None, Floats | None]:
        return read_bounds(self.bounds, self.positive, problem)


@parameter_group
class Grouped(ElasticNetModel):
    """One whose L1 penalty may act on groups of columns."""

    feature_groups: Any = parameter(FEATURE_GROUPS_DOC, default=None)
    within: float = parameter(
        "The share of the L1 penalty that stays with single columns. Above 0 this is the sparse-group lasso.",
        number(0, 1),
        default=0.0,
    )

    def _spans_classes(self) -> bool:
        return False

    def _feature_groups(self, problem: Problem) -> Any:
        return self.feature_groups

    def _groups_and_factors(self, problem: Problem) -> tuple[ColumnGroups | None, Floats | None]:
        if (given := self._feature_groups(problem)) is None and not self._spans_classes():
            return super()._groups_and_factors(problem)
        from .._data.feature_groups import read_groups

        groups, factors = read_groups(given, self.penalty_factor, self.within, self._spans_classes(), problem)
        return groups if self.l1_ratio > 0 else None, factors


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

    >>> sf.Lasso(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.6, -1.4,  0. ,  0. ])
    """


@estimator
class ElasticNet(LassoFamily):
    """Least squares with L1 and L2 penalties, which keeps correlated columns together.

    Minimizes  sum_i w_i (y_i - b0 - x_i'b)^2 / (2 sum w)
               + alpha sum_j f_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2).

    Fitted: `coef_`, `intercept_`, `dual_gap_`, `n_iter_`, and with a budget `alpha_`.

    >>> sf.ElasticNet(alpha=0.3, l1_ratio=0.8).fit(X, y).coef_.round(1)
    array([ 2.5, -1.4,  0. ,  0. ])
    """

    l1_ratio: float = parameter(L1_RATIO_DOC, number(0, 1), default=0.5)  # type: ignore[misc]

    penalty: ClassVar[str] = "elasticnet"
