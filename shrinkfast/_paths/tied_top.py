"""Where a quantile path starts, if ties in y leave the residuals of the empty fit undetermined.

Any choice of those gives an alpha at which the fit is still empty, but the least such alpha may lie far below. It is
the largest ratio of the fall in the loss to the penalty, which Dinkelbach's (1967) iteration reaches in a few fits.
"""

import numpy as np

from .._core.model.penalty import ElasticNetPenalty
from .._core.path.loop import entry_alpha
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._data.solver import Solver, fit_unpenalized
from .._families.robust import Quantile

_TOL = 1e-9
_MARGIN = 1 + 1e-4  # at the least alpha itself, the empty fit is only one of the best
_MAX_FITS, _DESCENT, _LOWEST = 30, 0.25, 1e-6


def share_of_entry(problem: Problem, settings: ColumnSettings, max_iter: int) -> float:
    """The alpha at which a path should start, over the one from the solver's own choice of residuals."""
    assert isinstance(problem.family, Quantile)
    has_free = settings.factors is not None and not settings.factors.all()
    if not (has_free or problem.family.ties_at_no_fit(problem.observed(), problem.fit_intercept)):
        return _MARGIN
    lasso, empty = ElasticNetPenalty(1, 0, *settings), fit_unpenalized(problem, settings, _TOL, max_iter)
    assert empty.last is not None
    entry = entry_alpha(empty.objective(problem), lasso, empty.gradient(problem) if has_free else None)
    solver, alpha, is_from_below = Solver(lasso, _TOL, max_iter), entry * _DESCENT**0.5, False
    for _ in range(_MAX_FITS):
        fit = solver.solve(problem, np.array([alpha]))
        spent, fall = lasso.total(fit.columns, fit.values[0]), (empty.last.deviances[0] - fit.deviances[0]) / 2
        if spent > 0 and fall > 0:
            alpha, is_from_below = _MARGIN * max(alpha, fall / spent), True
        elif is_from_below:
            return float(alpha / entry)
        elif (alpha := alpha * _DESCENT) < _LOWEST * entry:  # no column ever helps
            break
    return _MARGIN
