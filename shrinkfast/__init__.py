"""Shrinkage regression and nearest neighbours on a Cython core.

Each public name is imported on first use, so that a program pays only for the models it needs. The types are in
`__init__.pyi`.
"""

import importlib
import os

__version__ = "0.1.0"

_MODULES = {
    "_base.errors": ("ConvergenceWarning", "NotFittedError"),
    "_base.files": ("load", "save"),
    "_linear.formulas": ("from_glmnet", "from_textbook", "hard_threshold", "soft_threshold"),
    "_linear.functions": ("enet_path", "lars_path", "lasso_path"),
    "_linear.lars": ("Lars", "LassoLars", "LassoLarsIC"),
    "_linear.lasso": ("ElasticNet", "Lasso"),
    "_linear.least_squares": ("LinearRegression", "PCR"),
    "_linear.moments": ("Moments",),
    "_linear.nonconvex": ("Bridge", "MCPRegression", "SCADRegression"),
    "_linear.ridge": ("Ridge",),
    "_linear.ridge_spectrum": ("RidgeSpectrum",),
    "_linear.solution_path": ("SolutionPath",),
    "_linear.two_stage": ("AdaptiveLasso", "NonNegativeGarrote", "RelaxedLasso"),
    "_neighbors.regressor": ("KNeighborsRegressor",),
    "_neighbors.tree": ("KDTree",),
    "_neighbors.tuning": ("KNeighborsRegressorCV",),
    "_selection.curve": ("CVCurve",),
    "_selection.lars_cv": ("LassoLarsCV",),
    "_selection.path_cv": ("ElasticNetCV", "LassoCV", "PathCV"),
    "_selection.ridge_cv": ("RidgeCV",),
}
_MODULE_OF = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted([*_MODULE_OF, "get_include"])


def get_include() -> str:
    """The folder to put on Cython's `include_path`, for `from shrinkfast.capi cimport ...`."""
    return os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'shrinkfast' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
