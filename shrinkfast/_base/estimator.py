"""The estimator protocol of scikit-learn, without importing it."""

import copy
import functools
import inspect
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .errors import NotFittedError, compatible
from .frames import HasCategories, is_dask
from .inputs import as_matrix
from .labels import check_same_columns, remembered
from .parameters import FLAG, NONE, Allowed, parameter, parameter_group
from .storage import Stored, require, require_array
from .threads import N_JOBS, N_JOBS_DOC
from .types import Array, Data, Fitted, Matrix

if TYPE_CHECKING:
    from .categories import Encoding

_REQUEST = FLAG | NONE | Allowed("the name of an alias", lambda v: isinstance(v, str) and v.isidentifier())
_MAX_REPR = 60  # characters of one parameter


@functools.cache
def _defaults(cls: Any) -> dict[str, Any]:
    """Read from `__init__`, so that a subclass may write its own."""
    parameters = inspect.signature(cls).parameters.values()
    return {p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _parameters(model: Any) -> dict[str, Any]:
    return _defaults(model.__class__)


def fitted_columns(n_columns: int, labels: list[Any] | None, target_labels: list[Any] | None = None) -> Fitted:
    """The attributes by which a fitted model recognises the columns of X and y."""
    fitted: Fitted = {"n_features_in_": n_columns}
    if labels is not None:
        known = remembered(labels)
        fitted["feature_names_in_" if isinstance(known, np.ndarray) else "_labels_"] = known
    if target_labels is not None:
        fitted["_target_labels_"] = remembered(target_labels)
    return fitted


def read_design(X: Data, min_rows: int = 1) -> "tuple[Matrix, list[Any] | None, Encoding | None]":
    """`as_matrix`, with indicators for any categorical columns; the labels are then those of the coefficients."""
    try:
        return *as_matrix(X, min_rows=min_rows), None
    except HasCategories:
        from .categories import as_frame, encode_frame

        if (frame := as_frame(X)) is None:  # a series
            raise
    matrix, encoding = encode_frame(frame, min_rows)
    return matrix, encoding.names(), encoding


def read_fitted_columns(
    X: Data,
    owner: str,
    n_columns: int,
    known: Array | list[str] | None,
    encoding: "Encoding | None" = None,
    *,
    sparse: bool = True,
) -> tuple[Matrix, list[Any] | None]:
    """`read_design`, for data that must have the columns of an earlier fit."""
    if encoding is not None:
        return encoding.apply(X.compute() if is_dask(X) else X), encoding.names()
    matrix, labels = as_matrix(X, sparse=sparse, min_rows=0)
    check_same_columns(known, labels)
    if matrix.shape[1] != n_columns:
        raise ValueError(f"X has {matrix.shape[1]} features, but {owner} is expecting {n_columns} features as input.")
    return matrix, labels


class MetadataRequests(Stored):
    """What `set_fit_request` and `set_score_request` were told. It is never changed, so clones share it."""

    def __init__(self, by_method: dict[str, dict[str, Any]]) -> None:
        self.by_method = by_method

    def __sklearn_clone__(self) -> Self:
        return self


@parameter_group
class Estimator(Stored):
    """Parameters and fitted state.

    A subclass's `fit` calls `_check_parameters`, computes without touching `self`, and ends with `_commit`,
    so that a failed fit changes nothing. Every fitted attribute ends in "_", private ones too.
    """

    n_jobs: int | None = parameter(N_JOBS_DOC, N_JOBS, default=None)

    _allowed: ClassVar[dict[str, tuple[Any, Allowed]]]

    @property
    def _many_targets(self) -> bool:
        return False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name. With `deep`, also those of a model within this one, as `model__alpha`."""
        params = {name: getattr(self, name) for name in _parameters(self)}
        for name, value in list(params.items()):
            if deep and isinstance(value, Estimator):
                params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Changes parameters, by the names of `get_params`."""
        valid = _parameters(self)
        for key in params:
            if key.partition("__")[0] not in valid:
                raise ValueError(f"Invalid parameter {key!r} for {type(self).__name__}. It has {sorted(valid)}.")
        for key in sorted(params):  # "model" before "model__alpha"
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def _with(self, **params: Any) -> Self:
        """An unfitted copy with some parameters changed."""
        other = copy.copy(self)
        other._commit({})
        return other.set_params(**params)

    def _in_one_thread(self) -> Self:
        """A copy for tasks that are already run in parallel. A later fit does not change it."""
        other = copy.copy(self)
        other.n_jobs = 1
        return other

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __repr__(self) -> str:
        shown = []
        for name, default in sorted(_parameters(self).items()):
            text = " ".join(repr(getattr(self, name)).split())
            if text != repr(default):
                shown.append(f"{name}={text if len(text) <= _MAX_REPR else text[:_MAX_REPR] + '...'}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def _repr_html_(self) -> str:
        from .display import report

        is_summarized = hasattr(self, "summary") and self._fitted_width() is not None
        return str((self.summary() if is_summarized else report(repr(self), {}))._repr_html_())  # type: ignore[attr-defined]

    def _check_parameters(self) -> None:
        values = vars(self)
        for name, (default, allowed) in self._allowed.items():
            if values.get(name, default) is not default:
                allowed.check(name, values[name])

    def _commit(self, fitted: Fitted) -> Self:
        """Replaces the attributes of the last fit. Those that a subclass or the user set stay."""
        state = vars(self).copy()
        for name in state.pop("_committed_", ()):
            state.pop(name, None)
        if fitted:
            state |= fitted
            state["_committed_"] = tuple(fitted)
        self.__dict__ = state
        return self

    def _fitted_width(self) -> int | None:
        """The number of columns that the model predicts from, or None before a fit."""
        return vars(self).get("n_features_in_")

    def _check_fitted(self) -> int:
        width = self._fitted_width()
        if width is None:
            raise compatible(NotFittedError)(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return width

    def _read_new_rows(self, X: Data) -> tuple[Matrix, list[Any] | None]:
        """`as_matrix`, with the columns checked against the fit."""
        width, fitted = self._check_fitted(), vars(self)
        known = fitted.get("feature_names_in_", fitted.get("_labels_"))
        encoding = fitted.get("_encoding_")
        return read_fitted_columns(X, type(self).__name__, width, known, encoding)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "_committed_" in state:
            n_columns = state["n_features_in_"]
            require(isinstance(n_columns, int) and n_columns > 0, "n_features_in_ is not a count")
            if "feature_names_in_" in state:
                require_array(state["feature_names_in_"], "feature_names_in_", (n_columns,), "O")

    # scikit-learn calls the rest, so importing it here costs nothing.

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_width() is not None

    def get_metadata_routing(self) -> Any:
        """What `fit` and `score` ask of a scikit-learn meta-estimator."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "score"):
            for name, alias in self._requests(method).items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Asks for metadata, such as `sample_weight=True`, when scikit-learn routes it."""
        return self._request("fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """As `set_fit_request`, for `score`."""
        return self._request("score", requests)

    def _requests(self, method: str) -> dict[str, Any]:
        names = inspect.signature(getattr(self, method)).parameters
        defaults: dict[str, Any] = {name: None for name in ("sample_weight", "offset", "strata") if name in names}
        if "groups" in names:  # a search asks for them if its splitter does
            cv = getattr(self, "cv", None)
            asked = cv.get_metadata_routing().split.requests if hasattr(cv, "get_metadata_routing") else {}  # type: ignore[union-attr]
            defaults["groups"] = asked.get("groups", False)
        return defaults | self._requested().get(method, {})

    def _requested(self) -> dict[str, dict[str, Any]]:
        requests: MetadataRequests = vars(self).get("_metadata_request", MetadataRequests({}))
        return requests.by_method

    def _request(self, method: str, requests: dict[str, Any]) -> Self:
        current = self._requests(method)
        for name, alias in requests.items():
            if name not in current:
                raise TypeError(f"{method} takes the metadata {sorted(current)}, not {name!r}.")
            _REQUEST.check(name, alias)
        chosen = self._requested().get(method, {}) | requests
        # scikit-learn's clone copies the attribute of this name.
        vars(self)["_metadata_request"] = MetadataRequests(self._requested() | {method: chosen})
        return self


def predictions_to_score(model: Estimator, method: str, X: Data, *others: Data) -> tuple[Data, ...]:
    """That method of the model on X, and data for its rows, all in memory."""
    if is_dask(X):
        from .partitions import gathered

        results = gathered(X, *others, convert=getattr(model._in_one_thread(), method))
    else:
        results = getattr(model, method)(X), *others
    if len(results[0]) == 0:
        raise ValueError("X is empty: a score needs at least one row.")
    return results


def in_memory(X: Data, *others: Data) -> tuple[Data, ...]:
    """X and data for its rows, with any Dask collections computed together, so that their rows stay paired."""
    if not is_dask(X):
        return X, *others
    from .partitions import gathered

    return gathered(X, *others)
