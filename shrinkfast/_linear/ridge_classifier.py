"""Ridge regression on targets of -1 and 1, in scikit-learn's terms."""

from typing import Any, Self

import numpy as np

from .._base.classes import as_labels, read_labels, with_class_weights
from .._base.estimator import in_memory
from .._base.frames import is_sparse
from .._base.inputs import as_floats, as_weights, require_target
from .._base.parameters import each, estimator, ignored, number, parameter, parameter_group
from .._base.types import Array, Data, Floats, Indices
from .._data.column_settings import Positive
from .._data.problem import Problem
from .._families.base import require_each_row
from .linear_classifier import LinearClassifier
from .model import Centring, LinearModel
from .ridge import Ridge, RidgeSettings


@parameter_group
class RidgeOnSigns(RidgeSettings, Centring, LinearClassifier):
    """What `RidgeClassifier` and `RidgeClassifierCV` share. y may also be a matrix with a column for each label, of 1
    where a row has it and 0 or -1 elsewhere."""

    def _read(self, model: LinearModel, X: Data, y: Data, sample_weight: Data) -> tuple[Problem, Indices | None]:
        """Also each row's class, unless there are several labels in a row."""
        require_target(y)
        X, y, sample_weight = in_memory(X, y, sample_weight)
        y = y if hasattr(y, "shape") else np.asarray(y)
        if len(y.shape) == 2 and y.shape[1] > 1:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one label in each row. Pass sample_weight.")
            marks = _as_marks(y)
            problem = model._read(X, 2 * marks - 1, sample_weight, True)
            problem.classes = np.arange(marks.shape[1])
            return problem, None
        n_rows = y.shape[0] if y.shape else 0
        classes, codes = read_labels(as_labels(y, n_rows)) if n_rows else (np.arange(2), np.zeros(0, np.intp))
        signs = 2.0 * codes - 1 if len(classes) <= 2 else np.where(codes[:, None] == np.arange(len(classes)), 1.0, -1.0)
        if self.class_weight is not None:
            sample_weight = with_class_weights(self.class_weight, classes, codes, as_weights(sample_weight, n_rows))
        problem = model._read(X, signs.reshape(n_rows, 1) if signs.ndim == 1 else signs, sample_weight, True)
        problem.classes = classes
        return problem, codes

    def _shared_with(self, other: Any) -> dict[str, Any]:
        return {name: getattr(self, name) for name in other._allowed.keys() & self._allowed.keys()}

    def _decide(self, scores: Floats) -> Array:
        return (scores > 0).astype(int) if vars(self).get("_many_labels_") else super()._decide(scores)

    def _accuracy(self, predicted: Array, y: Data, sample_weight: Data) -> float:
        if predicted.ndim == 1:
            return super()._accuracy(predicted, y, sample_weight)
        if (marks := _as_marks(y)).shape != predicted.shape:
            raise ValueError(f"y has shape {marks.shape}, but the model predicts {predicted.shape}.")
        return float(np.average((marks == predicted).all(axis=1), weights=as_weights(sample_weight, len(marks))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _as_marks(y: Data) -> Floats:
    marks = as_floats(y.toarray() if is_sparse(y) else y, "y")
    wrong = (marks != 0) & (abs(marks) != 1)
    if marks.ndim == 2:
        values = marks[np.arange(len(marks)), wrong.argmax(axis=1)]
        require_each_row(~wrong.any(axis=1), "A matrix of labels must hold 1, and 0 or -1", values)
    return marks.clip(0)


@estimator
class RidgeClassifier(Positive, RidgeOnSigns):
    """`Ridge` on a target for each class, which is 1 in its rows and -1 elsewhere. Two classes share one target.

    Fitted: `classes_`, `coef_`, `intercept_`, `n_iter_` and `solver_`.

    >>> model = sf.RidgeClassifier().fit(X, np.where(y > 0, "up", "down"))
    >>> model.predict([[1, 0, 0, 0], [-1, 0, 0, 0]]).tolist()
    ['up', 'down']
    """

    alpha: Any = parameter(
        "The strength of the penalty, or one for each target.", number(0) | each(number(0)), default=1.0, kw_only=False
    )
    solver: str = ignored(default="auto")
    tol: float = ignored(default=1e-4)
    max_iter: int | None = ignored(default=None)
    random_state: Any = ignored(default=None)

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fits the model. y holds labels, or a column of 0 and 1 for each label."""
        self._check_parameters()
        model = Ridge(**self._shared_with(Ridge))
        problem, codes = self._read(model, X, y, sample_weight)
        return self._commit_fit(problem, model._fit(problem) | {"_many_labels_": codes is None})
