"""Shrinkage regression and nearest neighbours on a Cython core.

Each public name is imported on first use, so that a program pays only for the models it needs.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "_base.errors": ("ConvergenceWarning", "NotFittedError"),
    "_base.storage": ("load", "save"),
    "_neighbors.regressor": ("KNeighborsRegressor",),
    "_neighbors.tree": ("KDTree",),
    "_neighbors.tuning": ("KNeighborsRegressorCV",),
    "_linear.functions": ("enet_path", "lars_path", "lasso_path"),
    "_linear.lars": ("Lars", "LassoLars", "LassoLarsIC"),
    "_linear.lasso": ("ElasticNet", "Lasso"),
    "_linear.solution_path": ("SolutionPath",),
    "_selection.curve": ("CVCurve",),
    "_selection.lars_cv": ("LassoLarsCV",),
    "_selection.path_cv": ("ElasticNetCV", "LassoCV", "PathCV"),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'shrinkfast' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
