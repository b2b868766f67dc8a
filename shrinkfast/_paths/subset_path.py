"""The best subset of each size."""

import math
from typing import Any

import numpy as np

from .._base.storage import require_array
from .._base.types import Floats, Indices
from .._core.knots.subsets import best_subsets
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .solution_path import SolutionPath

# Every size is searched up to so many columns, or the second if the rows are too few for bounds to bite.
MOST_COLUMNS, MOST_COLUMNS_IF_WIDE, ROWS_PER_COLUMN = 50, 30, 1.25
MOST_WORK, WIDEST = 5e10, 1000  # otherwise: p^2 for each subset that is one short of the largest size; and columns
_WEAK_PIVOT = 1e-4  # of columns of length 1, under which the Gram matrix has too few digits
# This ridge gives dependent columns a factor, and is far below what the rows, or the moments, can resolve.
_RIDGE, _RIDGE_IN_MOMENTS = 1e-18, 1e-13


def require_feasible(problem: Problem, largest: int) -> None:
    p = problem.n_columns
    if p <= (MOST_COLUMNS if problem.n_rows >= ROWS_PER_COLUMN * p else MOST_COLUMNS_IF_WIDE):
        return
    size = 0
    while p <= WIDEST and math.comb(p, size) * p**2 <= MOST_WORK and size < largest:
        size += 1
    if size < largest:
        raise ValueError(
            f"BestSubset searches every size of up to {MOST_COLUMNS} columns ({MOST_COLUMNS_IF_WIDE} with under "
            f"{ROWS_PER_COLUMN} rows for each), and X has {p:,} columns and {problem.n_rows:,} rows. "
            + (f"Set n_nonzero_coefs to at most {size}, or use " if size else "Use ")
            + "an approximation: Lars(method='stepwise'), MCPRegression, RelaxedLasso or Bridge(q=0)."
        )


class SubsetPath(SolutionPath):
    """A `SolutionPath` with a point for each of `n_nonzero_coefs`. A point's alpha is a bound on what any larger subset
    takes off half the mean squared residual, for each column that it adds."""

    def __init__(self, problem: Problem, sizes: Indices) -> None:
        """A size above the number of columns that vary, as can happen in a fold, takes them all."""
        problem.summary(gram=True)
        squares = rows.squares(problem)
        columns = np.flatnonzero(squares[:-1] > 0)
        lengths = np.sqrt(np.append(squares[columns], squares[-1] or 1))
        root, ridge = _root(problem, columns, lengths)
        factor = np.linalg.qr(np.vstack([root, math.sqrt(ridge) * np.eye(len(columns), len(lengths))]), "r")
        used = sizes.clip(max=len(columns))
        members = best_subsets(np.ascontiguousarray(factor), int(used[-1]), problem.team)
        values = np.zeros((len(sizes), len(columns)))
        for point, size in zip(values, used, strict=True):
            chosen = members[size, :size]
            point[chosen] = np.linalg.lstsq(root[:, chosen], root[:, -1], rcond=math.sqrt(ridge) / 100)[0]
        losses = ((root[:, -1] - values @ root[:, :-1].T) ** 2).sum(axis=1) * squares[-1]
        values *= lengths[-1] / lengths[:-1]
        gains = np.append(-np.diff(losses).clip(max=0) / 2, 0)
        alphas, intercepts = (
            np.maximum.accumulate(gains[::-1])[::-1],
            rows.intercepts(problem, columns, values[:, None]),
        )
        settings, fits = ColumnSettings(None, problem.scales()), (columns, values, intercepts[:, 0], losses)
        super().__init__(problem, settings, alphas, *fits, used.astype(float), budget_terms=(1.0, 0.0, 0.0))
        self.n_nonzero_coefs = sizes

    def __repr__(self) -> str:
        sizes = self.n_nonzero_coefs
        return f"<SolutionPath: the best subsets of {sizes[0]} to {sizes[-1]} of {self.n_features} columns>"

    def _sizes(self) -> tuple[str, Indices]:
        return "n_nonzero_coefs", self.n_nonzero_coefs

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require_array(self.n_nonzero_coefs, "n_nonzero_coefs", self.alphas.shape, "i")


def _root(problem: Problem, columns: Indices, lengths: Floats) -> tuple[Floats, float]:
    """A square matrix with the inner products of those columns and y, each over its length; and the ridge that suits
    its precision."""
    size = len(lengths)
    gram = np.zeros((size, size))
    gram[:-1, :-1], gram[-1, :-1] = problem.gram()[np.ix_(columns, columns)], rows.correlations(problem)[0, columns]
    gram[-1, -1] = rows.squares(problem)[-1]
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    if problem.X is None or values[0] > _WEAK_PIVOT**2:
        return np.sqrt(values.clip(0))[:, None] * vectors.T, _RIDGE_IN_MOMENTS if values[0] < _WEAK_PIVOT**2 else _RIDGE
    root, roots = np.zeros((size, size)), np.sqrt(rows.shares(problem))
    for block in rows.row_blocks(problem, size, 4 * size):
        part = np.hstack([rows.centred_rows(problem, block, columns), rows.centred_targets(problem, block)])
        root[:] = np.linalg.qr(np.vstack([root, part * roots[block, None] / lengths]), mode="r")
    return root, _RIDGE
