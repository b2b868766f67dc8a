"""The lasso with a fit before or after it: the garrote, the adaptive lasso and the relaxed lasso."""

from typing import Any

import numpy as np

from .._base.parameters import Allowed, estimator, number, one_of, parameter, parameter_group
from .._base.types import Fitted, Floats
from .._core.model.penalty import ElasticNetPenalty, Penalty
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._data.trace import Trace
from .._linear.penalized import Budgeted, PenalizedModel
from .._paths.descent_walk import DescentWalk
from .._paths.relaxation import relaxed
from .initial import initial_coefficients

_INITIAL = one_of("auto", "ols", "ridge", "lasso") | Allowed(
    "an array of coefficients", lambda v: hasattr(v, "__len__") and not isinstance(v, str)
)


@parameter_group
class L1Model(PenalizedModel):
    """A weighted L1 penalty."""

    def _penalty(self, columns: ColumnSettings) -> Penalty:
        return ElasticNetPenalty(1, 0, *columns)

    def _has_curvature(self, has_groups: bool) -> bool:
        return False


@parameter_group
class Reweighted(L1Model, Budgeted):
    """A lasso whose columns are weighted by an initial fit. A subclass implements `_reweight`."""

    @property
    def _screens(self) -> bool:
        """Its initial fit has a use for every column."""
        return False

    initial: Any = parameter(
        "'ols', 'ridge' (RidgeCV), 'lasso' (LassoCV) or an array. 'auto' is least squares where that is unique, "
        "else 'ridge'.",
        _INITIAL,
        default="auto",
        kw_only=False,
    )

    def _reweight(self, columns: ColumnSettings, initial: Floats) -> ColumnSettings:
        raise NotImplementedError

    def _columns_and_initial(self, problem: Problem) -> tuple[ColumnSettings, Floats]:
        columns = super()._columns(problem)
        initial = initial_coefficients(self.initial, problem, columns)
        return self._reweight(columns, initial), initial

    def _columns(self, problem: Problem) -> ColumnSettings:
        return self._columns_and_initial(problem)[0]

    def _fit_target(self, problem: Problem, target: int) -> Fitted:
        columns, initial = self._columns_and_initial(problem)
        return self._fit_columns(problem, columns, self._warm_start(problem, target)) | {"initial_": initial}


def _divided(factors: Floats | None, sizes: Floats) -> Floats:
    """factors / sizes, where a zero size excludes a column unless it is unpenalized."""
    factors = np.ones(len(sizes)) if factors is None else factors
    with np.errstate(over="ignore"):
        return np.divide(factors, sizes, out=np.where(factors == 0, 0, np.inf), where=sizes > 0)


@estimator
class NonNegativeGarrote(Reweighted):
    """Breiman's garrote: b_j = c_j initial_j with c_j >= 0, and the penalty alpha sum_j f_j c_j.

    The loss is that of `Lasso`. `standardize` affects only the initial fit.

    Fitted: `coef_`, `intercept_`, `factors_` (c), `initial_`, `dual_gap_`, `n_iter_`, and with a budget `alpha_`.

    >>> sf.NonNegativeGarrote(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.8, -1.6,  0. ,  0. ])
    """

    def _reweight(self, columns: ColumnSettings, initial: Floats) -> ColumnSettings:
        bounds = np.where(initial < 0, -np.inf, 0), np.where(initial > 0, np.inf, 0)
        return ColumnSettings(_divided(columns.factors, np.abs(initial)), None, *bounds)

    def _fit_target(self, problem: Problem, target: int) -> Fitted:
        fitted = super()._fit_target(problem, target)
        coef, initial = fitted["coef_"], fitted["initial_"]
        return fitted | {"factors_": np.divide(coef, initial, out=np.zeros(len(coef)), where=coef != 0)}


@parameter_group
class _Exponent(PenalizedModel):
    """Declared apart so that it comes before `initial` in the signature."""

    gamma: float = parameter(
        "How much more a small initial coefficient is penalized.", number(0), default=1.0, kw_only=False
    )


@estimator
class AdaptiveLasso(Reweighted, _Exponent):
    """The lasso with penalty factors |initial_j|^-gamma, on the standardized scale if `standardize`.

    Fitted: `coef_`, `intercept_`, `initial_`, `dual_gap_`, `n_iter_`, and with a budget `alpha_`.

    >>> sf.AdaptiveLasso(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.8, -1.6,  0. ,  0. ])
    """

    def _reweight(self, columns: ColumnSettings, initial: Floats) -> ColumnSettings:
        sizes = np.abs(initial if columns.scales is None else initial * columns.scales)
        return columns._replace(factors=_divided(columns.factors, sizes**self.gamma))


@estimator
class RelaxedLasso(L1Model):
    """gamma times the lasso plus 1 - gamma times least squares on the lasso's nonzero columns.

    Fitted: `coef_`, `intercept_`, and the lasso's `dual_gap_` and `n_iter_`.

    >>> sf.RelaxedLasso(alpha=0.3).fit(X, y).coef_.round(1)
    array([ 2.7, -1.6,  0. ,  0. ])
    """

    gamma: float = parameter(
        "1 is the lasso, and 0 removes all its shrinkage.", number(0, 1), default=0.5, kw_only=False
    )

    def _finished(self, walk: DescentWalk, trace: Trace) -> Trace:
        return relaxed(walk, trace, 1 - self.gamma)
