"""`PathCV`, and the scikit-learn-shaped fronts for the lasso and the elastic net."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.parameters import NONE, Allowed, each, estimator, ignored, integer, number, parameter, parameter_group
from .._base.progress import progress_bar
from .._base.types import Data, Fitted
from .._core.runtime.team import Team
from .._data import routes
from .._data.column_settings import Bounds
from .._data.problem import Problem
from .._linear.lasso import ElasticNet, Lasso
from .._linear.model import LinearModel
from .._linear.penalized import DescentSettings
from .._linear.survival import SurvivalPredictor, refuse_strata
from .._paths.grid import ALPHAS, EPS, EPS_DOC, Grid, read_grid
from .each_target import has_several_targets, naming_target, read_targets, side_by_side
from .front import Front
from .held_out import HeldOut
from .scores import Scores
from .scoring import Scorer, is_squared_error
from .search import PathSearch

if TYPE_CHECKING:
    from .._data.moments import Moments

_MODEL = Allowed("a shrinkfast linear model with a path", lambda v: isinstance(v, LinearModel))
_AXES = Allowed(
    "a dict from parameter names to non-empty sequences",
    lambda v: (
        isinstance(v, dict) and all(not isinstance(x, str) and hasattr(x, "__len__") and len(x) for x in v.values())
    ),
)


@parameter_group
class GridOfAlphas(PathSearch):
    """A search over a given or geometric grid."""

    alphas: Any = parameter(
        "The alphas to try, or how many. With neither this nor `eps`, the search goes on until the error has clearly "
        "risen or the fit is saturated.",
        ALPHAS,
        default=None,
    )
    eps: float | None = parameter(EPS_DOC, EPS, default=None)

    def _grid(self) -> Grid:
        return read_grid(self.alphas, self.eps)


@estimator
class PathCV(SurvivalPredictor, GridOfAlphas):
    """Tunes any linear model by cross-validation along its path.

    Everything that the model estimates, such as standardization or an initial fit, is redone in each fold.

    Fitted: `coef_`, `intercept_`, `alpha_`, `alpha_min_`, `alpha_1se_`, `alphas_`, `mse_path_` or for another family
    `deviance_path_`, `path_` (on all rows), `cv_curve_`, `best_params_`, `dual_gap_`, `n_iter_`, and `n_components_`
    for PCR.

    Each column of a 2-D y gets its own search, and these attributes become arrays or lists by target. Ridge, least
    squares, PCR and the multi-task models make one choice for all.

    >>> model = sf.PathCV(sf.MCPRegression()).fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0. ,  0. ])
    >>> model.at("1se").coef_.round(1)
    array([ 2.9, -1.5,  0. ,  0. ])
    """

    model: LinearModel | None = parameter(
        "The model to tune. None is `Lasso()`.", NONE | _MODEL, default=None, kw_only=False
    )
    grid: dict[str, Any] | None = parameter(
        "Other parameters to tune, such as {'l1_ratio': [0.5, 1]}.", NONE | _AXES, default=None
    )

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data = None,
        groups: Data = None,
        offset: Data = None,
        strata: Data = None,
    ) -> Self:
        """Cross-validates, and keeps the chosen fit on all rows. Rows of one of `groups` share a fold, `offset` is
        added to each row's linear predictor, and `strata` are those of `CoxRegression`."""
        model = self._checked_model()
        if not model._family.has_times:
            refuse_strata(strata)
        if self._many_targets or model._takes_moments_of(X) or not has_several_targets(model, y):
            return self._fit(X, y, sample_weight, groups, offset, strata)
        problem = read_targets(model, X, y, sample_weight, offset)
        if problem.family.is_quadratic:
            folds = self._folds(problem, groups)
            shared = HeldOut(problem, folds, None, model._prefers_gram(problem, problem.n_targets * (len(folds) + 1)))
            shared.prepare_targets()
            return self._search_each(model, problem, X, shared.target)
        if problem.family.has_classes:  # each has its own strata
            search = self._with(cv=list(self.cv)) if isinstance(self.cv, Iterator) else self
            cuts = [search._folds(problem.target(k, problem.team), groups) for k in range(problem.n_targets)]
        else:
            cuts = [self._folds(problem, groups)] * problem.n_targets
        return self._search_each(model, problem, X, lambda k, one, scorer: HeldOut(one, cuts[k], None, False, scorer))

    def fit_moments(self, moments: "Moments") -> Self:
        """Cross-validates over the folds that `moments` was built with."""
        if self._many_targets or getattr(moments, "n_targets", 1) == 1 or not is_squared_error(self.scoring):
            return super().fit_moments(moments)
        model = self._checked_model()
        problem = model._read_moments(moments, True)
        shared = self._held_out_moments(problem, moments)
        shared.prepare_targets()
        return self._search_each(model, problem, None, shared.target)

    def _search_each(
        self, model: LinearModel, problem: Problem, X: Data, held_out: Callable[[int, Problem, Scorer | None], HeldOut]
    ) -> Self:
        quiet = self._with(verbose=False)

        def search(k: int, team: Team) -> Fitted:
            with naming_target(k, problem.target_labels):
                one = problem.target(k, team)
                fitted = quiet._search(model, held_out(k, one, self._scorer(model, one, (X, None))))
            if advance is not None:
                advance(1)
            return fitted

        work = problem.n_targets * routes.descent_work(problem, routes.PATH)
        with progress_bar(self.verbose, "target", problem.n_targets) as advance:
            fits = problem.map(search, range(problem.n_targets), work)
        return self._commit_fit(problem, side_by_side(fits))

    @property
    def _needs_positive_y(self) -> bool:
        return getattr(self.model, "_needs_positive_y", False)

    @property
    def penalty(self) -> str | None:
        """Tells scikit-learn's SelectFromModel whether zeros are exact."""
        penalty = "l1" if self.model is None else getattr(self.model, "penalty", None)
        selects = penalty in ("mcp", "scad") or (penalty == "elasticnet" and getattr(self.model, "l1_ratio", 0) == 1)
        return "l1" if selects else penalty

    @property
    def _many_targets(self) -> bool:
        return getattr(self.model, "_path_takes_many_targets", False)

    def _model(self) -> LinearModel:
        model = Lasso() if self.model is None else self.model
        return model if self.n_jobs is None else model._with(n_jobs=self.n_jobs)

    def _axes(self) -> dict[str, list[Any]]:
        fixed = {"alpha", "budget", "df", "n_components", "fit_intercept", "standardize"} & set(self.grid or {})
        if of_loss := {"family", "link", "power", "quantile", "ties"} & set(self.grid or {}):
            raise ValueError(f"grid cannot tune {sorted(of_loss)}: the deviances of different losses do not compare.")
        if fixed:
            raise ValueError(
                f"grid cannot tune {sorted(fixed)}. The path covers the strength of the penalty (pass alphas=), and "
                "centring and scaling are set on the model."
            )
        return {name: list(values) for name, values in (self.grid or {}).items()}


@parameter_group
class UnboundedDescentFront(DescentSettings, GridOfAlphas, Front):
    """What the searches of scikit-learn's coordinate descent share."""

    selection: str = ignored(default="cyclic")
    n_alphas: int | None = parameter(
        "scikit-learn's older name for a count of alphas.", NONE | integer(1), default=None
    )

    def _grid(self) -> Grid:
        return read_grid(self.n_alphas if self.alphas is None else self.alphas, self.eps)


@parameter_group
class DescentFront(Bounds, UnboundedDescentFront):
    """Those for one target."""

    precompute: Any = ignored(default="auto")


@parameter_group
class TunesL1Ratio(UnboundedDescentFront):
    """Those for an elastic net."""

    l1_ratio: Any = parameter(
        "The L1 share of the penalty, or several to try.", number(0, 1) | each(number(0, 1)), default=0.5
    )

    def _axes(self) -> dict[str, list[Any]]:
        return {"l1_ratio": np.ravel(self.l1_ratio).tolist()}

    def _choose(self, held_out: HeldOut, settings: list[dict[str, Any]], scores: list[Scores]) -> Fitted:
        fitted = super()._choose(held_out, settings, scores)
        if self._grid().alphas is not None:  # a given grid is shown once, as in scikit-learn
            fitted["alphas_"] = scores[0].path.alphas
        return fitted | {"l1_ratio_": fitted["best_params_"]["l1_ratio"]}


@estimator
class LassoCV(DescentFront):
    """The lasso, with alpha chosen by cross-validation.

    Fitted: `coef_`, `intercept_`, `alpha_`, `dual_gap_` and `n_iter_` of the choice; `alpha_min_`, `alpha_1se_`,
    `alphas_`, `mse_path_`, `cv_curve_` and `best_params_` of the search; and `path_` on all rows.

    >>> model = sf.LassoCV().fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0. , -0.1])
    >>> model.at("1se").coef_.round(1)
    array([ 2.6, -1.5,  0. ,  0. ])
    """

    _tuned = Lasso


@estimator
class ElasticNetCV(TunesL1Ratio, DescentFront):
    """The elastic net, with alpha and `l1_ratio_` chosen by cross-validation. See `PathCV` for the rest.

    Fitted: `coef_`, `intercept_`, `alpha_`, `l1_ratio_`, `dual_gap_` and `n_iter_` of the choice; `alpha_min_`,
    `alpha_1se_`, `alphas_`, `mse_path_`, `cv_curve_` and `best_params_` of the search; and `path_` on all rows.

    >>> model = sf.ElasticNetCV(l1_ratio=[0.5, 0.9]).fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0. , -0.1])
    >>> model.at("1se").coef_.round(1)
    array([ 2.6, -1.5,  0. ,  0. ])
    """

    _tuned = ElasticNet
