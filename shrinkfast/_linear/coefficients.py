"""What every fitted linear model has, whether it predicts numbers or classes."""

from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from .._base.estimator import Estimator, fitted_columns
from .._base.inputs import as_floats
from .._base.parameters import FLAG, integer, parameter, parameter_group
from .._base.storage import require, require_array, require_finite
from .._base.threads import make_team
from .._base.types import Array, Data, Fitted, Floats
from .._data.prediction import predict
from .._data.problem import Problem
from .._families.base import GAUSSIAN, Family
from .._families.named import family_of, is_family

VERBOSE = FLAG | integer(0)
VERBOSE_DOC = "Show a progress bar on paths, cross-validation and chunked fits."


@parameter_group
class Coefficients(Estimator):
    """A fitted `coef_` and `intercept_`."""

    verbose: bool | int = parameter(VERBOSE_DOC, VERBOSE, default=False)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """The fitted attributes."""

    @property
    def coef_names_(self) -> Array:
        """The name of each coefficient. That is its column's name, or x0, x1, ...; a level has one like town=Ames."""
        width, fitted = self._check_fitted(), vars(self)
        known = fitted.get("feature_names_in_", fitted.get("_labels_"))
        if "_encoding_" in fitted:
            known = list(map(str, fitted["_encoding_"].names()))
        return np.array([f"x{j}" for j in range(width)] if known is None else known, object)

    @property
    def standardized_coef_(self) -> Floats:
        """`coef_` times each column's standard deviation, by which columns in different units compare."""
        self._check_fitted()
        if (variances := vars(self).get("_variances_")) is None:
            raise AttributeError(
                "standardized_coef_ needs the columns' deviations, which this model lacks. Fit it again."
            )
        return np.asarray(self.coef_ * np.sqrt(variances))

    def _linear_predictor(self, X: Data, offset: Data = None) -> Floats:
        """X coef_ + intercept_ + offset"""
        matrix, labels = self._read_new_rows(X)
        coef, team = as_floats(self.coef_, "coef_"), make_team(self.n_jobs)
        if coef.ndim == 1:
            fits = predict(matrix, labels, coef[None], np.array(self.intercept_, float, ndmin=1), team).ravel()
        else:
            fits = predict(matrix, labels, coef, np.full(len(coef), self.intercept_, float), team)
        if offset is not None or (offset := vars(self).get("_offsets_")) is not None:  # a scorer's rows have theirs
            fits += cast(Floats, self._fitted_family().read_offsets(offset, matrix.shape[0], len(coef))).T
        return fits.T

    def _fitted_family(self) -> Family:
        return family_of(vars(self).get("_family_", GAUSSIAN))

    def _lazily(self, X: Data, method: str, offset: Data = None) -> Floats:
        from .._data.dask import predict_lazily

        if offset is not None:
            raise ValueError("offset needs X in memory. Predict each partition with its own offsets.")
        return cast(Floats, predict_lazily(self, X, method))

    def summary(self, names: Any = None, rows: int | None = 40) -> str:
        """The fit as text, which a notebook shows as a table: the settings, and the nonzero coefficients by name.

        `names` replace those of the columns. Only the `rows` largest effects are shown; None shows all.
        """
        from .tables import describe

        self._check_fitted()
        return describe(self, names, rows)

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each coefficient, by name, with `coef`, `standardized` and any tests and 95% intervals.

        `backend` may also be "polars" or "pyarrow", where the name is a column.
        """
        from .tables import coefficient_frame

        self._check_fitted()
        return coefficient_frame(self, backend)

    def _fitted_width(self) -> int | None:
        state = vars(self)
        if "n_features_in_" not in state and "coef_" in state:  # set by hand
            return int(np.shape(state["coef_"])[-1])
        return state.get("n_features_in_")

    def _commit_fit(self, problem: Problem, fitted: Fitted) -> Self:
        fitted["_variances_"] = problem.summary().variances[: problem.n_columns]
        if not problem.family.is_quadratic:
            fitted["_family_"] = problem.family.stored
        if problem.classes is not None:
            fitted["classes_"] = problem.classes
        width, labels = problem.n_columns, problem.labels
        if problem.encoding is not None:
            fitted["_encoding_"], labels = problem.encoding, problem.encoding.labels
            width = len(labels)
        return self._commit(fitted | fitted_columns(width, labels, problem.target_labels))

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "_committed_" in state:
            coef, intercept = np.asarray(state["coef_"]), np.asarray(state["intercept_"])
            width = state["_encoding_"].sizes.sum() if "_encoding_" in state else state["n_features_in_"]
            fits = coef.ndim in (1, 2) and coef.size > 0 and coef.shape[-1] == width
            require(fits, "coef_ does not fit the columns")
            require(intercept.shape in ((), np.atleast_2d(coef).shape[:1]), "intercept_ does not fit the targets")
            require(coef.dtype.kind in "fi" and intercept.dtype.kind in "fi", "the coefficients are not numbers")
            require_finite("the coefficients", coef, intercept)
            require(is_family(state.get("_family_", GAUSSIAN)), "the family is unknown")
            if state.get("_family_") == "multinomial":
                require(np.shape(state["classes_"]) == coef.shape[:-1], "the classes do not fit coef_")
            if state.get("_variances_") is not None:
                require_array(state["_variances_"], "the variances", coef.shape[-1:])
