"""The search that chooses where its grid ends.

The paths on all rows lead by a stretch of alphas, the folds follow, and their errors decide whether to go on.
"""

import math
from typing import NamedTuple

import numpy as np

from .._base.errors import ConvergenceWarning, warn
from .._base.types import Floats
from .._data.problem import NeedsPrecision, Problem
from .._linear.model import LinearModel
from .._paths.grid import USUAL_COUNT, Advance, geometric
from .._paths.slack import EXACT, NEGLIGIBLE
from .._paths.solution_path import SolutionPath
from .._paths.walk import SMALLEST_ALPHA, Walk
from .held_out import HeldOut
from .scores import Scores, score_paths


class Spacing(NamedTuple):
    """Each is a number of alphas."""

    usual: int  # in the usual range
    further: int  # at a time beyond it: a factor of ten
    halving: int  # over which alpha about halves
    steep: int  # that an error needs to turn from a steep fall to a clear rise
    steady: int  # over which a rise is no accident


FINE, COARSE = Spacing(USUAL_COUNT, 33, 10, 8, 6), Spacing(13, 4, 1, 1, 3)
# A rise above the lowest error is clear from this share, if it is twice its standard error or is steady.
_CLEAR_RISE = 0.01
_CLEAR_RISE_IN_ONE_FOLD = 0.05
# With under this many rows for each column, new rows feel a change of the fit far more than its own rows do, and
# their error can wander by several times its last move.
_TALL, _NEAR_INTERPOLATION, _WANDERING = 4, 0.01, 3
_FREE_MEMORY = 2**30  # bytes that the folds' solvers may hold between stretches; or a quarter of X


class OpenGrid:
    """All settings take the same number of alphas, so that their errors fill one array."""

    def __init__(
        self, models: list[LinearModel], leads: list[Walk], held_out: HeldOut, keep_predictions: bool, spacing: Spacing
    ):
        self.spacing = spacing
        self.models, self.leads, self.held_out, self.keep_predictions = models, leads, held_out, keep_predictions
        self.usual = [geometric(*lead.ends(None), self.spacing.usual) for lead in leads]
        for lead, usual in zip(leads, self.usual, strict=True):
            lead.optional_below = usual[-1]
        self.followers: dict[tuple[int, int], Walk] = {}  # by setting and fold
        self.fold_gains: dict[tuple[int, int], float] = {}  # the least that lifting the penalty would gain there
        self.taken = 0

    def scores(self, advance: Advance) -> list[Scores]:
        scores = self._stretch(1, advance)
        fewest = 1
        while self._resolved(scores) == self.taken and self._alphas(1) is not None:
            if all(map(self._is_finished, range(len(scores)), scores)):
                return scores
            if not self._stays_warm():  # each stretch then starts its solvers again
                fewest = 2 * max(fewest, 4)
            else:
                fewest = self.spacing.steep if self._falls_steeply(scores) else 1
            try:
                scores = [Scores.joined(pair) for pair in zip(scores, self._stretch(fewest, None), strict=True)]
            except NeedsPrecision:
                break
        return self._cut_short([each.first(self._resolved(scores)) for each in scores])

    def _cut_short(self, scores: list[Scores]) -> list[Scores]:
        for each in scores:
            mean, deviances = _mean(each.errors, self.held_out), each.deviances.mean(axis=(1, 2))
            if (
                mean[-1] == np.fmin.reduce(mean)
                and _is_falling(mean, self.spacing.halving)
                and deviances[-1] > EXACT * deviances[0]
            ):
                remedy = "Fit on the data in memory" if self.held_out.problem.X is None else "Try standardize=True"
                warn(
                    f"The held-out error is still falling at alpha={each.path.alphas[-1]:g}, and rounding error allows "
                    f"no smaller one. {remedy}.",
                    ConvergenceWarning,
                )
                break
        return scores

    def _resolved(self, scores: list[Scores]) -> int:
        """The points before the first one beyond the usual grid that rounding error keeps from converging."""
        walks = [*enumerate(self.leads), *((k, walk) for (k, _), walk in self.followers.items())]
        return min(int(np.count_nonzero(scores[k].path.alphas > walk.unresolved)) for k, walk in walks)

    def _stretch(self, fewest: int, advance: Advance) -> list[Scores]:
        paths = self._lead(fewest)
        stays_warm = self._stays_warm()

        def fold_path(k: int, fold: int, train: Problem) -> SolutionPath:
            walk = self.followers.get((k, fold)) or self.models[k]._walk(train, in_fold=True)
            assert walk is not None
            self.followers[k, fold], walk.problem, walk.optional_below = walk, train, self.usual[k][-1]
            path = walk.follow(paths[k].alphas)
            if self.taken >= self.spacing.usual:
                slack = walk.slack()
                self.fold_gains[k, fold] = 0 if slack.is_exhausted else slack.least_gain
            if not stays_warm:
                walk.rest()
            return path

        return score_paths(self.held_out, paths, fold_path, self.keep_predictions, advance, stays_warm)

    def _lead(self, fewest: int) -> list[SolutionPath]:
        """Goes on along the paths on all rows, until the errors of the folds could end the search."""
        stretches: list[list[SolutionPath]] = []
        start = self.taken
        while True:
            count = min(
                self.spacing.further if self.taken >= self.spacing.usual else self.spacing.usual - self.taken,
                *self._strides(),
            )
            if (alphas := self._alphas(count)) is None and stretches:
                break
            stretches.append([lead.follow(some) for lead, some in zip(self.leads, alphas or self.usual, strict=True)])
            self.taken += len(stretches[-1][0])
            if self.taken - start >= fewest and self._could_end():
                break
        return [SolutionPath._joined(some) for some in zip(*stretches, strict=True)]

    def _strides(self) -> list[int]:
        return [math.ceil(lead.stride() * self.spacing.usual / USUAL_COUNT) for lead in self.leads]

    def _alphas(self, count: int) -> list[Floats] | None:
        """The next ones of each setting; None if they would underflow."""
        steps = np.arange(self.taken, self.taken + count)
        if steps[-1] < self.spacing.usual:
            return [usual[steps] for usual in self.usual]
        alphas = [usual[-1] * (usual[-1] / usual[0]) ** (steps / (self.spacing.usual - 1) - 1) for usual in self.usual]
        return alphas if min(some[-1] for some in alphas) > SMALLEST_ALPHA else None

    def _could_end(self) -> bool:
        if self._is_costly() or any(lead.unresolved for lead in self.leads):
            return True
        # Moments may fail to resolve a stretch, which must not cost those before it.
        if self.taken < self.spacing.usual or self.held_out.problem.X is None:
            return self.taken >= self.spacing.usual
        return not any(slack.is_held_back and not slack.is_exact for slack in (lead.slack() for lead in self.leads))

    def _stays_warm(self) -> bool:
        size = len(self.held_out.indices) * sum(lead.nbytes() for lead in self.leads)
        allowed = max(_FREE_MEMORY, self.held_out.problem.nbytes / 4)
        return size <= allowed and self._is_costly()

    def _is_finished(self, k: int, scores: Scores) -> bool:
        risen, problem = has_clearly_risen(scores.errors, self.held_out, self.spacing.steady), self.held_out.problem
        if self.taken < self.spacing.usual and not risen:
            return False
        slack = self.leads[k].slack()
        if risen and self._is_costly() and not slack.leaves_signal:
            return True
        if self.taken < self.spacing.usual:
            return False
        deviances = self.held_out.average(scores.deviances.mean(axis=1))
        mean, allowed = _mean(scores.errors, self.held_out), slack.negligible_beside(deviances.min())
        if slack.is_saturated or _is_exact(deviances, scores.path.alphas):
            return True
        # A fold lags behind where its penalty comes from an initial fit of its own.
        lag = max(self.fold_gains[k, fold] for fold in self.held_out.indices)
        if slack.is_exhausted and lag == 0:
            return True
        if lag > allowed:
            return False
        if not risen and problem.summary().n_rows < _TALL * problem.n_columns:
            moves = np.average((scores.errors[-1] - scores.errors[-1 - self.spacing.halving]) ** 2)
            if mean[-1] - _WANDERING * np.sqrt(moves) < np.nanmin(mean) - NEGLIGIBLE * abs(np.nanmin(mean)):
                return False
            allowed *= _NEAR_INTERPOLATION
        return not (
            _is_falling(deviances, self.spacing.halving)
            or _is_falling(mean, self.spacing.halving)
            or slack.gains_over(allowed)
        )

    def _falls_steeply(self, scores: list[Scores]) -> bool:
        means = (_mean(each.errors, self.held_out) for each in scores)
        return any(len(mean) > 1 and mean[-2] - mean[-1] > 3 * _CLEAR_RISE * abs(mean[-1]) for mean in means)

    def _is_costly(self) -> bool:
        return any(lead.is_costly() for lead in self.leads)


def _mean(errors: Floats, held_out: HeldOut) -> Floats:
    return errors[:, 0] if held_out.pools else held_out.average(errors)


def _is_exact(errors: Floats, alphas: Floats) -> bool:
    """Whether the error is tiny and falls as alpha^2, which shows that it is only shrinkage: y has no noise."""
    fall = (alphas[-1] / alphas[-2]) ** 2
    return bool(errors[-1] <= EXACT * errors[0] and abs(errors[-1] - fall * errors[-2]) <= 1e-5 * errors[-1])


def _is_falling(mean: Floats, halving: int) -> bool:
    """Over the last halving of alpha, or at the rate of the last step down to alpha = 0."""
    fall = max(mean[-min(len(mean), 1 + halving)] - mean[-1], 1.5 * halving * (mean[-2] - mean[-1]))
    return bool(fall > NEGLIGIBLE * abs(mean[-1]))


def has_clearly_risen(errors: Floats, held_out: HeldOut, steady: int) -> bool:
    """Whether the last of (points, folds) errors is clearly above the lowest, and not on its way down again."""
    mean = _mean(errors, held_out)
    if len(mean) < 3 or np.isnan(mean[-1]) or mean[-1] < mean[-3]:
        return False
    best = int(np.argmax(mean == np.fmin.reduce(mean)))
    rise, folds = mean[-1] - mean[best], 1 if held_out.pools else held_out.independent_folds
    if folds <= 1:
        return bool(rise > _CLEAR_RISE_IN_ONE_FOLD * abs(mean[best]))
    if not rise > _CLEAR_RISE * abs(mean[best]):
        return False
    if len(mean) > steady and (np.diff(mean[-1 - steady :]) > 0).all():
        return True
    spread = held_out.average(((errors[-1] - errors[best]) / rise - 1) ** 2)
    return bool(4 * spread < folds - 1)
