"""Brings the state of an object stored in an earlier format up to date, one version at a time."""

from typing import Any

import numpy as np

_State = dict[str, Any]


def migrated(cls: type, state: _State, version: int) -> _State:
    kinds = {base.__name__ for base in cls.__mro__}
    for step in _STEPS[version - 1 :]:
        state = step(kinds, dict(state))
    return state


def _from_format_1(kinds: set[str], state: _State) -> _State:
    if "DescentFront" in kinds:
        state.setdefault("n_alphas", None)
    if "LassoLarsIC" in kinds:
        state["gamma"] = 1.0
    if "RidgeCV" in kinds:
        state.setdefault("eps", None)
    if "PathSearch" in kinds or "KNeighborsRegressorCV" in kinds:
        state.setdefault("scoring", None)
    if "KNeighborsRegressorCV" in kinds:
        state |= {"store_predictions": False} | ({"_weights_index_": 0} if "cv_curve_" in state else {})
    if "NeighborIndex" in kinds:
        state["embedding"] = None
    if "SolutionPath" in kinds:
        state |= {"_labels": state.pop("feature_names"), "_n_jobs": None, "_power": 1.0}
    if "Moments" in kinds:
        state |= {"_target_labels": None, "_encoding": None}
    if "RidgeSpectrum" in kinds:
        state["_labels"] = None
    if "n_features_in_" in state:
        if "LinearPredictor" in kinds:
            state["_variances_"] = None
        if "LinearRegression" in kinds and "stderr_" in state:
            state["df_resid_"] = np.nan  # the number of rows was not kept
        if "Ridge" in kinds:
            state["_degrees_"] = None
        fitted = tuple(name for name in state if name[-1] == "_" and name[:2] != "__")
        state |= {name: np.float64(state[name]) for name in fitted if type(state[name]) is float}
        state["_committed_"] = fitted
    return state


_STEPS = (_from_format_1,)
