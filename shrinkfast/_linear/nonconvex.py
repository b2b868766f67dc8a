"""Penalties that shrink large coefficients less than the lasso does: bridge, MCP and SCAD.

Where a penalty is not convex, a fit is a local minimum that no change of one coefficient improves. It is the one
reached by following the path down from the empty model, and `stationarity_` stands in for `dual_gap_`.
"""

import numpy as np

from .._base.parameters import estimator, number, parameter
from .._core.model.penalty import BridgePenalty, ElasticNetPenalty, FoldedConcavePenalty, Penalty
from .._data.column_settings import ColumnSettings
from .._paths.descent_walk import DescentWalk
from .._paths.grid import USUAL_EPS, emptying_alpha
from .._paths.walk import usual_ends
from .penalized import PenalizedModel, smooth_balances

_FIRST_SHARE = 0.01  # for q > 1 no alpha empties the fit: the grid starts where coefficients are this small


@estimator
class Bridge(PenalizedModel):
    """Least squares with the penalty |b|^q.

    Minimizes  sum_i w_i (y_i - b0 - x_i'b)^2 / (2 sum w) + alpha sum_j f_j |b_j|^q.  q = 0 counts the nonzeros, 1
    is the lasso and 2 is ridge. Below 1 the minimum is local; above 1 no coefficient is set to zero.

    Fitted: `coef_`, `intercept_`, `n_iter_`, and `dual_gap_` for q >= 1 or else `stationarity_`.

    >>> sf.Bridge(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.8, -1.7,  0. ,  0. ])
    """

    q: float = parameter("The exponent.", number(0), default=0.5, kw_only=False)

    @property
    def penalty(self) -> str:  # type: ignore[override]
        """Tells scikit-learn's SelectFromModel whether zeros are exact."""
        return "l1" if self.q <= 1 else "l2"

    @property
    def _screens(self) -> bool:
        return self.q <= 1

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        if self.q in (1, 2):
            return ElasticNetPenalty(2 - self.q, 2 * (self.q - 1), *columns)
        return BridgePenalty(self.q, columns.factors, columns.scales)

    def _has_curvature(self, has_groups: bool) -> bool:
        return self.q > 1

    def _budget_terms(self) -> tuple[float, float, float]:
        return 1.0, 0.0, float(self.q)

    def _ends(self, walk: DescentWalk, eps: float | None) -> tuple[float, float]:
        if self.q <= 1:
            return super()._ends(walk, eps)
        balances, shares = smooth_balances(walk, self.q)
        if len(balances) == 0:
            return usual_ends(0, eps)
        strongest = float(balances[np.argmax(shares)])
        top = strongest / _FIRST_SHARE ** (self.q - 1)
        if eps is not None:
            return top, eps * strongest
        raised = emptying_alpha(top, balances, shares, self.q)
        return raised, USUAL_EPS * strongest * (raised / top)


@estimator
class MCPRegression(PenalizedModel):
    """The minimax concave penalty: its slope falls from alpha at zero to 0 at |b| = gamma alpha.

    The loss is that of `Lasso`, and the minimum is local. The usual gamma assumes columns of unit variance:
    see `standardize`.

    Fitted: `coef_`, `intercept_`, `stationarity_`, `n_iter_`.

    >>> sf.MCPRegression(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.9, -1.8,  0. ,  0. ])
    """

    gamma: float = parameter(
        "The shape of the penalty: larger is closer to the lasso.", number(0, above=True), default=3.0, kw_only=False
    )

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        return FoldedConcavePenalty(0, self.gamma, columns.factors, columns.scales)


@estimator
class SCADRegression(PenalizedModel):
    """The smoothly clipped absolute deviation: the lasso's slope up to |b| = alpha, falling to 0 at gamma alpha.

    The loss is that of `Lasso`, and the minimum is local. The usual gamma assumes columns of unit variance:
    see `standardize`.

    Fitted: `coef_`, `intercept_`, `stationarity_`, `n_iter_`.

    >>> sf.SCADRegression(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.9, -1.8,  0. ,  0. ])
    """

    gamma: float = parameter(
        "The shape of the penalty: larger is closer to the lasso.", number(1, above=True), default=3.7, kw_only=False
    )

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        return FoldedConcavePenalty(1, self.gamma, columns.factors, columns.scales)
