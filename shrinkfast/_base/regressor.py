"""Estimators that predict numbers."""

from typing import Any, ClassVar

import numpy as np

from .errors import UndefinedMetricWarning, warn
from .estimator import Estimator, predictions_to_score
from .inputs import as_targets, as_weights
from .labels import check_same_columns
from .types import Data, Floats


class Regressor(Estimator):
    _estimator_type: ClassVar[str] = "regressor"  # for scikit-learn before 1.6

    @property
    def _many_targets(self) -> bool:
        return True

    @property
    def _needs_positive_y(self) -> bool:
        return False

    def predict(self, X: Data) -> Floats:
        raise NotImplementedError

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """R^2, averaged over the targets. A constant target scores 1 if it is predicted exactly, else 0."""
        return self._r2(*predictions_to_score(self, "predict", X, y, sample_weight))

    def _r2(self, predicted: Floats, y: Data, sample_weight: Data) -> float:
        n_rows = len(predicted)
        actual, labels = as_targets(y, n_rows)
        predicted, actual = np.reshape(predicted, (n_rows, -1)), actual.reshape(n_rows, -1)
        if actual.shape != predicted.shape:
            raise ValueError(f"y has {actual.shape[1]} columns, but the model predicts {predicted.shape[1]}.")
        check_same_columns(vars(self).get("_target_labels_"), labels, "y")
        weights = as_weights(sample_weight, n_rows)
        if (n_rows if weights is None else np.count_nonzero(weights)) < 2:
            warn("R^2 is not defined for one row, which has no variance to explain.", UndefinedMetricWarning)
            return np.nan
        return r2_score(actual, predicted, weights)

    # scikit-learn calls the rest, so importing it here costs nothing.

    def _more_tags(self) -> dict[str, Any]:
        """The tags of scikit-learn before 1.6."""
        return {"requires_y": True, "multioutput": self._many_targets, "requires_positive_y": self._needs_positive_y}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor",
            target_tags=TargetTags(
                required=True, multi_output=self._many_targets, positive_only=self._needs_positive_y
            ),
            input_tags=InputTags(sparse=True),
            regressor_tags=RegressorTags(),
        )


def r2_score(actual: Floats, predicted: Floats, weights: Floats | None) -> float:
    """The mean over columns of 1 - error / variance."""
    spread = actual - actual[0]
    spread -= np.average(spread, axis=0, weights=weights)
    variance = np.average(spread**2, axis=0, weights=weights)
    error = np.average((actual - predicted) ** 2, axis=0, weights=weights)
    return float(np.mean(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0)))
