"""The lasso, chosen by an information criterion."""

import math
from typing import Self

import numpy as np

from .._base.parameters import NONE, estimator, number, one_of, parameter
from .._base.types import Data, Fitted, Floats
from .._data.problem import Problem
from .._linear.complexity import log_subsets, rank_of
from .._linear.lars import LarsModel, LassoLarsSettings, trace_knots
from .._paths.grid import Advance
from .._paths.lars_path import LarsPath

_EPSILON = float(np.finfo(float).eps)


@estimator
class LassoLarsIC(LassoLarsSettings, LarsModel):
    """The lasso at the knot with the lowest information criterion.

    With n the sum of the weights, s2 the noise variance and df the count of nonzeros, AIC is
    n log(2 pi s2) + RSS / s2 + 2 df, BIC has log(n) in place of 2, and Cp is RSS / s2 - n + 2 (df + 1), where the
    1 is the intercept. The extended BIC (Chen and Chen, 2008) adds 2 gamma log(p choose df) to BIC, for the many
    subsets that wide data offers.

    Fitted: `coef_`, `intercept_`, `alpha_`, `alphas_`, `criterion_`, `noise_variance_`, `path_`, `n_iter_`.

    >>> sf.LassoLarsIC("bic").fit(X, y).coef_.round(1)
    array([ 2.8, -1.7,  0. ,  0. ])
    """

    criterion: str = parameter(
        "'aic', 'bic', 'ebic' or 'cp'.", one_of("aic", "bic", "ebic", "cp"), default="aic", kw_only=False
    )
    gamma: float = parameter("The weight of the extra term of 'ebic'; at 0 that is BIC.", number(0), default=1.0)
    noise_variance: float | None = parameter(
        "None estimates it from least squares, or where that leaves no residual from a cross-validated lasso.",
        NONE | number(0, above=True),
        default=None,
    )

    @property
    def _many_targets(self) -> bool:
        return False

    def fit(self, X: Data, y: Data, sample_weight: Data = None, copy_X: bool | None = None) -> Self:
        """Fits the model. A weight counts as that many rows. `copy_X` is accepted for scikit-learn code."""
        return super().fit(X, y, sample_weight)

    def _knots(self, problem: Problem, whole: bool, advance: Advance = None) -> LarsPath:
        return trace_knots(problem, "lasso", self.positive, max_steps=self.max_iter, advance=advance)

    def _fit(self, problem: Problem) -> Fitted:
        path = self._knots(problem, True)
        n = problem.summary().weight
        noise = self._estimate_noise(problem, path) if self.noise_variance is None else self.noise_variance
        # An exact fit has no noise: then take the first knot that is exact to rounding.
        floor = max(noise, _EPSILON * path._losses[0] * 1e3, np.finfo(float).tiny)
        criterion: Floats = n * path._losses / floor + (math.log(n) if "bic" in self.criterion else 2) * path.df
        if self.criterion == "ebic":
            criterion += 2 * self.gamma * log_subsets(problem.n_columns, path.df)
        criterion += 2 * self.fit_intercept - n if self.criterion == "cp" else n * math.log(2 * math.pi * floor)
        best = int(np.argmin(criterion))
        intercept, coef = path._point(best)
        return {
            "coef_": coef,
            "intercept_": intercept,
            "alpha_": path.alphas[best],
            "alphas_": path.alphas,
            "criterion_": criterion,
            "noise_variance_": noise,
            "path_": path,
            "n_iter_": max(1, len(path) - 1),
        }

    def _estimate_noise(self, problem: Problem, path: LarsPath) -> float:
        """RSS / (n - rank) of the least-squares fit that ends the path."""
        n = problem.summary().weight
        if path.alphas[-1] > 0:
            path = trace_knots(problem, "lasso", self.positive)
        # With positive=True, unused columns were tried too, so all count, as in scikit-learn.
        rank = problem.n_columns if self.positive or path.df[-1] == problem.n_columns else rank_of(problem)
        # Columns that were centred beforehand are one short of full rank, and fit a centred y exactly all the same.
        if n <= rank + (self.fit_intercept or problem.n_columns >= n):
            from .pilot import cross_validated_lasso

            return cross_validated_lasso(problem, "Estimating the noise variance", self.positive).noise_variance
        return float(n * path._losses[-1] / (n - rank - self.fit_intercept))
