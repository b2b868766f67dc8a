"""What the linear classifiers share."""

from typing import Any

import numpy as np

from .._base.classes import CLASS_WEIGHT, CLASS_WEIGHT_DOC
from .._base.classifier import Classifier
from .._base.estimator import predictions_to_score
from .._base.frames import is_dask
from .._base.parameters import parameter, parameter_group
from .._base.types import Array, Data, Floats
from .coefficients import Coefficients


@parameter_group
class LinearClassifier(Coefficients, Classifier):
    """It has one predictor for two classes, and otherwise one for each."""

    class_weight: Any = parameter(CLASS_WEIGHT_DOC, CLASS_WEIGHT, default=None)

    def decision_function(self, X: Data, offset: Data = None) -> Floats:
        """(n, classes), of which the largest is predicted; for two classes (n,), which is positive for the second."""
        if is_dask(X):
            return self._lazily(X, "decision_function", offset)
        scores = self._linear_predictor(X, offset)
        return scores.ravel() if scores.shape[1:] == (1,) else scores

    def predict(self, X: Data, offset: Data = None) -> Array:
        """The likeliest class of each row."""
        if is_dask(X):
            return self._lazily(X, "predict", offset)
        return self._decide(self.decision_function(X, offset))

    def score(self, X: Data, y: Data, sample_weight: Data = None, offset: Data = None) -> float:
        """The weighted share of the rows whose class is predicted."""
        if offset is None:
            return self._accuracy(*predictions_to_score(self, "predict", X, y, sample_weight))
        return self._accuracy(self.predict(X, offset), y, sample_weight)

    def _decide(self, scores: Floats) -> Array:
        return np.asarray(self.classes_)[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]
