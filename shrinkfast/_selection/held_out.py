"""Each fold's training problem, and the error of a path on the rows that it left out.

Where the model works from a Gram matrix, folds cost no further pass over X: a fold trains on the whole summary
less its own, and its error is a quadratic form in its own.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from .._base.inputs import as_matrix
from .._base.types import Floats, Indices
from .._core.runtime.team import Team
from .._data import routes
from .._data.deviance import mean_deviances, training_deviances
from .._data.folds import Folds, blocks_of
from .._data.prediction import predict_from_columns
from .._data.problem import Problem
from .._data.summary import Summary, summarize
from .._families.base import Family, Observed
from .._families.named import family_of
from .._paths.solution_path import SolutionPath
from .measures import errors_from_summary
from .scoring import Scorer

if TYPE_CHECKING:
    from .._data.remote_problem import RemoteProblem
    from .._paths.ridge_path import RidgePath

_Result = TypeVar("_Result")

_SMALL_GRAMS = 2**22  # bytes of fold summaries that are always kept; more are, up to a fifth of X
_KEPT_SHARE = 1e-3  # a subtraction that leaves less of a column's spread has lost too many digits


class HeldOut:
    """The folds of a problem that have test weight. `parts` are their summaries, if the rows are not at hand."""

    keeps_fits = False  # of the folds, in their scores

    def __init__(
        self,
        problem: Problem,
        folds: Folds | None,
        parts: list[Summary] | None,
        share_grams: bool,
        scorer: Scorer | None = None,
    ) -> None:
        self.problem, self._folds, self.scorer = problem, folds, scorer
        problem.expect_many_solvers()
        self.pools = scorer is not None and folds is not None and scorer.needs_pooling(folds.tests)
        self._parts: dict[int, Summary] = dict(enumerate(parts or []))
        self._trains: dict[int, Problem] = {}
        self._shared: dict[int, Summary] = {}  # of the folds' training rows, if they were made beforehand
        self._from_grams = parts is not None or (share_grams and folds is not None and folds.is_partition)
        weights = (
            np.array([part.weight for part in parts or []]) if folds is None else folds.test_weights(problem.weights)
        )
        self.indices: list[int] = np.flatnonzero(weights).tolist()
        self.weights: Floats = weights[self.indices]
        if len(self.indices) < (2 if folds is None or folds.is_partition else 1):
            raise ValueError("sample_weight is zero in too many folds: each must leave weight to train and to test on.")
        self.independent_folds = len(self.indices) if folds is None else folds.independent(problem.weights)
        if folds is not None and self._from_grams:
            size = 8 * len(folds) * problem.n_columns**2
            if size <= max(_SMALL_GRAMS, problem.nbytes // 5):
                work = routes.gram_work(problem)
                self._parts = dict(zip(self.indices, problem.team.map(self._part, self.indices, work), strict=True))
                if sum(map(len, (folds.tests[k] for k in self.indices))) < folds.n_rows:
                    problem.summary()  # rows of no weight were skipped, but must still be finite
                problem.adopt(functools.reduce(Summary.merged, self._parts.values()))
        self.problem.summary(gram=self._from_grams)

    def average(self, by_fold: Floats) -> Floats:
        """Over the last axis, by the folds' test weights."""
        return np.asarray(np.einsum("...k,k", by_fold, self.weights / self.weights.sum()))

    def map(self, function: Callable[[int, Problem], _Result], paths: int, keep: bool = False) -> list[_Result]:
        """function(fold, its training problem) for each fold, in threads. Each costs about that many paths.

        With `keep`, the folds' problems stay for the next call.
        """
        work = len(self.indices) * routes.descent_work(self.problem, paths * routes.PATH)

        def run(fold: int, team: Team) -> _Result:
            kept = fold in self._parts or keep
            if self._from_grams and fold not in self._parts:
                self._parts[fold] = self._part(fold, team)
            train = self._trains.pop(fold, None) or self._training_problem(fold, team)
            if keep:
                self._trains[fold] = train
            result = function(fold, train)
            if not kept:
                self._parts.pop(fold, None)
            return result

        return self.problem.map(run, self.indices, work)

    def prepare_targets(self) -> None:
        """Makes the passes over X that the searches of all targets share."""
        solves = self.problem.n_targets * routes.PATH

        def summary(fold: int, train: Problem) -> Summary:
            train.prepare(solves)
            return train.summary()

        self.problem.prepare(solves)
        self._shared = dict(zip(self.indices, self.map(summary, 1, keep=True), strict=True))
        self._trains.clear()

    def target(self, k: int, problem: Problem, scorer: Scorer | None) -> "HeldOut":
        """After `prepare_targets`: the same folds for one of them, whose problem is given."""
        other = copy.copy(self)
        other.problem, other.scorer, other._trains = problem, scorer, {}
        other.pools = scorer is not None and self._folds is not None and scorer.needs_pooling(self._folds.tests)
        other._parts = {fold: part.target(k) for fold, part in self._parts.items()}
        other._shared = {fold: summary.target(k) for fold, summary in self._shared.items()}
        return other

    def predictions(self, fold: int, path: SolutionPath, team: Team) -> Floats:
        """(points, targets, test rows): linear predictors, without any offsets."""
        return self._predictions(self._test_rows(fold), path, team)

    def _predictions(self, rows: Indices, path: SolutionPath, team: Team) -> Floats:
        X, columns = self.problem.X, path._columns
        if type(X) is np.ndarray and len(columns):
            consecutive = (np.diff(rows) == 1).all()
            X = X[rows[0] : rows[-1] + 1].take(columns, axis=1) if consecutive else X[np.ix_(rows, columns)]
            columns = np.arange(len(columns))
        elif self.problem.is_remote:
            X, columns = as_matrix(X[rows, columns if len(columns) else [0]])[0], np.arange(len(columns))
        else:
            X = as_matrix(X[rows])[0]
        flat = predict_from_columns(X, None, columns, path._stacked(), path.intercepts.ravel(), team)
        return flat.reshape(len(path), -1, len(rows))

    def assemble(self, predictions: Sequence[Floats]) -> Floats:
        """The folds' predictions as (points, targets, rows): from the mean for a row tested twice, NaN if never."""
        n_rows = self.problem.X.shape[0]
        sums, counts = np.zeros((n_rows, *predictions[0].shape[:2])), np.zeros(n_rows)
        for fold, part in zip(self.indices, predictions, strict=True):
            np.add.at(sums, self._test_rows(fold), part.transpose(2, 0, 1))
            np.add.at(counts, self._test_rows(fold), 1)
        sums /= np.where(counts > 0, counts, np.nan)[:, None, None]
        if self.problem.offsets is not None:
            sums += self.problem.offsets.reshape(n_rows, 1, -1)
        return self.problem.family.mean(sums).transpose(1, 2, 0)

    def errors(self, fold: int, train: Problem, path: SolutionPath) -> Floats:
        """(points,) by the user's measure."""
        assert self.scorer is not None
        rows = self._test_rows(fold)
        if self.scorer.is_log_loss and len(rows := self._of_known_classes(rows, train)) == 0:
            return np.zeros(len(path))
        return self._scored(rows, path, train.team)

    def _of_known_classes(self, rows: Indices, train: Problem) -> Indices:
        """A class that a fold never saw has an infinite loss at every alpha, which must not decide the choice."""
        if train.n_predictors == 1 or train.is_multi_task:
            return rows
        observed = self.problem.observed().take(rows)
        return rows[(train.observed().class_shares() > 0)[observed.y.astype(np.intp)] & (observed.shares() > 0)]

    def _scored(self, rows: Indices, path: SolutionPath, team: Team) -> Floats:
        assert self.scorer is not None
        if self.problem.sums_parts and self.scorer.row_mean is not None:
            return -self._mean_in_parts(self.scorer.row_mean, rows, path)
        if self.scorer.own_score is not None:
            return -self.scorer.own_score(self._predictions(rows, path, team), rows)
        fits = (self._stand_in(rows, *path._point(point), team.size) for point in range(len(path)))
        return self.scorer.errors(fits, rows)

    def _mean_in_parts(self, score: Callable[..., Floats], rows: Indices, path: SolutionPath) -> Floats:
        problem = cast("RemoteProblem", self.problem)
        return problem.mean_score(score, rows, path._columns, path._stacked(), path.intercepts)

    def _stand_in(self, rows: Indices, intercept: Any, coef: Floats, n_jobs: int, fits: Floats | None = None) -> Any:
        """A fitted model for the scorer. It adds these rows' offsets, and any `fits`, to what it predicts."""
        assert self.scorer is not None
        model, offsets = self.scorer.make_model(), self.problem.offsets
        model.n_jobs, fitted = n_jobs, {"intercept_": intercept, "coef_": coef, "_offsets_": fits}
        if offsets is not None:
            fitted["_offsets_"] = offsets[rows] if fits is None else offsets[rows] + fits
        return model._commit_fit(self.problem, fitted)

    def pooled_errors(self, predictions: Sequence[Floats]) -> Floats:
        """(points,) by the user's measure, of all the folds' predictions together."""
        assert self.scorer is not None
        rows, fits = (
            np.concatenate([self._test_rows(fold) for fold in self.indices]),
            np.concatenate(predictions, axis=2),
        )
        if self.scorer.own_score is not None:
            return -self.scorer.own_score(fits, rows)
        if self.problem.family.is_quadratic and self.problem.offsets is None:
            return self.scorer.pooled_errors(fits.transpose(2, 0, 1), rows)
        none = np.zeros((fits.shape[1], self.problem.n_columns))
        if fits.shape[1] == 1:
            return self.scorer.errors((self._stand_in(rows, 0.0, none[0], 1, fit[0]) for fit in fits), rows)
        return self.scorer.errors((self._stand_in(rows, none[:, 0], none, 1, fit.T) for fit in fits), rows)

    def block_errors(self, fold: int, train: Problem, path: SolutionPath) -> Floats | None:
        """Where all folds test the same rows, the first's errors (points, targets or 1, blocks) on parts of them."""
        if self.independent_folds > 1 or self.pools or fold != self.indices[0]:
            return None
        blocks = blocks_of(self._test_rows(fold), self.problem.weights)
        if self.scorer is None:
            return np.stack([self._deviances_on(rows, fold, train, path) for rows in blocks], axis=-1)
        if self.scorer.needs_pooling(blocks):
            return None
        return np.stack([self._scored(rows, path, train.team) for rows in blocks], axis=-1)[:, None]

    def deviances(self, fold: int, train: Problem, path: SolutionPath) -> Floats:
        """(points, targets): the weighted mean over the test rows."""
        if self.problem.X is not None and "_values" not in vars(path):
            (X, Y), rows, weights = self.problem.rows("The error"), self._test_rows(fold), self.problem.weights
            return cast("RidgePath", path)._squared_errors(X[rows], Y[rows], None if weights is None else weights[rows])
        if fold in self._parts:
            errors, rounding = errors_from_summary(self._parts[fold], train, path)
            if self.problem.X is None or (rounding <= 1e-7 * errors).all():
                return errors.clip(0)
        return self._deviances_on(self._test_rows(fold), fold, train, path)

    def _deviances_on(self, rows: Indices, fold: int, train: Problem, path: SolutionPath) -> Floats:
        if self.problem.family.has_times:
            return self._added_deviances(rows, fold, train, path)[:, None]
        if len(rows := self._of_known_classes(rows, train)) == 0:
            return np.zeros((len(path), 1))
        if self.problem.sums_parts:
            return self._mean_in_parts(functools.partial(_deviances, self.problem.family.stored), rows, path)[:, None]
        return mean_deviances(self.problem, rows, self._predictions(rows, path, train.team))

    def _added_deviances(self, rows: Indices, fold: int, train: Problem, path: SolutionPath) -> Floats:
        """What those rows add to the deviance of the training rows (Verweij and van Houwelingen, 1993). By themselves
        they may have no partial likelihood."""
        assert self._folds is not None
        added = np.bincount(
            rows, None if self.problem.weights is None else self.problem.weights[rows], self.problem.n_rows
        )
        trained = self._folds.train_weights(fold, self.problem.weights)
        both = self.problem.reweighted(lambda: trained + added, None, train.team)
        after = training_deviances(both, path._columns, path._values, path.intercepts)
        before = (1 - path.r2) * train.null_deviances()[0]
        return np.asarray(after + (after - before) * (trained.sum() / added.sum()))

    def _test_rows(self, fold: int) -> Indices:
        assert self._folds is not None
        return self._folds.tests[fold]

    def _part(self, fold: int, team: Team) -> Summary:
        X, Y = self.problem.rows("A fold")
        rows = self._test_rows(fold)
        return summarize(X, Y, self.problem.weights, self.problem.labels, team, gram=True, rows=rows)

    def _training_problem(self, fold: int, team: Team) -> Problem:
        def weights() -> Floats:
            assert self._folds is not None
            counted = self._folds.train_weights(fold, self.problem.weights)
            if not counted.any():
                raise ValueError(f"sample_weight is zero in every training row of fold {fold}.")
            return counted

        summary = self._shared.get(fold)
        if summary is None and self._from_grams:
            whole, part = self.problem.summary(), self._parts[fold]
            if part.weight < (1 - _KEPT_SHARE) * whole.weight:
                summary = whole.merged(part, -1)
            if (
                summary is None
                or (summary.weight * summary.variances < _KEPT_SHARE * whole.weight * whole.variances).any()
            ):
                others = [self._parts.get(k) for k in self.indices if k != fold]
                known = [other for other in others if other is not None]
                summary = functools.reduce(Summary.merged, known) if len(known) == len(others) else None
        train = self.problem.reweighted(weights, summary, team)
        if routes.fold_copies_its_rows(train):
            return train.some_rows(np.flatnonzero(cast(Floats, train.weights)), team)
        return train


def _deviances(family: str | Family, fits: Floats, observed: Observed) -> Floats:
    return family_of(family).deviances(observed, fits)
