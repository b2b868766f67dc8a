"""The cross-validation curve and the rules that choose a point on it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.parameters import one_of, parameter, parameter_group
from .._base.storage import Stored, require_array
from .._base.types import Array, Floats, Indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._paths.solution_path import SolutionPath

_BLOCK = 1 << 16
_TIE = 1e-12  # errors this close, relatively, differ only by rounding


@parameter_group
class SelectionRule:
    """The choice between the best point of a curve and the simplest that is nearly as good."""

    rule: str = parameter(
        "'min' takes the lowest error; '1se' the simplest model within one standard error of it.",
        one_of("min", "1se"),
        default="min",
    )


class CVCurve(Stored):
    """Held-out error along one tuning parameter.

    With fold errors e_k and test weights W_k, as in cv.glmnet, `mean` is sum W_k e_k / sum W_k and `se` is
    sqrt(sum W_k (e_k - mean)^2 / sum W_k / (K - 1)). Folds that share test rows count as fewer in K, and one set of
    test rows is split into blocks for `se`.

    Attributes
    ----------
    parameter : str
        The name of what is tuned.
    values : (m,)
        Its values.
    fold_errors, fold_weights : (m, K) and (K,)
        None where there are too many folds to keep.
    mean, se : (m,)
        `se` is NaN where nothing estimates it.
    index_min, index_1se : int
        The choices of the two rules. Ties go to the simpler model.
    """

    _path: "SolutionPath | None" = None  # on all rows, once a linear search has linked it

    def __init__(
        self,
        parameter: str,
        values: Array,
        fold_errors: Floats,
        fold_weights: Floats,
        *,
        larger_is_simpler: bool = True,
        error_name: str = "mean squared error",
        independent_folds: float | None = None,
        block_errors: Floats | None = None,
    ) -> None:
        self.parameter, self.values, self.error_name = parameter, values, error_name
        self.fold_errors: Floats | None = fold_errors
        self.fold_weights: Floats | None = fold_weights
        self.mean, self.se = _mean_and_se(fold_errors, fold_weights, independent_folds)
        if block_errors is not None:
            self.se = _mean_and_se(block_errors, np.ones(block_errors.shape[1]), None)[1]
        self._choose(larger_is_simpler)

    @classmethod
    def from_means(
        cls, parameter: str, values: Array, mean: Floats, se: Floats, error_name: str = "mean squared error"
    ) -> "CVCurve":
        """A curve whose folds are too many to keep."""
        curve = object.__new__(cls)
        curve.parameter, curve.values, curve.error_name, curve.mean, curve.se = (
            parameter,
            values,
            error_name,
            mean,
            se,
        )
        curve.fold_errors = curve.fold_weights = None
        curve._choose(larger_is_simpler=True)
        return curve

    def _choose(self, larger_is_simpler: bool) -> None:
        values = self.values
        simplest_first = np.argsort(-1.0 * values if larger_is_simpler else values, kind="stable")
        self.index_min = self.index_1se = self._first_within(simplest_first, np.fmin.reduce(self.mean))
        if self.has_se:
            self.index_1se = self._first_within(simplest_first, self.mean[self.index_min] + self.se[self.index_min])

    def _first_within(self, order: Indices, limit: float) -> int:
        return int(order[np.argmax(self.mean[order] <= limit + _TIE * abs(limit))])

    @property
    def has_se(self) -> bool:
        return not np.isnan(self.se[self.index_min])

    def index(self, rule: str) -> int:
        if rule == "1se" and not self.has_se:
            raise ValueError(
                "rule='1se' needs a standard error, and this search has none: it has one test row, or scores all rows "
                "at once. Pass a fold count whose folds have several rows, such as cv=10."
            )
        return self.index_1se if rule == "1se" else self.index_min

    def __repr__(self) -> str:
        return f"<CVCurve: {len(self.values)} values of {self.parameter}, lowest at {self.values[self.index_min]:.6g}>"

    def _repr_html_(self) -> str:
        from .curve_views import describe_curve

        return describe_curve(self)._repr_html_()

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for each value of the parameter, with `mean`, `se` and, for a linear model, `nonzeros`. `backend` may
        also be "polars" or "pyarrow"."""
        from .curve_views import curve_frame

        return curve_frame(self, backend)

    def plot(self, ax: "Axes | None" = None, *, x: str | None = None, **style: Any) -> "Axes":
        """Draws the mean with a band of one standard error, and marks both choices. `x` and `style` are those of
        `SolutionPath.plot`."""
        from .curve_views import plot_curve

        return plot_curve(self, ax, x, style)

    def _choices(self) -> list[tuple[str, int]]:
        return [("minimum", self.index_min), ("1-SE rule", self.index_1se)][: 1 + self.has_se]

    def _state(self) -> dict[str, Any]:
        """Its search stores the path, and links it again."""
        return {name: value for name, value in vars(self).items() if name != "_path"}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        points = (len(self.values),)
        if self.fold_weights is not None:
            require_array(self.fold_errors, "fold_errors", (*points, len(self.fold_weights)))
        require_array(self.mean, "mean", points)
        require_array(self.se, "se", points)


def _mean_and_se(errors: Floats, weights: Floats, independent_folds: float | None) -> tuple[Floats, Floats]:
    shares = weights / weights.sum()
    mean = np.einsum("mk,k->m", errors, shares)
    folds = np.count_nonzero(shares) if independent_folds is None else independent_folds
    if folds <= 1:
        return mean, np.full(len(mean), np.nan)
    unit = np.abs(mean) + np.finfo(float).tiny  # keeps the squares finite
    spread = np.empty(len(mean))
    step = max(1, _BLOCK // len(shares))  # under leave-one-out there are as many folds as rows
    for block in (slice(start, start + step) for start in range(0, len(mean), step)):
        deviations = (errors[block] - mean[block, None]) / unit[block, None]
        spread[block] = np.einsum("mk,mk,k->m", deviations, deviations, shares)
    return mean, unit * np.sqrt(spread / (folds - 1))
