"""The versioned state behind pickle, `save` and `load`.

An object's state is its attributes by name, so the names of stored classes and attributes are part of the format.
To change one, raise FORMAT and convert the older state in `migrations`. Modules may move freely: a pickle names only
`blank` and its class's name in the registry.
"""

import importlib
import sys
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from .registry import MODULE_OF
from .types import Array

FORMAT = 2


def aligned(value: Any) -> Any:
    """With a copy of any array in it that compiled code could not read. Pickle's out-of-band buffers, which Dask uses,
    leave an array at any byte of a message."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy(order="K")
    if type(value) is dict:
        return {key: aligned(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(aligned, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(aligned, value))
    return value


class Stored:
    """Something that pickle, `save` and `load` can carry between releases."""

    _classes: ClassVar[dict[str, type["Stored"]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("shrinkfast."):
            Stored._classes[cls.__name__] = cls

    def _state(self) -> dict[str, Any]:
        """The attributes to store: scalars, strings, arrays, `Stored` objects, and containers of those."""
        return dict(vars(self))

    def _restore(self, state: dict[str, Any]) -> None:
        """Takes on a state. It may come from a damaged file, so overrides check it with `require`."""
        vars(self).update(state)

    def _is_registered(self) -> bool:
        """A user's subclass is not."""
        return type(self).__name__ in MODULE_OF and Stored._classes.get(type(self).__name__) is type(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if not self._is_registered():
            return super().__reduce_ex__(protocol)
        return blank, (type(self).__name__,), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "state": self._state()}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        check_format(stored["format"])
        try:
            state = aligned(stored["state"])
            if stored["format"] < FORMAT:
                from .migrations import migrated

                state = migrated(type(self), state, stored["format"])
            self._restore(state)
        except (AttributeError, IndexError, KeyError, TypeError) as error:
            raise ValueError(f"The stored {type(self).__name__} is incomplete or inconsistent: {error!r}.") from error


def stored_class(name: str) -> type[Stored]:
    if name in MODULE_OF:
        importlib.import_module(f"shrinkfast.{MODULE_OF[name]}")
    if name not in Stored._classes:
        raise AttributeError(f"This version of shrinkfast has no stored class {name!r}. A newer one may have it.")
    return Stored._classes[name]


def blank(name: str) -> Stored:
    """An object that awaits its state. Pickles name this function, so it must stay where it is."""
    return object.__new__(stored_class(name))


def stand_in_for(*modules: str) -> None:
    """Lets pickles of format 1, which name modules, find classes whose module is gone."""
    for name in modules:
        sys.modules[name] = module = ModuleType(name)
        vars(module)["__getattr__"] = stored_class


class Labelled(Stored):
    """Values with a label each: what a saved file keeps of a pandas series."""

    def __init__(self, labels: list[Any], values: Array) -> None:
        self.labels, self.values = labels, values

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Any:
        return iter(self.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype)

    def __repr__(self) -> str:
        return repr(dict(zip(self.labels, self.values.tolist(), strict=True)))

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        require(self.values.shape == (len(self.labels),), "a series does not fit its labels")


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"The stored model is inconsistent: {what}.")


def require_array(value: object, name: str, shape: tuple[int, ...], kinds: str = "f") -> None:
    """Requires that shape and one of those dtype kinds."""
    array = np.asarray(value)
    require(array.shape == shape and array.dtype.kind in kinds, f"{name} is not an array of shape {shape}")


def require_finite(name: str, *arrays: Any) -> None:
    require(all(np.isfinite(array).all() for array in arrays), f"{name} are not all finite")


def check_format(version: object) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(
            f"The model was stored in format version {version} by a newer shrinkfast; this one reads up to "
            f"version {FORMAT}. Upgrade shrinkfast."
        )
    require(type(version) is int and version >= 1, f"{version!r} is not a format version")
