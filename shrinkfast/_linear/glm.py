"""Penalized generalized linear models."""

from .._base.parameters import FLAG, Allowed, estimator, one_of, parameter, parameter_group
from .._families.base import Family, PointwiseFamily
from .._families.named import family_of
from .generalized import AnyPenalty

_FAMILY = one_of("gaussian", "binomial", "multinomial", "poisson", "gamma") | Allowed(
    "a Tweedie, Huber or Quantile", lambda v: isinstance(v, PointwiseFamily)
)


@parameter_group
class _FamilyFirst:
    """Declared apart so that it comes before `alpha` in the signature."""

    family: str | Family = parameter(
        "'gaussian', 'binomial', 'multinomial', 'poisson', 'gamma', `Tweedie(power)`, `Huber(delta)` or `Quantile(q)`.",
        _FAMILY,
        default="gaussian",
        kw_only=False,
    )


@estimator
class GLM(AnyPenalty, _FamilyFirst):
    """A generalized linear model with an elastic-net, MCP or SCAD penalty.

    Minimizes  sum_i w_i loss(y_i, b0 + x_i'b + offset_i) / sum w
               + alpha sum_j f_j (l1_ratio |b_j| + (1 - l1_ratio) b_j^2 / 2),
    where the loss is half the family's unit deviance. A binomial y holds any two labels, or shares with the trials as
    weights, and `predict` gives the chance of the second class in sorted order. A multinomial fit has a row of `coef_`
    for each class, and predicts the chance of each. Poisson, Gamma and Tweedie fits have a log link, and predict the
    mean. With `feature_groups` the L1 term is that of `GroupLasso`.

    Fitted: `coef_`, `intercept_`, `n_iter_`, `dual_gap_` or where the problem is not convex `stationarity_`, and for
    labels `classes_`. At alpha=0 also `stderr_`, `pvalues_`, `df_resid_` and `dispersion_`.

    >>> sf.GLM("binomial", alpha=0.1).fit(X, y > 0).coef_.round(1)
    array([ 1.3, -0.4,  0. ,  0. ])
    """

    grouped: bool = parameter(
        "For the multinomial family: keep or drop each column, or group of columns, for all classes at once.",
        FLAG,
        default=False,
    )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.grouped and self.family != "multinomial":
            raise ValueError(
                "grouped=True is for family='multinomial'. For groups of columns pass feature_groups, and for several "
                "targets use MultiTaskLasso."
            )

    def _spans_classes(self) -> bool:
        return bool(self.grouped)

    @property
    def _family(self) -> Family:
        return family_of(self.family)

    @property
    def _many_targets(self) -> bool:
        return self.family == "gaussian"

    @property
    def _needs_positive_y(self) -> bool:
        return _FAMILY.contains(self.family) and super()._needs_positive_y
