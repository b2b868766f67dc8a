"""The held-out errors of paths, and their curve."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._base.types import Floats
from .._data.problem import Problem
from .._paths.grid import Advance
from .._paths.solution_path import SolutionPath
from .curve import CVCurve
from .held_out import HeldOut


class Scores(NamedTuple):
    """Of one setting of the other parameters. Each array has a row for each point of the path."""

    path: SolutionPath  # on all rows
    deviances: Floats  # (points, targets, folds)
    errors: Floats  # (points, folds) by `scoring`, or (points, 1) if it pools the folds
    block_errors: Floats | None  # (points, targets or 1, blocks) of the test rows, if there is only one set of them
    predictions: Floats | None  # (points, targets, rows)
    fold_fits: (
        Floats | None
    )  # (points, folds, predictors, columns + 2): the coefficients, the intercept and the solver's steps

    @staticmethod
    def joined(stretches: Sequence["Scores"]) -> "Scores":
        if len(stretches) == 1:
            return stretches[0]
        paths, *arrays = zip(*stretches, strict=True)
        joined = (None if parts[0] is None else np.concatenate(parts) for parts in arrays)
        return Scores(SolutionPath._joined(paths), *joined)  # type: ignore[arg-type]

    def first(self, count: int) -> "Scores":
        path, *arrays = self
        return Scores(path._first(count), *(None if each is None else each[:count] for each in arrays))  # type: ignore[arg-type]

    def curve(self, held_out: HeldOut, error_name: str, target: int | None = None) -> CVCurve:
        """Of all targets, or the deviance of one."""
        name, values = self.path._parameter()
        errors = self.errors if target is None else self.deviances[:, target]
        blocks = None
        if self.block_errors is not None:
            blocks = self.block_errors.mean(axis=1) if target is None else self.block_errors[:, target]
        return CVCurve(
            name,
            values,
            errors,
            held_out.weights.sum(keepdims=True) if held_out.pools else held_out.weights,
            larger_is_simpler=name == "alpha",
            error_name=error_name,
            independent_folds=1 if held_out.pools else held_out.independent_folds,
            block_errors=blocks,
        )


def score_paths(
    held_out: HeldOut,
    paths: list[SolutionPath],
    fold_path: Callable[[int, int, Problem], SolutionPath],
    keep_predictions: bool,
    advance: Advance,
    keep_folds: bool = False,
) -> list[Scores]:
    """Scores `fold_path(k, fold, training problem)`, the counterpart of paths[k], on each fold."""
    if keep_predictions:
        held_out.problem.rows("store_predictions=True")
    by_folds = held_out.scorer is not None and not held_out.pools

    def score(fold: int, train: Problem, path: SolutionPath) -> tuple[Floats | None, ...]:
        deviances = held_out.deviances(fold, train, path)
        return (
            deviances,
            held_out.errors(fold, train, path) if by_folds else deviances.mean(axis=1),
            held_out.block_errors(fold, train, path),
            held_out.predictions(fold, path, train.team) if keep_predictions or held_out.pools else None,
            _fits(path) if held_out.keeps_fits else None,
        )

    def score_fold(fold: int, train: Problem) -> list[tuple[Floats | None, ...]]:
        results = [score(fold, train, fold_path(k, fold, train)) for k in range(len(paths))]
        if advance is not None:
            advance(1)
        return results

    scores = []
    for path, *by_fold in zip(paths, *held_out.map(score_fold, len(paths), keep_folds), strict=True):
        deviances, errors, blocks, predictions, fits = zip(*by_fold, strict=True)
        table = held_out.pooled_errors(predictions)[:, None] if held_out.pools else np.stack(errors, axis=-1)
        assembled = held_out.assemble(predictions) if keep_predictions else None
        fold_fits = np.stack(fits, axis=1) if held_out.keeps_fits else None
        scores.append(Scores(path, np.stack(deviances, axis=-1), table, blocks[0], assembled, fold_fits))
    return scores


def _fits(path: SolutionPath) -> Floats:
    intercepts = path.intercepts.reshape(len(path), -1, 1)
    steps = np.broadcast_to(path.n_iter[:, None, None], intercepts.shape)
    return np.concatenate([path.coefs.reshape(len(path), -1, path.n_features), intercepts, steps], axis=2)
