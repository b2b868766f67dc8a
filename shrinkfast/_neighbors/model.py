"""What every neighbour model shares: the metric, the index, and the reading of queries."""

from typing import Any

from .._base.estimator import Estimator, fitted_columns
from .._base.frames import is_sparse
from .._base.inputs import as_matrix
from .._base.parameters import FLAG, NONE, Allowed, parameter, parameter_group
from .._base.storage import require
from .._base.types import Data, Fitted, Matrix
from .building import ANY_METRIC, build_index
from .index import ALGORITHM, COUNT, Index, Queries
from .metric import ANY_POWER, METRIC, effective_metric, with_weights_in_order


@parameter_group
class NeighborsModel(Estimator):
    algorithm: str = parameter(
        "'kd_tree' (also run for 'ball_tree'), 'brute', or 'auto' for the faster on each call. It never "
        "changes the answer.",
        ALGORITHM,
        default="auto",
    )
    leaf_size: int = parameter(
        "A leaf holds up to twice this many points. It never changes the answer.", COUNT, default=30
    )
    p: float | None = parameter(
        "The power of 'minkowski': any positive number, or infinity.", ANY_POWER | NONE, default=2
    )
    metric: Any = parameter(
        "'minkowski', 'euclidean', 'manhattan', 'chebyshev' and their aliases; 'cosine', 'haversine', 'seuclidean', "
        "'mahalanobis', 'nan_euclidean' or 'precomputed'. Slower: SciPy's other names, or a function of two rows.",
        ANY_METRIC,
        default="minkowski",
    )
    metric_params: dict[str, Any] | None = parameter(
        "May hold 'p', and the column weights 'w' of sum w_j |x_j - q_j|^p. 'seuclidean' needs the variances 'V', and "
        "'mahalanobis' the covariance matrix 'V' or its inverse 'VI'.",
        NONE | Allowed("a dict", lambda v: isinstance(v, dict)),
        default=None,
    )
    standardize: bool = parameter(
        "Measures each column in its standard deviations on the training rows.", FLAG, default=False
    )

    @property
    def _index(self) -> Index:
        self._check_fitted()
        index: Index = vars(self)["_index_"]
        return index

    def _read_training(self, X: Data) -> tuple[Matrix, list[Any] | None]:
        self._check_parameters()
        self._check_graph_format(X)
        return as_matrix(X)

    def _check_graph_format(self, X: Data) -> None:
        if self.metric == "precomputed" and is_sparse(X) and X.format in ("bsr", "dia", "dok"):
            raise TypeError(
                f"The {X.format} format is not supported due to its handling of explicit zeros, which in a graph are "
                "neighbours at distance 0. Build it as CSR, CSC, COO or LIL."
            )

    def _metric_options(self, labels: list[Any] | None, n_columns: int) -> dict[str, Any]:
        return with_weights_in_order(self.metric_params or {}, labels, n_columns)

    def _build(self, X: Matrix, labels: list[Any] | None) -> Index:
        return build_index(X, labels, self.metric, self.p, self._metric_options(labels, X.shape[1]), self)

    def _fitted(self, index: Index, labels: list[Any] | None) -> Fitted:
        name, options = self.metric, self._metric_options(labels, index.n_columns)
        name, options = effective_metric(name, index.p, options) if METRIC.contains(name) else (name, dict(options))
        return fitted_columns(index.n_columns, labels) | {
            "n_samples_fit_": index.n_rows,
            "effective_metric_": name,
            "effective_metric_params_": options,
            "_index_": index,
        }

    def _queries(self, index: Index, X: Matrix | None, labels: list[Any] | None) -> Queries:
        """Without X, the training rows, none of which is its own neighbour."""
        if X is None:
            return Queries(index.own_queries(), None, self.algorithm, self.n_jobs, first_own=0)
        return Queries(index.as_queries(X, labels), None if index.embedding else labels, self.algorithm, self.n_jobs)

    def _read_queries(self, X: Data) -> tuple[Index, Queries]:
        index = self._index
        self._check_parameters()  # they may have been set since the fit
        self._check_graph_format(X)
        return index, self._queries(index, *((None, None) if X is None else self._read_new_rows(X)))

    def summary(self) -> str:
        """The data, distance and averaging of the fit, as text."""
        from .._base.display import report

        return report(repr(self), self._facts())

    def _facts(self) -> dict[str, str]:
        index, fitted = self._index, vars(self)
        names, distance = list(fitted.get("feature_names_in_", [])), fitted["effective_metric_"]
        shown = ", ".join(names[:8] + ["..."] * (len(names) > 8))
        if METRIC.contains(distance):
            distance += f", p = {index.p:g}, on " + (
                "the columns as given" if (index.scale == 1).all() else "rescaled columns"
            )
        return {
            "rows": f"{index.n_rows:,}",
            "columns": f"{index.n_columns:,}" + (f" ({shown})" if names else ""),
            "distance": str(getattr(distance, "__name__", distance)),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "n_features_in_" in state:
            index = state["_index_"]
            require(
                isinstance(index, Index)
                and (index.n_rows, index.n_columns) == (state["n_samples_fit_"], state["n_features_in_"]),
                "the points do not have the fitted shape",
            )

    # scikit-learn calls the rest, so importing it here costs nothing.

    def _more_tags(self) -> dict[str, Any]:
        """The tags of scikit-learn before 1.6."""
        return {"pairwise": self.metric == "precomputed", "allow_nan": self.metric == "nan_euclidean"}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return self._with_input_tags(Tags(estimator_type=None, target_tags=TargetTags(required=False)))

    def _with_input_tags(self, tags: Any) -> Any:
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self.metric == "nan_euclidean"
        return tags
