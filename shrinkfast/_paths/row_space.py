"""Ridge under another loss, on wide data.

The coefficients lie in the space of the rows, so a decomposition leaves the same problem on as many columns as X has
rows. Those columns are orthonormal, however ill-conditioned X is.
"""

from collections.abc import Callable

import numpy as np

from .._base.types import Floats
from .._core.model.penalty import ElasticNetPenalty, Penalty
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.prediction import expand
from .._data.problem import Problem
from .._data.solver import Solver
from .._data.trace import Trace
from .._spectral.spectrum import decompose
from .._spectral.spectrum_parts import Spectrum


class RowSpaceSolver(Solver):
    """It first iterates on X itself, for as long as no alpha takes more than `budget` steps."""

    def __init__(self, penalty: Penalty, tol: float, max_sweeps: int, settings: ColumnSettings, budget: int) -> None:
        self._settings, self._allowed, self._iterates = settings, max_sweeps, budget > 0
        self._reduced: tuple[Spectrum, Problem, Solver] | None = None
        super().__init__(penalty, tol, min(budget, max_sweeps))

    def restart(self) -> None:
        super().restart()
        if self._reduced is not None:
            self._reduced[2].restart()

    def rest(self) -> None:
        super().rest()
        self._reduced = None

    def gradient(self, problem: Problem) -> Floats:
        """At the optimum it is the penalty's slope."""
        coef = self.coef(problem)
        assert self.last is not None and coef is not None
        weights = self._settings.weights(np.arange(problem.n_columns), 2)
        return np.ravel(self.last.alphas[-1] * np.where(weights < np.inf, weights, 0) * coef)

    def solve(
        self, problem: Problem, alphas: Floats, advance: Callable[[int], object] | None = None, expected: int = 1
    ) -> Trace:
        if self._iterates:
            trace = super().solve(problem, alphas, advance, expected)
            if trace.certificates.max() <= self._tol or self._max_sweeps == self._allowed:
                return trace
            self.rest()
            self._iterates, advance = False, None
        if self._reduced is None:
            self._reduced = self._reduce(problem)
        spectrum, reduced, solver = self._reduced
        trace = solver.solve(reduced, alphas, advance, expected)
        coordinates = expand(trace.columns, trace.values, reduced.n_columns).reshape(-1, reduced.n_columns)
        values = spectrum.combine(coordinates[:, : spectrum.rank])
        if problem.family.has_kink:  # where an error in a fit costs its size, and not its square
            fits = rows.fits(problem, expand(spectrum.columns, values, problem.n_columns))
            errors = rows.shares(problem) * (rows.fits(reduced, coordinates) - fits)
            values += spectrum.combine((errors @ np.asarray(reduced.X))[:, : spectrum.rank])
        values = values.reshape(*trace.intercepts.shape, len(spectrum.columns))
        shifts = np.einsum("...j,j->...", values, rows.centres(problem)[spectrum.columns])
        trace = trace._replace(
            columns=spectrum.columns, values=np.ascontiguousarray(values), intercepts=trace.intercepts - shifts
        )
        self.last = trace._replace(values=trace.values[-1:].copy())
        return trace

    def _reduce(self, problem: Problem) -> tuple[Spectrum, Problem, Solver]:
        spectrum, roots = decompose(problem, self._settings), np.sqrt(rows.shares(problem))
        # A further column of zeros lets the rank be zero.
        columns, factors = np.zeros((problem.n_rows, spectrum.rank + 1), order="F"), np.ones(spectrum.rank + 1)
        if spectrum.fits is not None:
            np.divide(spectrum.fits, roots, out=columns.T[:-1], where=roots > 0)
        elif spectrum.rank:
            columns.T[:-1] = rows.fits(problem, expand(spectrum.columns, spectrum.whole_basis(), problem.n_columns))
        factors[:-1] = problem.summary().weight / spectrum.squares
        reduced = problem.with_columns(columns)
        penalty = ElasticNetPenalty(0, 1, *ColumnSettings(factors, None).for_solver(reduced))
        return spectrum, reduced, Solver(penalty, self._tol, self._allowed)
