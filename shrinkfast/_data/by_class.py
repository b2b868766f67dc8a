"""Between a fit with a row of coefficients for each class or task, and the one vector that the solver sees.

That vector has the columns of each class in turn, and then how far each intercept is from that of no fit.
"""

from typing import Any

import numpy as np

from .._base.types import Floats
from .._families.classes import ABSENT
from . import weighted_rows as rows
from .problem import Problem
from .trace import Trace


def as_one_vector(problem: Problem, objective: Any, coef: Floats, intercepts: Floats | float) -> Floats:
    """`intercepts` may be NaN."""
    if problem.is_multi_task:
        return np.append(coef, np.zeros(len(coef)))
    moves = intercepts + np.einsum("kj,j->k", coef, rows.centres(problem)[:-1]) - objective.null_intercepts
    return np.append(coef, np.nan_to_num(moves - moves[objective.null_intercepts != ABSENT].mean()))


def by_class(problem: Problem, objective: Any, trace: Trace) -> Trace:
    """The intercepts of classes sum to zero over those that have weight."""
    p, n_classes = problem.n_columns, problem.n_predictors
    count = int(np.searchsorted(trace.columns, n_classes * p))
    classes, of_class = np.divmod(trace.columns[:count], p)
    columns = np.flatnonzero(np.bincount(of_class, minlength=1))
    if count == n_classes * len(columns):
        values = np.ascontiguousarray(trace.values[:, :count]).reshape(len(trace.alphas), n_classes, len(columns))
    else:
        values = np.zeros((len(trace.alphas), n_classes, len(columns)))
        values[:, classes, np.searchsorted(columns, of_class)] = trace.values[:, :count]
    intercepts = objective.null_intercepts - np.einsum("mkj,j->mk", values, rows.centres(problem, columns))
    if not problem.is_multi_task:
        intercepts[:, trace.columns[count:] - n_classes * p] += trace.values[:, count:]
        intercepts -= intercepts[:, objective.null_intercepts != ABSENT].mean(axis=1, keepdims=True)
    return trace._replace(columns=columns, values=values, intercepts=intercepts)
