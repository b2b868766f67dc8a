"""The effective degrees of freedom of one ridge fit, which cost more than the fit and so wait until they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.storage import Stored, require_finite
from .._base.types import Floats
from .._data import weighted_rows as rows
from .._data.column_settings import ColumnSettings
from .._data.problem import Problem
from .._spectral import shrinkage
from .._spectral.ridge_solve import Solved
from .._spectral.spectrum import live_columns

_LEAST = 1e-11  # curvature, over a column's square, so that least squares counts its rank


class RidgeDegrees(Stored):
    """It holds the Gram matrix that the fit formed, or else a copy of X, until it is read or stored."""

    def __init__(self, problem: Problem, settings: ColumnSettings, alphas: Floats, solved: Solved) -> None:
        self._df: Floats | Callable[[], Floats]
        if solved.squares is not None:
            self._df = shrinkage.kept(solved.squares, alphas).sum(axis=1)
        elif solved.factored is not None and solved.factored.degrees is not None:
            self._df = solved.factored.degrees
        elif problem.has_gram:
            reading = None, problem.flat, problem.fit_intercept, problem.standardize, problem.team
            moments, coefs = Problem(None, None, None, problem.summary(), *reading), solved.coefs
            self._df = lambda: _traces(moments, settings, alphas, coefs)()
        else:
            self._df = _traces(problem, settings, alphas, solved.coefs)

    def value(self) -> Floats:
        """For each alpha, or under `positive` each target."""
        if callable(df := self._df):  # read once, as another thread may replace it
            df = self._df = df()
        return df

    def _state(self) -> dict[str, Any]:
        return {"_df": self.value()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require_finite("the degrees of freedom", self._df)


def _traces(problem: Problem, settings: ColumnSettings, alphas: Floats, coefs: Floats) -> Callable[[], Floats]:
    from .degrees import Degrees

    columns = live_columns(problem, settings, for_gram=False)
    curvatures = alphas[:, None] / problem.summary().weight * settings.weights(columns, 2)
    if settings.lowers is not None:
        curvatures = np.where(coefs[:, columns] > 0, curvatures, np.inf)
    return Degrees(problem, columns, curvatures.clip(_LEAST * rows.squares(problem)[columns]))
