"""Ridge's path where X is not decomposed."""

import numpy as np

from .._base.types import Floats
from .._core.penalty import ElasticNetPenalty
from . import weighted_rows as rows
from .columns import Columns
from .degrees import lazy_degrees
from .grid import USUAL_COUNT, USUAL_EPS, Advance
from .problem import Problem
from .ridge_path import SQUARED, path_arguments
from .ridge_solve import iterate
from .slack import Slack
from .solution_path import SolutionPath
from .spectrum import live_columns
from .walk import Walk, usual_ends


class RidgeWalk(Walk):
    def __init__(self, problem: Problem, settings: Columns) -> None:
        self.problem, self.settings, self.columns = problem, settings, live_columns(problem, settings)

    def ends(self, eps: float | None) -> tuple[float, float]:
        """Without a spectrum, the columns' squares stand in for it."""
        penalties, margin = self.settings.weights(self.columns, 2), np.sqrt(eps or USUAL_EPS)
        squares = rows.squares(self.problem)[self.columns][penalties > 0] / penalties[penalties > 0]
        if len(squares) == 0:
            return usual_ends(0, eps)
        weight = self.problem.summary().weight
        return float(weight * squares.sum() / margin), float(weight * np.median(squares) * margin)

    def follow(self, alphas: Floats, advance: Advance = None) -> SolutionPath:
        problem, columns = self.problem, self.columns
        coefs, losses, gaps = iterate(problem, self.settings, alphas[:, None])
        self._last = coefs[-1], losses[-1]
        values = np.ascontiguousarray(coefs[:, :, columns])
        penalty = ElasticNetPenalty(0, 1 / problem.summary().weight, *self.settings)
        df = lazy_degrees(problem, penalty, alphas, columns, np.ascontiguousarray(values[:, 0]))
        arguments = path_arguments(problem, columns, values, losses)
        return SolutionPath(
            problem, self.settings, alphas, *arguments, df, dual_gaps=gaps.max(axis=1), budget_terms=SQUARED
        )

    def slack(self) -> Slack:
        coefs, losses = self._last
        k = int(losses.argmax())
        return Slack(self.problem.target(k, self.problem.team), self.settings, coefs[k], losses[k])

    def restart(self) -> None:
        pass

    def rest(self) -> None:
        pass

    def stride(self) -> int:
        return USUAL_COUNT

    def is_costly(self) -> bool:
        return False

    def nbytes(self) -> float:
        return 0
