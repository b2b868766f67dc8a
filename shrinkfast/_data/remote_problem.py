"""A problem whose X stays with Dask's workers.

Under a smooth loss that is a sum over the rows of tall X, each part evaluates the loss on its own rows. Any other fit
gathers the columns that it watches, and the workers multiply the rest.
"""

import functools
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base.types import Array, Floats, Indices, Matrix
from .._core.data.columns import Columns
from .._core.data.dense_columns import DenseColumns
from .._core.model.remote import RemoteObjective, evaluate_part
from .._core.model.smooth_objective import SmoothObjective
from .._core.runtime.team import Team
from .._families.base import Family, Observed, Unfitted
from .._families.named import family_of
from . import deviance, routes
from .chunks import require_memory
from .passes import Request, cut, kept
from .prediction import predict_from_columns
from .problem import Problem
from .remote_x import RemoteX
from .summary import Summary

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class RemoteProblem(Problem):
    X: RemoteX
    is_remote = True

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._in_turn = threading.Lock()  # for scratch of the size of the rows, which the folds would all take at once
        self._kept: dict[str, Any] = {}  # y and the offsets, with the workers

    @property
    def sums_parts(self) -> bool:
        is_smooth_sum = not (self.family.is_quadratic or self.family.has_kink or self.family.has_times)
        return is_smooth_sum and self.X.by_rows and self.n_rows >= self.n_columns

    @property
    def weights(self) -> Floats | None:
        """A fold's are made anew each time."""
        return self._weights() if callable(self._weights) else self._weights

    def map(self, function: Callable[[_Item, Team], _Result], items: Sequence[_Item], work: float) -> list[_Result]:
        if self.X.passes.is_member():  # the folds of one of several targets
            return [function(item, Team()) for item in items]
        return self.X.passes.together(lambda item: function(item, Team()), items)

    def with_data(self, X: Matrix, Y: Floats, weights: Floats | None) -> Problem:
        if not isinstance(X, RemoteX):
            return super().with_data(X, Y, weights)
        other = RemoteProblem(X, Y, weights, None, None, self.flat, self.fit_intercept, self.standardize, self.team)
        other.n_jobs = self.n_jobs
        return other

    def with_targets(self, Y: Floats, labels: list[Any] | None) -> Problem:
        return self._for_other_targets(super().with_targets(Y, labels))

    def target(self, k: int, team: Team) -> Problem:
        return self._for_other_targets(super().target(k, team))

    def _for_other_targets(self, other: Problem) -> Problem:
        vars(other)["_kept"] = {}
        return other

    def restricted(self, columns: Indices) -> Problem:
        return self.with_columns(self.X.restricted(columns)) if self.sums_parts else super().restricted(columns)

    def _summarize(self, gram: bool, whole_xy: bool, screens: bool) -> Summary:
        return self.X.summary(self.rows("A summary")[1], self.weights, gram)

    def _columns(self) -> Columns:
        s = self.summary()
        return DenseColumns(
            self.X.compiled(), None, self.weights, s.weight, s.means, s.variances, self.fit_intercept, self.team
        )

    # The sums of the parts.

    def _run(self, task: Callable[..., Any], merge: Callable[[Any, Any], Any], weights: list[Any] | None) -> Any:
        """`task(problem of a part)`, for those that have some of those weights."""
        with self._in_turn:
            if not self._kept:
                y = self.rows("This loss")[1][:, 0]
                self._kept.update(y=kept(cut(y, self.X.starts)), offsets=kept(cut(self.offsets, self.X.starts)))
        whole = _Whole(self.family.stored, self.n_predictors, self.fit_intercept, self.summary()._replace(xx=None))
        pieces = self._kept["y"], weights, self._kept["offsets"]
        return self.X.passes.run(Request(functools.partial(whole.on_part, task), merge, pieces))

    def _cut_weights(self) -> list[Any] | None:
        with self._in_turn:
            return cut(self.weights, self.X.starts)

    def smooth_objective(self) -> SmoothObjective:
        if not self.sums_parts:
            return super().smooth_objective()
        summary, weights = self.summary(), kept(self._cut_weights())
        with self._in_turn:
            observed = self.observed()
            unfitted = deviance.without_columns(self.family, observed, self.fit_intercept).smooth_objective()
            shared = self.family.unfitted(observed, unfitted)
            X, Y = np.zeros((1, self.n_columns)), np.zeros((1, 1))
            one_row = Problem(X, Y, None, summary, None, True, self.fit_intercept, False, self.team)
            judge = self.family.part_objective(one_row._columns(), observed.take(slice(1)), shared)

            def ask(columns: Indices, values: Floats, intercepts: Floats, traced: int, *others: Any) -> Any:
                require_memory(len(columns) * (traced >= 0), 1)
                task = functools.partial(_evaluate, shared, (columns, values, intercepts, traced, *others))
                return self._run(task, _add_evaluations, weights)

            objective = RemoteObjective(judge, unfitted, self.n_rows, ask)
            gradient = self.family.null_gradient(observed, self._first_pass())
            del observed, unfitted
        objective.find_null_gradient(gradient)
        self._null_deviance, self._null_bulk = objective.null_deviance, objective.null_bulk
        return objective

    def mean_score(
        self,
        score: Callable[[Floats, Observed], Floats],
        rows: Indices,
        columns: Indices,
        values: Floats,
        intercepts: Floats,
    ) -> Floats:
        """Of some points on some rows, for a score that is a weighted mean over them."""
        with self._in_turn:
            weights = np.bincount(rows, None if self.weights is None else self.weights[rows], self.n_rows).astype(float)
            total, pieces = weights.sum(), cut(weights, self.X.starts)
            del weights
        task = functools.partial(_score, score, columns, values, intercepts)
        return np.asarray(self._run(task, operator.add, pieces) / total)

    def linearized(self, coef: Floats, intercept: Any) -> tuple[Problem, float]:
        """As `deviance.linearized`, with moments for its rows."""
        task = functools.partial(_linearize, coef, intercept, self.n_columns <= routes.FACTORED_UP_TO)
        summary = self._run(task, Summary.merged, self._cut_weights())
        return Problem(None, None, None, summary, None, True, self.fit_intercept, False, self.team), summary.weight


class _Whole(NamedTuple):
    """What a part must know of the whole problem."""

    family: str | Family
    n_predictors: int
    fit_intercept: bool
    summary: Summary

    def on_part(
        self, task: Callable[[Problem], Any], X: Matrix, y: Floats, weights: Floats | None, offsets: Floats | None
    ) -> Any:
        if weights is not None and not weights.any():
            return None
        X = X if type(X) is np.ndarray else X.tocsr()
        part = Problem(X, y[:, None], weights, self.summary, None, True, self.fit_intercept, False, Team())
        part.family, part.offsets, part.n_predictors = family_of(self.family), offsets, self.n_predictors
        return task(part)


def _evaluate(shared: Unfitted, request: tuple[Any, ...], part: Problem) -> tuple[Any, ...]:
    return evaluate_part(part.family.part_objective(part._columns(), part.observed(), shared), *request)


def _add_evaluations(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return first[0] + second[0], first[1] + second[1], None if first[2] is None else _add_hessians(first[2], second[2])


def _add_hessians(first: tuple[Floats, Floats, float], second: tuple[Floats, Floats, float]) -> tuple[Any, ...]:
    """Each is centred on its own shifts, under its own total weight."""
    (lower, shifts, weight), (other_lower, other_shifts, other_weight) = first, second
    total, step = weight + other_weight, other_shifts - shifts
    between = np.outer(step * (weight * (other_weight / total)), step)
    return lower + other_lower + between, shifts + step * (other_weight / total), total


def _score(
    score: Callable[[Floats, Observed], Floats], columns: Indices, values: Floats, intercepts: Floats, part: Problem
) -> Array:
    assert part.weights is not None
    rows = np.flatnonzero(part.weights)
    X, observed = part.with_columns(part.X[rows], rows).X, part.observed().take(rows)
    fits = predict_from_columns(X, None, columns, values, intercepts.ravel(), part.team)
    return np.asarray(part.weights.sum() * score(fits.reshape(len(intercepts), -1, len(rows)), observed))


def _linearize(coef: Floats, intercept: Any, gram: bool, part: Problem) -> Summary:
    local, _, mean = deviance.linearized(part, coef, intercept)
    return local.summary(gram=gram)._replace(weight=mean)
