"""scikit-learn's regressors for other losses, as fronts on the solver of `GLM`."""

from typing import Any, ClassVar, Self

from .._base.estimator import predictions_to_score
from .._base.parameters import estimator, ignored, number, one_of, parameter, parameter_group
from .._base.types import Data, Fitted
from .._data.problem import Problem
from .._families.base import GAUSSIAN, Family
from .._families.named import family_of
from .._families.robust import QUANTILE, Quantile
from .._families.tweedie import POWER, Tweedie
from .generalized import SOLVER, GeneralizedModel
from .lasso import L1_RATIO_DOC


@parameter_group
class DevianceRegressor(GeneralizedModel):
    """Half the mean deviance, plus an elastic net that is by default a ridge."""

    l1_ratio: float = parameter(L1_RATIO_DOC, number(0, 1), default=0.0)  # type: ignore[misc]
    solver: str = ignored(default="auto")

    penalty: ClassVar[str] = "l2"

    def _commit_fit(self, problem: Problem, fitted: Fitted) -> Self:
        return super()._commit_fit(problem, fitted | SOLVER)


@estimator
class PoissonRegressor(DevianceRegressor):
    """Counts or rates, with a log link and by default a ridge penalty: `GLM("poisson", alpha, l1_ratio)`.

    Fitted: `coef_`, `intercept_`, `n_iter_`, `solver_` and `dual_gap_`. `score` is the share of deviance explained.

    >>> sf.PoissonRegressor(alpha=0.1).fit(X, np.exp(y / 4)).coef_.round(1)
    array([ 0.7, -0.4,  0. , -0. ])
    """

    @property
    def _family(self) -> Family:
        return family_of("poisson")


@estimator
class GammaRegressor(DevianceRegressor):
    """Positive amounts, with a log link and by default a ridge penalty: `GLM("gamma", alpha, l1_ratio)`.

    Fitted: `coef_`, `intercept_`, `n_iter_`, `solver_` and `dual_gap_`. `score` is the share of deviance explained.

    >>> sf.GammaRegressor(alpha=0.1).fit(X, np.exp(y / 4)).coef_.round(1)
    array([ 0.7, -0.4,  0. , -0. ])
    """

    @property
    def _family(self) -> Family:
        return family_of("gamma")


@estimator
class TweedieRegressor(DevianceRegressor):
    """A variance that is a power of the mean, by default with a ridge penalty: `GLM(Tweedie(power), alpha, l1_ratio)`.

    Fitted: `coef_`, `intercept_`, `n_iter_`, `solver_`, and `dual_gap_` or where the loss is not convex
    `stationarity_`. `score` is the share of the deviance that is explained.

    >>> sf.TweedieRegressor(power=1.5, alpha=0.1).fit(X, np.exp(y / 4)).coef_.round(1)
    array([ 0.7, -0.4,  0. , -0. ])
    """

    power: float = parameter("0 is normal, 1 Poisson, 2 Gamma and 3 inverse Gaussian.", POWER, default=0.0)
    link: str = parameter(
        "'log', 'identity', or 'auto', which is 'log' for a positive power.",
        one_of("auto", "identity", "log"),
        default="auto",
    )

    @property
    def _family(self) -> Family:
        link = self.link if self.link != "auto" else "log" if self.power > 0 else "identity"
        return GAUSSIAN if self.power == 0 and link == "identity" else Tweedie(self.power, link)

    @property
    def _needs_positive_y(self) -> bool:
        return POWER.contains(self.power) and self.power > 0


@estimator
class QuantileRegressor(GeneralizedModel):
    """A quantile of y, with an L1 penalty: `GLM(Quantile(quantile), alpha)`. The fit is an exact optimum.

    Fitted: `coef_`, `intercept_`, `n_iter_` and `dual_gap_`.

    >>> sf.QuantileRegressor(quantile=0.75, alpha=0.05).fit(X, y).coef_.round(1)
    array([ 2.9, -1.6,  0. , -0.1])
    """

    quantile: float = parameter("The quantile to predict; 0.5 is the median.", QUANTILE, default=0.5)
    solver: str = ignored(default="highs")
    solver_options: Any = ignored(default=None)

    def score(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> float:
        """R^2, as in scikit-learn."""
        if offset is None:
            return self._r2(*predictions_to_score(self, "predict", X, y, sample_weight))
        return self._r2(self.predict(X, offset), y, sample_weight)

    @property
    def _family(self) -> Family:
        return Quantile(self.quantile)

    @property
    def _needs_positive_y(self) -> bool:
        return False
