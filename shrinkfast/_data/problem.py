"""A checked regression problem, and the choice of objective to solve it on."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .._base.inputs import as_matrix
from .._base.labels import describe_column
from .._base.types import Array, Floats, Indices, Matrix
from .._core.data.coarse import CoarseMatrix
from .._core.data.columns import Columns
from .._core.data.dense_columns import DenseColumns
from .._core.data.matrix import DenseMatrix, SparseMatrix
from .._core.model.objective import NeedsGram, NeedsRows, Objective
from .._core.model.squared_error import SquaredErrorFromGram, SquaredErrorFromRows
from .._core.runtime.team import Team
from .._families.base import GAUSSIAN, Family, FirstPass, Observed
from . import routes
from .summary import Summary, shifted, summarize

if TYPE_CHECKING:
    from .._base.categories import Encoding
    from .._core.model.smooth_objective import SmoothObjective

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class NeedsPrecision(ValueError):
    """Moments cannot give a fit that only the rows resolve."""


class Problem:
    """Rows, or only their summary, with the settings that every linear model shares."""

    family: Family = GAUSSIAN
    offsets: Floats | None = None  # under squared error they have already been taken off Y
    classes: Array | None = None  # that the numbers in Y stand for
    spans: Floats | None = None  # and `strata`: see `Response`
    strata: Array | None = None
    encoding: "Encoding | None" = None  # of a frame with categorical columns, whose indicators X holds
    n_predictors = 1  # of each row: one for each class, or for each target if they are fitted together
    is_remote = False  # see `RemoteProblem`
    _null_deviance: float | None = None
    _null_bulk: float

    def __init__(
        self,
        X: Matrix | None,
        Y: Floats | None,
        weights: Floats | None,
        summary: Summary | None,
        labels: list[Any] | None,
        flat: bool,
        fit_intercept: bool,
        standardize: bool,
        team: Team,
    ) -> None:
        self.X: Matrix = X  # None for moments
        self._Y, self._summary = Y, summary
        self.n_rows: int
        self.n_columns: int
        self._weights: Floats | Callable[[], Floats] | None = weights
        self.labels, self.fit_intercept, self.standardize, self.team = (
            labels,
            fit_intercept,
            standardize,
            team,
        )
        self.flat = flat  # whether y was 1-D
        self._centred: tuple[Summary, Matrix, Floats] | None = None  # and the summary that it belongs to
        self._by_columns: Callable[[], Matrix] | None = None
        self._coarse = CoarseMatrix()  # which its folds and targets share
        self.target_labels: list[Any] | None = None
        self.n_jobs: int | None = None  # for what outlives the team, such as a path
        if summary is not None:
            self.n_rows, (self.n_targets, self.n_columns) = summary.n_rows, summary.xy.shape
        elif X is not None and Y is not None:
            (self.n_rows, self.n_columns), self.n_targets = X.shape, Y.shape[1]

    @property
    def is_sparse(self) -> bool:
        return self.X is not None and type(self.X) is not np.ndarray and not self.is_remote

    @property
    def sums_parts(self) -> bool:
        """Whether it is a `RemoteProblem` whose loss is evaluated where its rows are."""
        return False

    @property
    def nbytes(self) -> int:
        """Of the values of X that are here."""
        return 0 if self.X is None or self.is_remote else int(self.X.data.nbytes)

    @property
    def is_multi_task(self) -> bool:
        return self.n_predictors > 1 and self.family.is_quadratic

    @property
    def has_gram(self) -> bool:
        return self._summary is not None and self._summary.xx is not None

    @property
    def weights(self) -> Floats | None:
        if callable(self._weights):
            self._weights = self._weights()
        return self._weights

    def rows(self, purpose: str, remedy: str = "Fit on the data in memory") -> tuple[Matrix, Floats]:
        """X and Y, which `purpose` cannot do without."""
        if self.X is None or self._Y is None:
            raise ValueError(f"{purpose} needs the rows, and moments do not keep them. {remedy}.")
        return self.X, self._Y

    def observed(self) -> Observed:
        y = np.ascontiguousarray(self.rows("This loss")[1][:, 0])
        return Observed(y, self.weights, self.offsets, self.spans, self.n_predictors)

    def rows_for_precision(self) -> tuple[Matrix, Floats]:
        if self.X is None or self._Y is None:
            raise NeedsPrecision(
                "These moments are too ill-conditioned to support the answer: so nearly collinear a fit needs the "
                "rows, and moments do not keep them. Use a larger penalty, drop or combine the collinear columns, or "
                "fit on the data in memory."
            )
        return self.X, self._Y

    def _copy(self) -> "Problem":
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def reweighted(self, weights: Callable[[], Floats], summary: Summary | None, team: Team) -> "Problem":
        """The same rows under other weights, which are computed only if `summary` does not suffice."""
        other = self._copy()
        other._weights, other._summary, other.team = weights, summary, team
        other._null_deviance = None
        return other

    def with_data(self, X: Matrix, Y: Floats, weights: Floats | None) -> "Problem":
        """Other rows or columns, under the same settings and squared error."""
        X = as_matrix(X)[0]
        other = Problem(X, Y, weights, None, None, self.flat, self.fit_intercept, self.standardize, self.team)
        other.n_jobs = self.n_jobs
        return other

    def with_targets(self, Y: Floats, labels: list[Any] | None) -> "Problem":
        """Several, in place of its one."""
        other = self._copy()
        other._Y, other.n_targets, other.target_labels, other.flat, other._summary = Y, Y.shape[1], labels, False, None
        return other

    def detached(self) -> "Problem":
        """With its own copy of the data, which the caller may change later."""
        X, Y = self.rows_for_precision()
        other = self.with_data(X.copy(), Y.copy(), None if self.weights is None else self.weights.copy())
        other.labels = self.labels
        return other

    def restricted(self, columns: Indices) -> "Problem":
        return self.with_columns(self.rows_for_precision()[0][:, columns])

    def with_columns(self, X: Matrix, rows: Indices | slice = slice(None)) -> "Problem":
        """Another X for those rows, under the same loss."""
        _, weights, offsets, spans, _ = self.observed().take(rows)
        other = self.with_data(X, self.rows_for_precision()[1][rows], weights)
        other.family, other.offsets, other.spans = self.family, offsets, spans
        other.classes, other.strata, other.n_predictors = self.classes, self.strata, self.n_predictors
        return other

    def some_rows(self, rows: Indices, team: Team) -> "Problem":
        """A copy of those."""
        other = self.with_columns(self.rows("A subset")[0][rows], rows)
        other.labels, other.encoding, other.team = self.labels, self.encoding, team
        return other

    def map(self, function: Callable[[_Item, Team], _Result], items: Sequence[_Item], work: float) -> list[_Result]:
        """Over its folds or targets, in threads."""
        return self.team.map(function, items, work, routes.solves_at_once(self))

    def expect_many_solvers(self) -> None:
        """They and its folds' then share one copy of sparse X by columns, which each would otherwise pick from it."""
        if self.is_sparse:
            self._by_columns = functools.cache(self.X.tocsc)

    def adopt(self, summary: Summary) -> None:
        """Takes its own summary, computed elsewhere."""
        self._summary = summary

    def target(self, k: int, team: Team) -> "Problem":
        """The problem of one target."""
        other = self._copy()
        other.n_targets, other.flat, other.team, other.target_labels = 1, True, team, None
        other._Y = None if self._Y is None else self._Y[:, k : k + 1].copy()
        summary = self._summary
        other._summary = summary.target(k) if summary is not None and k < len(summary.xy) else None
        return other

    def summary(self, *, gram: bool = False, whole_xy: bool = False, screens: bool = False) -> Summary:
        """Unless `gram` or `whole_xy` asks for more, its `xy` may be the first target's alone. `screens` says that a
        solver will want to rule columns out."""
        summary = self._summary
        if summary is None or (gram and summary.xx is None) or (whole_xy and len(summary.xy) < self.n_targets):
            self._summary = summary = self._summarize(gram, whole_xy or not routes.defers_xy(self), screens)
        column = summary.underflows
        # Beside ordinary columns and under a common penalty, a column of 1e-200 can have no effect.
        if column >= 0 and (
            column >= self.n_columns or self.standardize or not summary.variances[: self.n_columns].any()
        ):
            what = "y" if column >= self.n_columns else f"{describe_column(column, self.labels)} of X"
            raise ValueError(f"The values of {what} differ by less than 1e-140, too little to square. Rescale them.")
        return summary

    def _summarize(self, gram: bool, whole_xy: bool, screens: bool) -> Summary:
        (X, Y), coarse = self.rows("A summary"), self._coarse if screens and self.n_columns >= self.n_rows else None
        return summarize(X, Y, self.weights, self.labels, self.team, gram=gram, whole_xy=whole_xy, coarse=coarse)

    def scales(self) -> Floats | None:
        """What each coefficient is multiplied by before it is penalized; None without standardization."""
        if not self.standardize:
            return None
        variances = self.summary().variances[: self.n_columns]
        return np.sqrt(np.where(variances > 0, variances, 1.0))

    def gram(self) -> Floats:
        """A'A, for weights that sum to 1. With an intercept it is shared: do not write to it."""
        summary = self.summary(gram=True)
        assert summary.xx is not None
        if self.fit_intercept:
            return summary.xx
        means = summary.means[: self.n_columns]
        return summary.xx + np.outer(means, means)

    def prepare(self, solves: int, screens: bool = True) -> None:
        """Makes the first pass over X, which takes in the Gram matrix if that pays."""
        self.summary(gram=routes.descent_prefers_gram(self, solves), whole_xy=True, screens=screens)

    def null_deviances(self) -> Floats:
        """For each target, what a fit's deviance is a share of."""
        if self.family.is_quadratic:
            return self.summary().variances[self.n_columns :]
        if self._null_deviance is None:
            self.objective()
        return np.array([self._null_deviance], float)

    def telling_deviance(self) -> float:
        """The most of a deviance that speaks of the fit, under a loss other than squared error. The rest comes from
        outliers, or from the size of the risk sets."""
        self.null_deviances()
        return float(self.summary().means[-1]) if self.family.has_times else self._null_bulk

    def objective(self, need: NeedsGram | NeedsRows | None = None) -> Objective:
        """The one that `prepare` chose, or the one that a solver found it needs."""
        if not self.family.is_quadratic:
            return self.smooth_objective()
        each: list[Objective]
        if isinstance(need, NeedsRows) or (need is None and self.summary().xx is None):
            Y, columns = self.rows_for_precision()[1], self._columns()
            most = routes.most_watched(self) if need is None and not self.is_sparse else self.n_columns
            each = [
                SquaredErrorFromRows(columns, y, s.means, s.variances, s.xy[0], most)
                for y, s in zip(Y.T, self._task_summaries(), strict=False)
            ]
        else:
            gram = self.gram()
            each = [
                SquaredErrorFromGram(gram, s.n_rows, s.means, s.variances, s.xy[0], self.fit_intercept, self.team)
                for s in self._task_summaries()
            ]
        if len(each) == 1:
            return each[0]
        from .._core.model.multi_task import MultiTaskError

        return MultiTaskError(each)

    def _task_summaries(self) -> list[Summary]:
        if self.n_predictors == 1:
            return [self.summary()]
        return [self.summary(whole_xy=True).target(k) for k in range(self.n_targets)]

    def solve(self, task: Callable[[Objective], _Result]) -> _Result:
        """Runs `task` on the first objective, and again on another if that proves wrong."""
        objective = self.objective()
        while True:
            try:
                return task(objective)
            except (NeedsGram, NeedsRows) as need:
                objective = self.objective(need)

    def smooth_objective(self) -> "SmoothObjective":
        observed = self.observed()
        self.family.check_fit_exists(observed)
        objective = self.family.objective(self._columns(), observed, self._first_pass())
        self._null_deviance, self._null_bulk = objective.null_deviance, objective.null_bulk
        return objective

    def _first_pass(self) -> FirstPass:
        summary = self.summary()
        varies = (summary.variances[:-1] > 0) & (summary.variances[-1] > 0)
        return FirstPass(self.fit_intercept, summary.means, summary.xy[0] * varies)

    def _columns(self) -> Columns:
        X, s = self.rows_for_precision()[0], self.summary()
        shared = self.weights, s.weight, s.means, s.variances, self.fit_intercept, self.team
        if not self.is_sparse:
            return DenseColumns(DenseMatrix(X), self._coarse, *shared)
        from .._core.data.sparse_columns import SparseColumns

        X, centres = self.centred_sparse()
        if X is self.X and self._by_columns is not None:
            X = self._by_columns()
        return SparseColumns(SparseMatrix(X), centres, *shared)

    def centred_sparse(self) -> tuple[Matrix, Floats]:
        """A sparse matrix and centres, small beside its spread, whose difference is X as the fit sees it."""
        if not self.fit_intercept:
            return self.X, np.zeros(self.n_columns)
        own, p = self.summary(), self.n_columns
        if self._centred is None or self._centred[0] is not own:
            (X, Y), summary = self.rows_for_precision(), own
            if own.xx is not None and (own.origin[:p].any() or own.is_far(p)):  # it may be merged from parts
                summary = summarize(X, Y, self.weights, self.labels, self.team, gram=False)
            self._centred = own, shifted(X, summary.origin), summary.offset[:p]
        return self._centred[1:]
