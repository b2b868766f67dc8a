"""Constructor parameters, each declared once with its default, allowed values and documentation."""

import dataclasses
import inspect
import math
import numbers
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

import numpy as np

_Class = TypeVar("_Class", bound=type)
_IGNORED = "Accepted for scikit-learn code; it never changes the answer."
_LEADING = {"C", "Cs", "l1_ratio", "l1_ratios", "alphas", "cv", "rule", "weights", "metric", "quantile", "standardize"}
_STEERING = {"tol", "max_iter", "warm_start", "n_alphas", "algorithm", "leaf_size", "n_jobs", "verbose"}
_EXAMPLE_DATA = """Examples
--------
>>> import numpy as np, shrinkfast as sf
>>> rng = np.random.default_rng(0)
>>> X = rng.normal(size=(100, 4))
>>> y = 3 * X[:, 0] - 2 * X[:, 1] + rng.normal(size=100)
"""


class Allowed:
    """A set of values, with the words that describe it. `a | b` is the union."""

    def __init__(self, words: str, contains: Callable[[Any], bool]) -> None:
        self.words, self.contains = words, contains

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.words} or {other.words}", lambda v: self.contains(v) or other.contains(v))

    def check(self, name: str, value: Any) -> None:
        if not self.contains(value):
            raise ValueError(f"{name} must be {self.words}, got {value!r}.")


def number(low: float, high: float = math.inf, *, above: bool = False) -> Allowed:
    """Finite numbers from `low` (excluded if `above`) to `high`."""
    bounds = f"{'>' if above else '>='} {low:g}" + (f" and <= {high:g}" if high < math.inf else "")

    def contains(value: Any) -> bool:
        real = type(value) is float or (isinstance(value, numbers.Real) and not isinstance(value, bool))
        return bool(real and low <= value <= high and value < math.inf and not (above and value == low))

    return Allowed(f"a finite number {bounds}", contains)


def integer(low: int) -> Allowed:
    return Allowed(
        f"an integer >= {low}",
        lambda v: isinstance(v, (int, np.integer)) and not isinstance(v, bool) and bool(v >= low),
    )


def one_of(*options: str) -> Allowed:
    return Allowed(f"one of {', '.join(map(repr, options))}", lambda v: isinstance(v, str) and v in options)


def each(allowed: Allowed) -> Allowed:
    """A flat, non-empty sequence of allowed values."""

    def contains(values: Any) -> bool:
        if isinstance(values, (str, dict)) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
            return False
        values = values.tolist() if isinstance(values, np.ndarray) else values
        return len(values) > 0 and all(map(allowed.contains, values))

    return Allowed(f"a sequence in which each is {allowed.words}", contains)


NONE = Allowed("None", lambda v: v is None)
FLAG = Allowed("True or False", lambda v: isinstance(v, (bool, np.bool_)))
CALLABLE = Allowed("a callable", callable)
ANYTHING = Allowed("anything", lambda v: True)


def parameter(doc: str, allowed: Allowed = ANYTHING, *, default: Any, kw_only: bool = True) -> Any:
    return dataclasses.field(default=default, kw_only=kw_only, metadata={"doc": doc, "allowed": allowed})


def ignored(*, default: Any, kw_only: bool = True) -> Any:
    """A parameter that only steers scikit-learn's solver."""
    return parameter(_IGNORED, default=default, kw_only=kw_only)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter, ignored))
def parameter_group(cls: _Class) -> _Class:
    """Marks a base class whose parameters several estimators inherit."""
    dataclasses.dataclass(init=False, repr=False, eq=False, match_args=False)(cls)
    return cls


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter, ignored))
def estimator(cls: _Class) -> _Class:
    """Writes an estimator's `__init__` from its fields, and completes its docstring with them and with the data of the
    example that ends it."""
    model: Any = dataclasses.dataclass(repr=False, eq=False, match_args=False)(cls)
    fields = _by_importance(model)
    model._allowed = {field.name: (field.default, field.metadata["allowed"]) for field in fields}
    signature = inspect.signature(model.__init__)
    in_order = [signature.parameters[name] for name in ("self", *model._allowed)]
    model.__init__.__signature__ = signature.replace(parameters=in_order)
    entries = "".join(f"{f.name} : default={f.default!r}\n    {f.metadata['doc']}\n" for f in fields)
    summary, prompt, example = inspect.cleandoc(cls.__doc__ or "").partition(">>> ")
    cls.__doc__ = f"{summary.rstrip()}\n\nParameters\n----------\n{entries}\n{_EXAMPLE_DATA}{prompt}{example}"
    return cls


def _by_importance(model: Any) -> list[dataclasses.Field[Any]]:
    """Positional parameters in their order. Then those most often set, the rest that shape the fit, those that only
    steer the work, and the ignored ones; within each kind, the class's own before its bases'."""
    depths = {name: -depth for depth, base in enumerate(model.__mro__[::-1]) for name in inspect.get_annotations(base)}

    def rank(field: dataclasses.Field[Any]) -> tuple[int, ...]:
        if not field.kw_only:
            return ()
        return (
            field.metadata["doc"] == _IGNORED,
            field.name in _STEERING,
            field.name not in _LEADING,
            depths[field.name],
        )

    return sorted(dataclasses.fields(model), key=rank)
