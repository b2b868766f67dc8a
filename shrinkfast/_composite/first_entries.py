"""The first columns to enter a model's path, without following it further."""

from collections.abc import Iterator

import numpy as np

from .._base.types import Indices
from .._data.problem import Problem
from .._linear.lars import trace_knots
from .._linear.lasso import Lasso
from .._linear.model import LinearModel
from .._paths.grid import Grid
from .._paths.solution_path import SolutionPath

_STEP, _STRETCH, _MOST_STRETCHES = 0.96, 16, 40  # from one alpha to the next, and alphas at a time


def first_entries(model: LinearModel, problem: Problem, owners: Indices, count: int) -> Indices | None:
    """The owners of the columns that have entered by the last point at which they are at most `count`. None if more
    than that enter first."""
    seen = np.zeros(0, np.intp)
    for path in _stretches(model, problem, count, len(owners) == owners[-1] + 1):
        used = path._in_use()
        if not used.any():
            continue
        ever = used.any(axis=0)
        # Each owner's first point, which is -1 for those of earlier stretches.
        points = np.append(np.full(len(seen), -1), used.argmax(axis=0)[ever])
        order = np.argsort(points, kind="stable")
        seen, firsts = np.unique(np.append(seen, owners[path._columns[ever]])[order], return_index=True)
        if len(seen) > count:
            entries = points[order][firsts]
            early = seen[entries < np.partition(entries, count)[count]]
            return early if len(early) else None
    return seen


def _stretches(model: LinearModel, problem: Problem, count: int, are_apart: bool) -> Iterator[SolutionPath]:
    if are_apart and type(model) is Lasso and model.penalty_factor is None and model.bounds is None:
        yield trace_knots(problem, "lasso", model.positive, max_active=count, check_end=False)
    elif (walk := model._walk(problem)) is None:
        yield model._path(problem, Grid())
    else:
        top = walk.ends(None)[0]
        for first in range(0, _MOST_STRETCHES * _STRETCH, _STRETCH):
            yield walk.follow(top * _STEP ** np.arange(first, first + _STRETCH))
