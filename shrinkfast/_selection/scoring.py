"""`scoring=`, with scikit-learn's meaning: higher is better, so the curve holds its negative."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._base.estimator import fitted_columns, r2_score
from .._base.parameters import CALLABLE, NONE, Allowed
from .._base.types import Floats, Matrix
from .._linear.model import LinearPredictor

SCORING = NONE | CALLABLE | Allowed("the name of a scorer", lambda v: isinstance(v, str))
SCORING_DOC = (
    "None is the mean squared error. Otherwise 'neg_mean_absolute_error', 'r2', any other of scikit-learn's "
    "scorer names, or a function (model, X, y) whose higher values are better."
)
# (predictor, X, y, weights) -> error
Error = Callable[[LinearPredictor, Matrix, Floats, Floats | None], float]


def read_scoring(scoring: Any) -> Error | None:
    """None for the mean squared error, which has faster routes."""
    if scoring is None or scoring == "neg_mean_squared_error":
        return None
    if scoring == "neg_mean_absolute_error":
        return lambda model, X, y, w: float(np.average(np.abs(y - model.predict(X)), axis=0, weights=w).mean())
    if scoring == "r2":
        return lambda model, X, y, w: -r2_score(y.reshape(len(y), -1), model.predict(X).reshape(len(y), -1), w)
    if isinstance(scoring, str):
        from sklearn.metrics import get_scorer

        scoring = get_scorer(scoring)
    return lambda model, X, y, w: -float(scoring(model, X, y, **({} if w is None else {"sample_weight": w})))


def error_name(scoring: Any) -> str:
    if read_scoring(scoring) is None:
        return "mean squared error"
    name = scoring if isinstance(scoring, str) else "score"
    return (name.removeprefix("neg_") if name.startswith("neg_") else f"negative {name}").replace("_", " ")


def as_predictor(intercept: Any, coef: Floats) -> LinearPredictor:
    """A fitted model for a scorer to call."""
    return LinearPredictor()._commit({"coef_": coef, "intercept_": intercept} | fitted_columns(coef.shape[-1], None))
