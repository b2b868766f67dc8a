"""Our exceptions and warnings. Where scikit-learn is loaded, they are also its own."""

import functools
import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

_Error = TypeVar("_Error", bound=Exception)
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class NotFittedError(ValueError, AttributeError):
    """The model was used before `fit`."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached `tol`."""


class DataConversionWarning(UserWarning):
    """The input was read in another shape than it came in."""


class UndefinedMetricWarning(UserWarning):
    """A score has no value on these rows."""


def compatible(ours: type[_Error]) -> type[_Error]:
    """`ours`, or a subclass that code written for scikit-learn's class of that name also catches."""
    joined: Callable[[type, type], type[_Error]] = _joined
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else joined(ours, theirs)


@functools.cache
def _joined(ours: type[Any], theirs: type[Any]) -> type[Any]:
    return type(ours.__name__, (ours, theirs), {"__reduce__": lambda self: (_rebuild, (ours, self.args))})


def _rebuild(ours: type[_Error], args: tuple[Any, ...]) -> _Error:
    return compatible(ours)(*args)


def warn(message: str, category: type[Warning]) -> None:
    """Warns at the line that called into the package."""
    level, frame = 2, sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE + os.sep):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, compatible(category), stacklevel=level)
