"""Leaves out the columns that repeat another, as genetic markers that are inherited together do.

If each column is a group over several targets or classes, any split of an effect among its copies is optimal. The
solver would use them all, and on wide data factor a far larger matrix than the rows call for.
"""

import numpy as np

from .._base.types import Floats, Indices
from . import weighted_rows as rows
from .column_settings import ColumnGroups, ColumnSettings
from .problem import Problem

_DIRECTIONS = 4  # random ones, by which columns are told apart
_ROUNDING = 1e-13


def without_copies(problem: Problem, columns: ColumnSettings, groups: ColumnGroups) -> ColumnSettings:
    """For a penalty with no L2 part."""
    p = problem.n_columns
    is_plain = groups.spans and groups.sizes.max() == 1 and problem.n_predictors > 1
    is_wide = problem.X is not None and not problem.is_remote and p > problem.n_rows
    if not (is_plain and is_wide and columns.lowers is None and columns.uppers is None):
        return columns
    factors = np.ones(p) if columns.factors is None else columns.factors.copy()
    factors[_repeated(problem, columns.weights(np.arange(p), 1))] = np.inf
    return columns._replace(factors=factors)


def _repeated(problem: Problem, penalties: Floats) -> Indices:
    """Those that equal an earlier column of the same penalty, once centred and but for the sign. Some may be missed."""
    directions = np.random.RandomState(0).standard_normal((_DIRECTIONS, problem.X.shape[0]))
    marks = rows.correlate(problem, directions)
    marks *= np.sign(marks[0])
    order = np.argsort(marks[0])
    marks, penalties = marks[:, order], penalties[order]
    repeats_last = np.abs(np.diff(marks)).max(axis=0) < _ROUNDING * np.abs(marks[:, 1:]).max(axis=0)
    repeats_last &= np.isclose(penalties[:-1], penalties[1:], rtol=_ROUNDING, atol=0)
    firsts = np.minimum.reduceat(order, np.flatnonzero(np.append(True, ~repeats_last)))
    return np.delete(np.arange(len(order)), firsts)
