"""Estimators that predict one of `classes_`."""

from typing import Any, ClassVar

import numpy as np

from .classes import as_labels, encode
from .estimator import Estimator, predictions_to_score
from .inputs import as_weights
from .storage import require
from .types import Array, Data


class Classifier(Estimator):
    _estimator_type: ClassVar[str] = "classifier"  # for scikit-learn before 1.6

    def predict(self, X: Data) -> Array:
        raise NotImplementedError

    def score(self, X: Data, y: Data, sample_weight: Data = None) -> float:
        """The weighted share of the rows whose class is predicted."""
        return self._accuracy(*predictions_to_score(self, "predict", X, y, sample_weight))

    def _accuracy(self, predicted: Array, y: Data, sample_weight: Data) -> float:
        classes = vars(self)["classes_"]
        hits = encode(as_labels(y, len(predicted)), classes) == encode(predicted, classes)
        return float(np.average(hits, weights=as_weights(sample_weight, len(predicted))))

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "_committed_" in state:
            self._require_classes()

    def _require_classes(self) -> None:
        classes = vars(self)["classes_"]
        require(np.ndim(classes) == 1 and len(classes) > 1, "there are not two or more classes")

    # scikit-learn calls the rest, so importing it here costs nothing.

    def _more_tags(self) -> dict[str, Any]:
        """The tags of scikit-learn before 1.6."""
        return {"requires_y": True}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            input_tags=InputTags(sparse=True),
            classifier_tags=ClassifierTags(),
        )
