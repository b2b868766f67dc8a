"""The interface of a family, which by itself is squared error."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from .._base.inputs import as_offsets, as_targets
from .._base.types import Array, Data, Floats, Indices

if TYPE_CHECKING:
    from .._core.data.columns import Columns
    from .._core.model.loss import Loss
    from .._core.model.smooth_objective import SmoothObjective


class Response(NamedTuple):
    """y, as a family has read it."""

    values: Floats  # (rows,), or (rows, targets); classes are numbered, and of survival times these are the events
    target_labels: list[Any] | None = None
    classes: Array | None = None  # if y held labels
    spans: Floats | None = None  # (rows, 3) for survival: start, stop and the number of the stratum
    strata: Array | None = None  # their labels


class Observed(NamedTuple):
    """All that a loss knows of some rows."""

    y: Floats
    weights: Floats | None = None
    offsets: Floats | None = None  # (rows,), or (rows, classes)
    spans: Floats | None = None
    n_predictors: int = 1

    def take(self, rows: Indices | slice) -> "Observed":
        weights, offsets, spans = (None if each is None else each[rows] for each in self[1:4])
        return Observed(np.ascontiguousarray(self.y[rows]), weights, offsets, spans, self.n_predictors)

    def shares(self) -> Floats:
        """The weights over their sum."""
        return np.full(len(self.y), 1 / len(self.y)) if self.weights is None else self.weights / self.weights.sum()

    def less_offsets(self) -> Floats:
        """What is left of y to fit, under a loss of the residual."""
        return self.y if self.offsets is None else self.y - self.offsets

    def class_shares(self) -> Floats:
        """Of the weight, where y numbers the classes and each has a predictor."""
        totals = np.bincount(self.y.astype(np.intp), self.weights, self.n_predictors)
        return np.asarray(totals / totals.sum())

    def total(self, values: Floats) -> float:
        """Their weighted sum."""
        return float(np.sum(values if self.weights is None else self.used(values) * self.used(self.weights)))

    def used(self, values: Array) -> Array:
        """In the rows that have weight."""
        return values if self.weights is None else values[self.weights > 0]


class FirstPass(NamedTuple):
    """What is known before an objective is made."""

    fit_intercept: bool
    means: Floats  # of the columns, and then of y
    covariances: Floats  # of y with each column


class Information(NamedTuple):
    """What each row, at a weight of 1, tells of a fit."""

    curvatures: Floats  # the loss's, as expected
    variances: Floats | None = None  # of its slope, if the loss is not a likelihood
    residual_square: float | None = None  # Pearson's statistic, if the dispersion is estimated from it


Unfitted = tuple[Any, Any]  # what the objective of some rows must know of the fit without columns on all of them


class Family:
    name: ClassVar[str] = "gaussian"
    error_name: ClassVar[str] = "mean squared error"
    is_quadratic: ClassVar[bool] = True
    has_classes: ClassVar[bool] = False
    has_times: ClassVar[bool] = False  # then the loss is not a sum over the rows, and there is no intercept
    has_kink: ClassVar[bool] = False
    # What it means when the loss keeps falling along some direction; None if it cannot.
    divergence: ClassVar[str | None] = None

    @property
    def is_convex(self) -> bool:
        return True

    @property
    def needs_positive_y(self) -> bool:
        return False

    @property
    def stored(self) -> "str | Family":
        """What a fit keeps of it, for `family_of`."""
        return self.name

    def read(self, y: Data, n_rows: int, many: bool, classes: Array | None = None) -> Response:
        """`classes` are those of an earlier fit, if y is to be scored against it."""
        return Response(*as_targets(y, n_rows, many=many))

    def suited_to(self, response: Response) -> "Family":
        return self

    def n_predictors(self, classes: Array | None) -> int:
        """Of each row."""
        return 1

    def read_offsets(self, offset: Data, n_rows: int, n_predictors: int) -> Floats | None:
        return as_offsets(offset, n_rows)

    def fold_labels(self, y: Floats) -> Indices | None:
        """What counted folds are stratified by."""
        return None

    def mean(self, predictors: Floats) -> Floats:
        """Any classes are on the last axis."""
        return predictors

    def information(self, observed: Observed, fits: Floats) -> Information:
        """At fits without the offsets, for a loss with one predictor."""
        return Information(np.ones(len(fits)), None, observed.total((observed.y - fits) ** 2))

    # The rest is for the other losses. "Fits" are linear predictors without the offsets.

    def check_fit_exists(self, observed: Observed) -> None:
        """Raises if the rows of positive weight leave the intercept no optimum."""

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        raise NotImplementedError

    def null_gradient(self, observed: Observed, first: FirstPass) -> Floats | None:
        """At the fit without columns, if that takes no further pass over X."""
        return None

    def unfitted(self, observed: Observed, objective: Any) -> Unfitted:
        """From any `objective` of all the rows."""
        raise NotImplementedError

    def part_objective(self, columns: "Columns", observed: Observed, whole: Unfitted) -> "SmoothObjective":
        """For some of the rows. Its sums at a point add up to those of the whole; its own null fit means nothing."""
        raise NotImplementedError

    def deviances(self, observed: Observed, fits: Floats) -> Floats:
        """The weighted mean at each point, from fits by point, predictor and row."""
        raise NotImplementedError

    def derivatives(self, observed: Observed, fits: Floats) -> tuple[Floats, Floats]:
        """Each row's residual and curvature at one point, from fits by predictor and row. They are never zero
        together."""
        raise NotImplementedError


class PointwiseFamily(Family):
    """One whose loss is a sum over the rows, each with one predictor."""

    is_quadratic = False

    def loss(self, observed: Observed) -> "Loss":
        raise NotImplementedError

    def predictor_of(self, mean: float) -> float:
        raise NotImplementedError

    def null_slope(self, mean: float) -> float | None:
        """At the predictor of that mean, the residual over y - mean; None if that differs between rows."""
        return None

    def information(self, observed: Observed, fits: Floats) -> Information:
        """The sandwich, which holds for any loss that has curvature."""
        residuals, curvatures = self.derivatives(observed, fits[None])
        return Information(curvatures, residuals**2)

    def null_gradient(self, observed: Observed, first: FirstPass) -> Floats | None:
        mean = float(first.means[-1] if first.fit_intercept else self.mean(np.zeros(1))[0])
        if observed.offsets is not None or (slope := self.null_slope(mean)) is None:
            return None
        return np.asarray(slope * (first.covariances + (first.means[-1] - mean) * first.means[:-1]))

    def objective(self, columns: "Columns", observed: Observed, first: FirstPass) -> "SmoothObjective":
        from .._core.model.pointwise import PointwiseObjective

        intercept = self.predictor_of(float(first.means[-1])) if first.fit_intercept else 0.0
        if first.fit_intercept and observed.offsets is not None:
            intercept -= float(np.average(observed.offsets, weights=observed.weights))
        return PointwiseObjective(columns, self.loss(observed), intercept, self.null_gradient(observed, first))

    def unfitted(self, observed: Observed, objective: Any) -> Unfitted:
        reach, cap = objective.scales_of_loss
        return reach, cap

    def part_objective(self, columns: "Columns", observed: Observed, whole: Unfitted) -> "SmoothObjective":
        from .._core.model.pointwise import PointwiseObjective

        loss = self.loss(observed)
        loss.take_scales(*whole)
        return PointwiseObjective(columns, loss, 0.0, np.zeros(columns.n_columns))

    def deviances(self, observed: Observed, fits: Floats) -> Floats:
        return self.loss(observed).deviances(np.ascontiguousarray(fits[:, 0]), observed.shares())

    def derivatives(self, observed: Observed, fits: Floats) -> tuple[Floats, Floats]:
        return self.loss(observed).derivatives(fits[0])


def require_each_row(fine: Array, wanted: str, values: Floats, remedy: str = "") -> None:
    if not fine.all():
        row = int(fine.argmin())
        raise ValueError(f"{wanted}, but y has {values[row]:g} at row {row}. {remedy}".rstrip())


GAUSSIAN = Family()
