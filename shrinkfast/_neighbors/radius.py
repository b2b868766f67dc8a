"""Regression and classification by the training rows within a radius."""

from typing import Any, Self

import numpy as np

from .._base.errors import warn
from .._base.parameters import estimator, parameter, parameter_group
from .._base.types import Array, Data, Fitted, Floats
from .averaging import average_within
from .index import RADIUS, as_radii
from .lookups import RADIUS_DOC, RadiusLookup
from .targets import Averaging, Supervised, Voting


@parameter_group
class ByRadius(Supervised, RadiusLookup):
    radius: float = parameter(RADIUS_DOC, RADIUS, default=1.0, kw_only=False)

    def _averages(self, X: Data) -> Floats:
        """NaN for a row without neighbours."""
        index, queries = self._read_queries(X)
        radii = as_radii(self.radius, "radius", len(queries))
        with queries:
            return average_within(index, queries, radii, self._targets_in(vars(self)), self.weights)

    def _facts(self) -> dict[str, str]:
        return super()._facts() | {"neighbours": f"within {self.radius:g}"}


@estimator
class RadiusNeighborsRegressor(ByRadius, Averaging):
    """Predicts the mean target of the training rows within a radius; where there are none, NaN with a warning.

    Fitted: `n_samples_fit_`, `effective_metric_` and `effective_metric_params_`.

    >>> sf.RadiusNeighborsRegressor(1.5).fit(X, y).predict(X[:3]).round(1)
    array([ 0.4, -1.6,  0. ])
    """

    def fit(self, X: Data, y: Data) -> Self:
        """Stores X and y, which may have a column for each of several targets."""
        return self._fit(X, y)

    def _averages(self, X: Data) -> Floats:
        averages = super()._averages(X)
        if np.isnan(averages[:, 0]).any():
            warn("One or more samples have no neighbors within specified radius; predicting NaN.", UserWarning)
        return averages


@estimator
class RadiusNeighborsClassifier(ByRadius, Voting):
    """Predicts the most common class among the training rows within a radius.

    Fitted: `outlier_label_`, `classes_`, `outputs_2d_`, `n_samples_fit_`, `effective_metric_` and
    `effective_metric_params_`.

    >>> model = sf.RadiusNeighborsClassifier(1.5).fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    outlier_label: Any = parameter(
        "For a row without neighbours: a label, one for each output, or 'most_frequent'. With None it is an error.",
        default=None,
    )

    def fit(self, X: Data, y: Data) -> Self:
        """Stores X and the labels, which may have a column for each of several outputs."""
        return self._fit(X, y)

    def _read_targets(self, y: Data, n_rows: int, n_columns: int) -> Fitted:
        fitted, given = super()._read_targets(y, n_rows, n_columns), self.outlier_label
        each = fitted["classes_"] if fitted["outputs_2d_"] else [fitted["classes_"]]
        if given is None:
            return fitted | {"outlier_label_": None}
        if isinstance(given, str) and given == "most_frequent":
            given = [
                classes[np.bincount(codes).argmax()] for classes, codes in zip(each, fitted["_codes_"].T, strict=True)
            ]
        elif not (fitted["outputs_2d_"] and np.ndim(given)):
            given = [given] * len(each)
        if len(given) != len(each):
            raise ValueError(f"outlier_label has {len(given)} labels, but y has {len(each)} outputs.")
        for classes, label in zip(each, given, strict=True):
            if np.ndim(label) or np.append(classes, [label]).dtype != classes.dtype:
                raise TypeError(f"outlier_label must be one label of the type of y, {classes.dtype}, got {label!r}.")
        return fitted | {"outlier_label_": list(given)}

    def _votes(self, X: Data) -> tuple[Floats, Array]:
        """And which rows have none."""
        shares = self._averages(X)
        if (lonely := np.isnan(shares[:, 0])).any() and vars(self)["outlier_label_"] is None:
            raise ValueError(
                f"No neighbors found for {lonely.sum()} rows of X, first at row {lonely.argmax()}. Use a larger "
                "radius, or give an outlier_label."
            )
        for classes, label in zip(self._output_classes(), vars(self)["outlier_label_"] or [], strict=False):
            if lonely.any() and label not in classes:
                warn(f"Outlier label {label} is not in training classes, so its rows have no chances.", UserWarning)
        return shares, lonely

    def predict(self, X: Data) -> Array:
        """The class with the most votes; of those that tie, the first in `classes_`. None leaves each row out."""
        shares, lonely = self._votes(X)
        winners = self._winners(shares)
        for output, label in zip(winners, vars(self)["outlier_label_"] or [], strict=False):
            output[lonely] = label
        return self._joined(winners)

    def predict_proba(self, X: Data) -> Any:
        """Each class's share of the votes. A row without neighbours has 1 for `outlier_label`, if that is a class."""
        shares, lonely = self._votes(X)
        outputs = self._by_output(shares)
        for output, classes, label in zip(
            outputs, self._output_classes(), vars(self)["outlier_label_"] or [], strict=False
        ):
            output[lonely] = classes == label
        return outputs if vars(self)["outputs_2d_"] else outputs[0]
