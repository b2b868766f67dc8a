"""Effective degrees of freedom under a penalty with groups (Vaiter and others, 2012).

A group's norm adds D - a a' to the curvature C of `Degrees`, where D is diagonal. Woodbury's identity gives the trace
from M = G + C + D, which all tasks share.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.storage import require, require_array
from .._base.types import Floats, Indices
from .._data.problem import Problem
from .degrees import EXACT_UP_TO, Degrees, Product, estimate_trace, times_rows

if TYPE_CHECKING:
    from .solution_path import SolutionPath

_MOST_BEND = 1e8  # over a column's square


class GroupDegrees(Degrees):
    def __init__(self, problem: Problem, path: "SolutionPath", curvatures: Floats, alphas: Floats, spans: bool) -> None:
        """`alphas` are over the loss's curvature. Unless groups `spans` them, classes are averaged."""
        super().__init__(problem, path._columns, curvatures)
        assert path._groups is not None and path._grouped is not None
        self._groups, self._weights, self._alphas, self._spans = path._groups, path._grouped, alphas, spans
        self._values = path._values.reshape(len(path), path.intercepts[0].size, len(path._columns))

    def __call__(self) -> Floats:
        size = len(self._groups)
        gram = self._stored().dense() if size <= 2 * EXACT_UP_TO else None
        df = np.zeros(len(self._alphas))
        for k, multiple in enumerate(np.broadcast_to(self.multiples, len(df))):
            values = self._values[k]
            if self._spans or len(values) == 1:
                df[k] = self._trace(k, values, multiple, gram)
            else:
                most = multiple * np.isfinite(self._curvatures[k]).sum()
                df[k] = min(most, sum(self._trace(k, row[None], 1, gram) for row in values))
        return df

    def _trace(self, k: int, values: Floats, multiple: float, gram: Floats | None) -> float:
        """`values` has a row for each task."""
        sizes = self._weights * values
        norms = np.sqrt(np.bincount(self._groups, (sizes**2).sum(axis=0)))[self._groups]
        free = np.flatnonzero(np.isfinite(self._curvatures[k]) & values.any(axis=0))
        free = free[np.argsort(self._groups[free], kind="stable")]
        if len(free) == 0:
            return 0.0
        norms = np.where(norms[free] > 0, norms[free], np.inf)
        bends, units = self._alphas[k] * self._weights[free] ** 2 / norms, sizes[:, free] / norms
        starts = np.flatnonzero(np.diff(self._groups[free], prepend=-1))
        if gram is None:
            return self._estimate(free, self._curvatures[k, free] + bends, np.sqrt(bends) * units, starts, multiple)
        gram = gram[np.ix_(free, free)]
        squares = gram.diagonal()
        most = np.maximum.reduceat(bends / (_MOST_BEND * squares), starts).clip(1)
        bends = bends / most.repeat(np.diff(starts, append=len(free)))
        scale = 1 / np.sqrt(squares + bends + self._curvatures[k, free])
        gram, radials = gram * np.outer(scale, scale), np.sqrt(bends) * scale * units
        inverse = np.linalg.inv(gram + np.diag((bends + self._curvatures[k, free]) * scale**2 + 1e-13))
        fitted, overlaps = inverse @ gram, radials.T @ radials

        def by_group(matrix: Floats) -> Floats:
            return np.add.reduceat(np.add.reduceat(matrix * overlaps, starts, axis=0), starts, axis=1)

        kept = (1 + 1e-13) * np.eye(len(starts)) - by_group(inverse)
        return float(multiple * fitted.trace() + np.linalg.solve(kept, by_group(fitted @ inverse)).trace())

    def _estimate(self, free: Indices, diagonal: Floats, radials: Floats, starts: Indices, multiple: float) -> float:
        counts, times = np.diff(starts, append=len(free)), self._times(free)

        def less(b: Floats) -> Floats:
            along = np.add.reduceat((radials * b.reshape(radials.shape)).sum(axis=0), starts)
            return np.asarray(radials * along.repeat(counts)).ravel()

        def each(b: Floats) -> Floats:
            return np.concatenate([times(line) for line in b.reshape(radials.shape)])

        if not diagonal.any():
            return multiple * len(free)
        return estimate_trace(each, np.tile(diagonal, len(radials)), less) * multiple / len(radials)

    def _times(self, free: Indices) -> Product:
        if self._rows is not None:
            X, centres, roots = self._rows[0][:, free], self._rows[1][free], self._rows[2]
            return lambda b: times_rows(X, centres, roots, b)
        if "triangle" in (stored := self._stored()).parts:
            gram = stored.dense()[np.ix_(free, free)]
            return lambda b: gram @ b
        products, all_centres = stored.sparse()
        products, centres = products[free][:, free], all_centres[free]
        return lambda b: products @ b - centres * (centres @ b)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        count, size = self._curvatures.shape
        require_array(self._alphas, "alphas", (count,))
        require_array(self._weights, "the groups' weights", (size,))
        require(self._groups.shape == (size,) and self._values.shape[::2] == (count, size), "the groups do not fit")
