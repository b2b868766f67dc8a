"""What a finished search of a linear model can do with the fits that it did not choose."""

import copy
from typing import Any, Self

import numpy as np

from .._base.parameters import number, one_of, parameter_group
from .._base.types import Array, Data, Fitted, Floats
from .._data.problem import Problem
from .._linear.coefficients import Coefficients
from .._linear.linear_classifier import LinearClassifier
from .._paths.solution_path import SolutionPath
from .curve import CVCurve

_CHOICE = one_of("min", "1se") | number(0)
_FEWEST_DIGITS = 3  # with which an alpha is printed


@parameter_group
class Chosen(Coefficients):
    """It has `path_` and `cv_curve_`, either of which may be a list by target."""

    def at(self, alpha: str | float) -> Self:
        """A copy that has the fit at "min", at "1se", or at an alpha that was tried, which may be given as it was
        printed. Where the search is over a count, as of components, give the count."""
        self._check_fitted()
        _CHOICE.check("alpha", alpha)
        other, fitted = copy.copy(self), vars(self)
        fits = [_fit_at(path, curve, _point(curve, alpha), target) for path, curve, target in _searched(fitted)]
        changed = dict(zip(("alpha_", "intercept_", "coef_"), zip(*fits, strict=True), strict=True))
        for name in changed.keys() & fitted.keys():
            vars(other)[name] = np.resize(changed[name], np.shape(fitted[name]))[()]  # each class may repeat alpha_
        for name in _OF_THE_CHOICE:
            vars(other).pop(name, None)
        if isinstance(curve := fitted["cv_curve_"], CVCurve):  # for its summary
            vars(other).update(
                _curve_point_=_point(curve, alpha), _committed_=(*fitted["_committed_"], "_curve_point_")
            )
        return other

    def _or_at(self, alpha: str | float | None) -> Self:
        return self if alpha is None else self.at(alpha)

    def _commit_fit(self, problem: Problem, fitted: Fitted) -> Self:
        _link(fitted)
        return super()._commit_fit(problem, fitted)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        if "cv_curve_" in state:
            _link(state)


@parameter_group
class ChosenClassifier(Chosen, LinearClassifier):
    def decision_function(self, X: Data, offset: Data = None, *, alpha: str | float | None = None) -> Floats:
        """(n, classes), or (n,) for two. `alpha` is as for `at`."""
        return LinearClassifier.decision_function(self._or_at(alpha), X, offset)

    def predict(self, X: Data, offset: Data = None, *, alpha: str | float | None = None) -> Array:
        """The likeliest class. `alpha` is as for `at`."""
        return LinearClassifier.predict(self._or_at(alpha), X, offset)


# Attributes that would not hold at another alpha.
_OF_THE_CHOICE = (
    *("best_params_", "best_score_", "dual_gap_", "C_", "active_", "n_components_", "n_nonzero_coefs_", "_baseline_"),
)


def _searched(fitted: Fitted) -> list[tuple[SolutionPath, CVCurve, int | None]]:
    """For each curve: its path, and which target of that it is for, or None for all."""
    paths, curves = fitted["path_"], fitted["cv_curve_"]
    if not isinstance(curves, list):
        return [(paths, curves, None)]
    if isinstance(paths, list):
        return [(path, curve, None) for path, curve in zip(paths, curves, strict=True)]
    return [(paths, curve, target) for target, curve in enumerate(curves)]


def _link(fitted: Fitted) -> None:
    """So that the plot of each can show what the other knows."""
    for path, curve, target in _searched(fitted):
        curve._path = path
        if target is None:
            points = np.arange(float(len(path)))
            if curve.parameter == "alpha":  # which may lie between the path's knots
                points = np.interp(-curve.values, -path.alphas, points)
            path._choices = [(name, float(points[point])) for name, point in curve._choices()]


def _point(curve: CVCurve, choice: str | float) -> int:
    return curve.index(choice) if isinstance(choice, str) else _point_printed_as(curve, float(choice))


def _fit_at(path: SolutionPath, curve: CVCurve, point: int, target: int | None) -> tuple[float, Any, Floats]:
    alpha = (curve.values if curve.parameter == "alpha" else path.alphas)[point]
    intercept, coef = path.at(alpha) if curve.parameter == "alpha" else path._point(point)
    return (alpha, intercept, coef) if target is None else (alpha, intercept[target], coef[target])


def _point_printed_as(curve: CVCurve, value: float) -> int:
    point = int(np.argmin(np.abs(curve.values - value)))
    nearest = curve.values[point]
    roundings = (float(f"{nearest:.{digits}g}") for digits in range(_FEWEST_DIGITS, 18))
    if not (value in roundings or abs(nearest - value) <= 1e-9 * value):
        raise ValueError(
            f"{curve.parameter}={value:g} was not tried by this search; the nearest is {nearest:.6g}. For a fit in "
            "between, use path_.at(alpha, interpolate=True)."
        )
    return point
