"""A path that is linear between its knots, and so exact everywhere."""

from typing import Any

import numpy as np

from .._base.storage import require_array
from .._base.types import Floats
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._data.trace import Trace
from .solution_path import SolutionPath


class LarsPath(SolutionPath):
    """A `SolutionPath` whose alphas are the knots, with `actions`."""

    def __init__(self, problem: Problem, settings: ColumnSettings, trace: Trace, method: str) -> None:
        alphas, intercepts, self._losses = trace.alphas, trace.intercepts, trace.deviances
        df = np.count_nonzero(trace.values, axis=1).astype(float)
        super().__init__(problem, settings, alphas, trace.columns, trace.values, intercepts, self._losses, df)
        self.method = method

    @property
    def actions(self) -> list[tuple[int, int]]:
        """(column, +1) for each entry and (column, -1) for each exit, in order."""
        if self.method == "stagewise":
            members = self._values[1:] != self._values[:-1]
        else:
            nonzero = self._values != 0
            members = nonzero[1:] | nonzero[:-1]
        changes = np.diff(members.astype(np.int8), axis=0, prepend=np.int8(0))
        knots, places = np.nonzero(changes)
        return list(zip(self._columns[places].tolist(), changes[knots, places].tolist(), strict=True))

    @property
    def _is_exact_anywhere(self) -> bool:
        return True

    def _resampled(self, alphas: Floats) -> SolutionPath:
        """The path at other alphas. Beyond its ends it stays as it is there."""
        path = object.__new__(SolutionPath)
        vars(path).update({name: value for name, value in vars(self).items() if name not in ("_losses", "method")})
        before, after, share = self._bracket(alphas)
        path.alphas, path.dual_gaps, path.n_iter = alphas, np.zeros(len(alphas)), np.maximum(after, 1)
        path.intercepts = _between(self.intercepts, before, after, share)
        path._values = _between(self._values, before, after, share[:, None])
        path._df = np.count_nonzero(path._values, axis=1).astype(float)
        # Along a segment the loss is linear in alpha^2.
        middle, high = (
            self.alphas[before] + share * (self.alphas[after] - self.alphas[before]),
            self.alphas[before],
        )
        weight = np.divide(high + middle, high + self.alphas[after], out=np.ones(len(alphas)), where=high > 0)
        path.r2 = _between(self.r2, before, after, share * (1 if self.method == "stepwise" else weight))
        return path

    def _bracket(self, alphas: Floats) -> tuple[Any, Any, Floats]:
        """The knots on either side of each alpha, and the share of the way from the first to the second."""
        after = np.searchsorted(-self.alphas, -alphas).clip(max=len(self) - 1)
        before = (after - 1).clip(min=0)
        span = self.alphas[before] - self.alphas[after]
        share = np.divide(self.alphas[before] - alphas, span, out=np.ones(len(alphas)), where=span > 0)
        # Forward selection jumps: it takes the first fit whose gradients are within alpha.
        return before, after, np.ones(len(alphas)) if self.method == "stepwise" else share.clip(0, 1)

    def _require_reach(self, alpha: float) -> None:
        if alpha < self.alphas[-1]:
            raise ValueError(
                f"alpha={alpha:g} is below {self.alphas[-1]:g}, where this path was stopped. Raise max_iter or "
                "n_nonzero_coefs, or leave them None."
            )

    def _at_alpha(self, alpha: float) -> tuple[Any, Floats]:
        self._require_reach(alpha)
        before, after, share = (part[0] for part in self._bracket(np.array([alpha])))
        return _between(self.intercepts, before, after, share), _between(self._values, before, after, share)

    def _at_budget(self, budget: float) -> tuple[Any, Floats]:
        if self.method == "stepwise":
            return super()._at_budget(budget)
        budgets = self._budgets(self._values)
        if budget >= budgets.max() or budget == budgets[-1]:
            if self.alphas[-1] > 0 and budget > budgets[-1]:
                raise ValueError(f"budget={budget:g} is above {budgets[-1]:g}, where this path was stopped.")
            return self.intercepts[-1], self._values[-1]
        after = int(np.argmax(budgets > budget))
        start, step = self._values[after - 1], self._values[after] - self._values[after - 1]
        # Outside the lasso a coefficient can cross zero within a segment, which bends the norm there.
        crossing = start * self._values[after] < 0
        shares = np.concatenate([[0], np.sort(-start[crossing] / step[crossing]), [1]])
        spent = self._budgets(start + shares[:, None] * step)
        k = max(1, int(np.argmax(spent > budget)) or len(spent) - 1)
        share = np.interp(budget, spent[k - 1 : k + 1], shares[k - 1 : k + 1])
        return _between(self.intercepts, after - 1, after, share), start + share * step

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require_array(self._losses, "the losses", self.alphas.shape)


def _between(table: Floats, before: Any, after: Any, share: Any) -> Any:
    return (1 - share) * table[before] + share * table[after]
