"""Logistic regression in scikit-learn's terms, as a front on the binomial and multinomial `GLM`."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base.classes import with_class_weights
from .._base.errors import warn
from .._base.frames import is_dask
from .._base.parameters import FLAG, NONE, Allowed, estimator, ignored, number, one_of, parameter, parameter_group
from .._base.types import Data, Fitted, Floats
from .._data.column_settings import Bounds, ColumnSettings
from .._data.problem import Problem
from .._families.base import Family, Response
from .._families.classes import Multinomial
from .._families.named import family_of
from .._paths.grid import read_grid
from .generalized import SOLVER
from .glm import GLM
from .lasso import L1_RATIO_DOC
from .linear_classifier import LinearClassifier
from .model import Scaling
from .penalized import DescentSettings

if TYPE_CHECKING:
    from .._paths.solution_path import SolutionPath

C_VALUE = number(0, above=True) | Allowed("inf", lambda v: isinstance(v, float) and v == math.inf)
UNSET = one_of("deprecated", "warn")  # scikit-learn's placeholders for a parameter that is left out
PENALTY = NONE | one_of("deprecated", "l1", "l2", "elasticnet")
PENALTY_DOC = "scikit-learn's older switch: 'l1', 'l2', or None for no penalty. Any of those overrides the L1 share."
_SHARED_WITH_GLM = "fit_intercept standardize penalty_factor bounds positive tol max_iter n_jobs verbose".split()  # noqa: SIM905


class _AnyClasses(Multinomial):
    """Two have one predictor between them. A classifier takes no shares."""

    def suited_to(self, response: Response) -> Family:
        return family_of("binomial" if self.n_predictors(response.classes) == 2 else "multinomial")


class SummedLogistic(GLM):
    """The penalty stands beside the sum of the losses, so alpha is 1 / C whatever the rows and their weights."""

    @property
    def _family(self) -> Family:
        return _AnyClasses()

    def _columns(self, problem: Problem) -> ColumnSettings:
        columns, weight = super()._columns(problem), problem.summary().weight
        factors = np.full(problem.n_columns, 1 / weight) if columns.factors is None else columns.factors / weight
        return columns._replace(factors=factors)


@parameter_group
class LogisticModel(Bounds, DescentSettings, Scaling, LinearClassifier):
    """What `LogisticRegression` and `LogisticRegressionCV` share."""

    dual: bool = ignored(default=False)
    intercept_scaling: float = ignored(default=1)
    solver: str = ignored(default="lbfgs")

    def predict_proba(self, X: Data, offset: Data = None) -> Floats:
        """(n, classes): the chance of each of `classes_`."""
        if is_dask(X):
            return self._lazily(X, "predict_proba", offset)
        scores = self.decision_function(X, offset)
        if scores.ndim == 1:
            return family_of("binomial").mean(np.outer(scores, [-1, 1]))
        return family_of("multinomial").mean(scores)

    def predict_log_proba(self, X: Data, offset: Data = None) -> Floats:
        """The logarithm of `predict_proba`, which stays finite where a chance rounds to zero."""
        if is_dask(X):
            return self._lazily(X, "predict_log_proba", offset)
        scores = self.decision_function(X, offset)
        if scores.ndim == 1:
            return np.asarray(-np.logaddexp(0, np.outer(scores, [1, -1])))
        scores -= scores.max(axis=1, keepdims=True)
        return np.asarray(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))

    def sparsify(self) -> Self:
        """Makes `coef_` a sparse matrix."""
        from scipy.sparse import csr_matrix

        self._check_fitted()
        self.coef_: Any = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Makes `coef_` an array again."""
        self._check_fitted()
        self.coef_ = self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_
        return self

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if hasattr(state.get("coef_"), "toarray"):
            return state | {"coef_": state["coef_"].toarray(), "_sparsified_": True}
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        sparsified = state.pop("_sparsified_", False)
        super()._restore(state)
        if sparsified:
            self.sparsify()

    def _model(self, l1_ratio: float | None) -> SummedLogistic:
        penalty = vars(self)["penalty"]
        if penalty == "elasticnet" and l1_ratio is None:
            raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
        settings = {name: getattr(self, name) for name in _SHARED_WITH_GLM}
        return SummedLogistic("binomial", l1_ratio={"l1": 1.0, "l2": 0.0}.get(penalty, l1_ratio or 0.0), **settings)

    def _read(self, model: SummedLogistic, X: Data, y: Data, sample_weight: Data, offset: Data) -> Problem:
        problem = model._read(X, y, sample_weight, False, offset)
        if self.class_weight is None:
            return problem
        assert problem.classes is not None
        weights = with_class_weights(
            self.class_weight, problem.classes, problem.observed().y.astype(np.intp), problem.weights
        )
        assert weights is not None
        return problem.reweighted(lambda: weights, None, problem.team)

    def _commit_fit(self, problem: Problem, fitted: Fitted) -> Self:
        """In scikit-learn's shapes."""
        shaped = {"coef_": np.atleast_2d(fitted["coef_"]), "intercept_": np.atleast_1d(fitted["intercept_"])}
        return super()._commit_fit(problem, fitted | shaped | SOLVER)


@estimator
class LogisticRegression(LogisticModel):
    """Penalized logistic regression, which is multinomial for more than two classes.

    Minimizes  sum_i w_i loss(y_i, b0 + x_i'b + offset_i) + alpha sum_j f_j (r |b_j| + (1 - r) b_j^2 / 2),
    where r is `l1_ratio`. That is `GLM` at alpha / sum w. The intercept is never penalized.

    Fitted: `classes_`, `coef_` (1 or classes, p), `intercept_`, `n_iter_` (1,), `solver_`, and `dual_gap_` on the scale
    of `GLM`.

    >>> model = sf.LogisticRegression(C=1.0, l1_ratio=0.5).fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    penalty: str | None = parameter(PENALTY_DOC, PENALTY, default="deprecated", kw_only=False)
    alpha: float = parameter("The strength of the penalty; 0 for none.", number(0), default=1.0)
    C: float | str = parameter("Another way to set alpha, as 1 / C; inf for no penalty.", C_VALUE | UNSET, default=1.0)
    l1_ratio: float | None = parameter(L1_RATIO_DOC, NONE | number(0, 1), default=0.0)
    warm_start: bool = parameter("Start from the last fit's coefficients.", FLAG, default=False)
    random_state: Any = ignored(default=None)

    def fit(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> Self:
        """Fits the model. `offset` is added to each row's decision function, and has its shape."""
        self._check_parameters()
        model = self._model(self.l1_ratio)
        alpha = self._strength()
        if self.penalty is None and alpha not in (0, 1):
            warn("Setting penalty=None will ignore the C or alpha that is given. Leave one of them out.", UserWarning)
        if self.l1_ratio and self.l1_ratio != model.l1_ratio:
            warn(
                f"Inconsistent values: penalty={self.penalty} with l1_ratio={self.l1_ratio}. The l1_ratio parameter is "
                f"only used when penalty is 'elasticnet'. Got (penalty={self.penalty}); leave that out.",
                UserWarning,
            )
        model.alpha = 0.0 if self.penalty is None else alpha
        if self.warm_start and "coef_" in vars(self):
            model.warm_start = True
            model._commit({"coef_": self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_})
        problem = self._read(model, X, y, sample_weight, offset)
        fitted = model._fit(problem)
        return self._commit_fit(problem, fitted | {"n_iter_": np.array([fitted["n_iter_"]])})

    def path(
        self,
        X: Data,
        y: Data,
        *,
        alphas: Any = None,
        eps: float | None = None,
        sample_weight: Data = None,
        offset: Data = None,
    ) -> "SolutionPath":
        """The fits along `alphas`, each of which is 1 / C. It predicts the chances, as `GLM` does."""
        self._check_parameters()
        model, grid = self._model(self.l1_ratio), read_grid(alphas, eps)
        return model._finish_path(self._read(model, X, y, sample_weight, offset), grid)

    def _strength(self) -> float:
        if isinstance(self.C, str) or self.C == 1:
            return self.alpha
        if self.alpha != 1:
            raise ValueError(f"Set either alpha or C, but not both: got alpha={self.alpha:g} and C={self.C:g}.")
        return 1 / self.C
