"""The families of class labels."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.classes import as_labels, encode, read_classes, some_labels
from .._base.inputs import as_floats, check_finite
from .._base.types import Array, Data, Floats, Indices
from .base import Family, FirstPass, Information, Observed, PointwiseFamily, Response, Unfitted, require_each_row

if TYPE_CHECKING:
    from .._core.data.columns import Columns
    from .._core.model.loss import Loss
    from .._core.model.smooth_objective import SmoothObjective

ABSENT = -1e4  # the intercept of a class that has no weight
_SEPARATED = "The classes are separated"
_ONE_CLASS = (
    "The rows to fit hold only one class. Give two some weight; in cross-validation, each fold must train on two."
)
_MAX_INTERCEPT_STEPS = 500


class Binomial(PointwiseFamily):
    name, error_name, has_classes, divergence = "binomial", "binomial deviance", True, _SEPARATED

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        labels = as_labels(y, n_rows)
        are_shares = labels.dtype.kind == "f" and bool((labels != np.round(labels)).any())
        if classes is not None and not (are_shares and classes.tolist() == [0, 1]):
            return Response(encode(labels, classes).astype(float), None, classes)
        if are_shares:
            remedy = "For counts, pass successes / trials, with the trials as sample_weight."
            require_each_row((labels >= 0) & (labels <= 1), "Shares must be from 0 to 1", labels, remedy)
            return Response(labels.astype(float), None, np.array([0.0, 1.0]))
        classes, codes = read_classes(labels)
        if len(classes) > 2:
            third = max(int((codes == code).argmax()) for code in list(dict.fromkeys(codes.tolist()))[:3])
            raise ValueError(
                f"A binomial y has two classes, but this has {some_labels(labels)}; the third is at row {third}. Use "
                "family='multinomial'."
            )
        return Response(codes.astype(float), None, classes)

    def fold_labels(self, y: Floats) -> Indices:
        return (y > 0.5).astype(np.intp)

    def check_fit_exists(self, observed: Observed) -> None:
        used = observed.used(observed.y)
        if not (used.any() and (used < 1).any()):
            raise ValueError(_ONE_CLASS)

    def mean(self, predictors: Floats) -> Floats:
        odds = np.exp(-np.abs(predictors))
        return np.asarray(np.where(predictors >= 0, 1, odds) / (1 + odds))

    def predictor_of(self, mean: float) -> float:
        mean = min(max(mean, 1e-300), 1 - 1e-16)
        return math.log(mean) - math.log1p(-mean)

    def information(self, observed: Observed, fits: Floats) -> Information:
        return Information(self.derivatives(observed, fits[None])[1])

    def null_slope(self, mean: float) -> float:
        return 1.0

    def loss(self, observed: Observed) -> "Loss":
        from .._core.model.loss import LogisticLoss

        return LogisticLoss(observed.y, observed.offsets)


class Multinomial(Family):
    name, error_name, is_quadratic, has_classes = "multinomial", "multinomial deviance", False, True
    divergence = _SEPARATED

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        labels = as_labels(y, n_rows)
        classes, codes = read_classes(labels) if classes is None else (classes, encode(labels, classes))
        return Response(codes.astype(float), None, classes)

    def n_predictors(self, classes: Array | None) -> int:
        assert classes is not None
        return len(classes)

    def read_offsets(self, offset: Data, n_rows: int, n_predictors: int) -> Floats | None:
        if offset is None:
            return None
        offsets = as_floats(offset, "offset")
        if offsets.shape not in ((n_rows, n_predictors), (1, n_predictors)):
            raise ValueError(
                f"A multinomial offset has a column for each class: shape {n_rows, n_predictors}, got {offsets.shape}."
            )
        check_finite(offsets, "offset")
        return np.broadcast_to(offsets, (n_rows, n_predictors))

    def fold_labels(self, y: Floats) -> Indices:
        return y.astype(np.intp)

    def mean(self, predictors: Floats) -> Floats:
        odds = np.exp(predictors - predictors.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))

    def check_fit_exists(self, observed: Observed) -> None:
        used = observed.used(observed.y)
        if (used == used[0]).all():
            raise ValueError(_ONE_CLASS)

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        shares = observed.class_shares()
        intercepts = np.where(shares > 0, 0.0, ABSENT)
        if first.fit_intercept:
            intercepts[shares > 0] = self._null_intercepts(observed, shares)
        return self.part_objective(columns, observed, (shares, intercepts))

    def unfitted(self, observed: Observed, objective: Any) -> Unfitted:
        return observed.class_shares(), objective.null_intercepts

    def part_objective(self, columns: "Columns", observed: Observed, whole: Unfitted) -> "SmoothObjective":
        from .._core.model.multinomial import MultinomialObjective

        offsets = None if observed.offsets is None else np.array(observed.offsets.T, order="C")
        return MultinomialObjective(columns, observed.y, *whole, offsets)

    def _null_intercepts(self, observed: Observed, shares: Floats) -> Floats:
        """Of the classes that have weight. With offsets, by Newton's method with steps of at most one."""
        present, weights = shares > 0, observed.shares()
        intercepts = np.log(shares[present])
        if observed.offsets is None:
            return np.asarray(intercepts - intercepts.mean())
        offsets = observed.offsets[:, present]
        intercepts -= weights @ offsets
        for _ in range(_MAX_INTERCEPT_STEPS):
            chances = self.mean(offsets + intercepts)
            predicted = weights @ chances
            if np.abs(shares[present] - predicted).max() < 1e-15:
                break
            hessian = np.diag(predicted + 1e-12) - (chances.T * weights) @ chances + 1 / len(predicted)
            step = np.linalg.solve(hessian, shares[present] - predicted)
            intercepts += step / max(1, np.ptp(step))
        return np.asarray(intercepts - intercepts.mean())

    def deviances(self, observed: Observed, fits: Floats) -> Floats:
        from .._core.model.multinomial import class_deviances

        predictors = fits if observed.offsets is None else fits + observed.offsets.T
        return class_deviances(np.ascontiguousarray(predictors), observed.y, observed.shares())

    def derivatives(self, observed: Observed, fits: Floats) -> tuple[Floats, Floats]:
        """The residual's length, and the mean curvature of the directions that change the chances."""
        chances = self.mean(fits.T if observed.offsets is None else fits.T + observed.offsets)
        curvatures = np.einsum("ik,ik->i", chances, 1 - chances) / (len(fits) - 1)
        chances[np.arange(len(chances)), observed.y.astype(np.intp)] -= 1
        residuals = np.sqrt(np.einsum("ik,ik->i", chances, chances))
        return residuals, np.maximum(curvatures, 1e-3 * residuals + 1e-130)
