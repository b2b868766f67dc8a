"""Best-subset regression."""

import math
from typing import Any

import numpy as np

from .._base.parameters import NONE, estimator, integer, parameter
from .._base.types import Fitted
from .._data.problem import Problem
from .._paths.grid import Advance, Grid
from .._paths.solution_path import SolutionPath
from .._paths.subset_path import SubsetPath, require_feasible
from .complexity import log_subsets, rank_of
from .model import LinearModel

_EXACT = 1e-14  # of the variance of y, under which a residual is rounding


@estimator
class BestSubset(LinearModel):
    """Least squares on the columns that fit best, among all subsets of their size. The search is exact.

    Its path has a point for each size from 0, and `PathCV(BestSubset())` chooses among them; `alphas=` there may list
    the sizes to take. Every size is searched for up to 50 columns. With more, only small sizes are.

    Fitted: `coef_`, `intercept_`, `n_nonzero_coefs_`, and `path_` with the best subset of each size that was searched.

    >>> model = sf.BestSubset(2).fit(X, y)
    >>> model.coef_.round(1)
    array([ 2.9, -1.8,  0. ,  0. ])
    >>> model.path_.r2[1:].round(2)
    array([0.66, 0.89])
    """

    n_nonzero_coefs: int | None = parameter(
        "The size of the subset. None searches every size, and takes the one with the lowest extended BIC.",
        NONE | integer(0),
        default=None,
        kw_only=False,
    )

    @property
    def _many_targets(self) -> bool:
        return False

    def _fit(self, problem: Problem) -> Fitted:
        path = self._path(problem, Grid())
        size = _size_by_criterion(problem, path) if self.n_nonzero_coefs is None else len(path) - 1
        intercept, coef = path._point(size)
        return {"coef_": coef, "intercept_": intercept, "n_nonzero_coefs_": size, "path_": path}

    def _path(self, problem: Problem, grid: Grid, advance: Advance = None) -> SolutionPath:
        largest = problem.n_columns if self.n_nonzero_coefs is None else int(self.n_nonzero_coefs)
        if grid.alphas is not None and (grid.alphas != grid.alphas.round()).any():
            raise ValueError("For BestSubset, alphas lists sizes of subsets, which must be whole.")
        if (largest := largest if grid.alphas is None else int(grid.alphas[0])) > problem.n_columns:
            raise ValueError(f"n_nonzero_coefs must be at most n_features={problem.n_columns}, got {largest}.")
        require_feasible(problem, largest)
        if grid.alphas is not None:
            return SubsetPath(problem, grid.alphas[::-1].astype(np.intp))
        if self.n_nonzero_coefs is None:  # a larger subset has no better fit
            largest = min(largest, problem.summary(gram=True).n_rows - problem.fit_intercept)
        return SubsetPath(problem, np.arange(largest + 1))

    def _path_like(self, problem: Problem, reference: Any) -> SolutionPath:
        return SubsetPath(problem, reference.n_nonzero_coefs)

    def _path_length(self, grid: Grid) -> None:
        return None

    def _prefers_gram(self, problem: Problem, paths: int) -> bool:
        require_feasible(problem, min(1, problem.n_columns if self.n_nonzero_coefs is None else self.n_nonzero_coefs))
        return True


def _size_by_criterion(problem: Problem, path: SolutionPath) -> int:
    """BIC, with as much of Chen and Chen's (2008) term for the number of subsets as the columns call for. A weight
    counts as that many rows, unless that makes them fewer."""
    summary, p, left = problem.summary(), problem.n_columns, (1 - path.r2).clip(_EXACT)
    # The residual of a subset that takes over half of the rows' freedom says little about the noise. Rows may repeat.
    freedom = rank if left[-1] == _EXACT and (rank := rank_of(problem)) < p else summary.n_rows
    n, sizes = max(summary.weight, summary.n_rows), np.arange(min(len(path) - 1, (freedom + 1) // 2) + 1)
    gamma = max(0, 1 - math.log(n) / (2 * math.log(max(p, 2))))
    return int(np.argmin(n * np.log(left[sizes]) + sizes * math.log(n) + 2 * gamma * log_subsets(p, sizes)))
