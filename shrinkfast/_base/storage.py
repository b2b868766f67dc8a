"""The versioned state behind pickle, `save` and `load`.

An object's state is its attributes by name. In a file, the arrays are the members of an `.npz`, and the
member `header` holds everything else as JSON. The names of stored classes and attributes are therefore part
of the format: to change one, raise FORMAT and convert the older state in `Stored.__setstate__`.
"""

import os
from typing import IO, Any, ClassVar, TypeAlias

import numpy as np

from .types import Array

FORMAT = 1
File: TypeAlias = str | os.PathLike[str] | IO[bytes]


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

    def __getstate__(self) -> dict[str, Any]:
        return {"format": FORMAT, "state": self._state()}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        _check_format(stored["format"])
        try:
            self._restore(stored["state"])
        except (AttributeError, IndexError, KeyError, TypeError) as error:
            raise ValueError(f"The stored {type(self).__name__} is incomplete or inconsistent: {error!r}.") from error


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"The stored model is inconsistent: {what}.")


def require_array(value: object, name: str, shape: tuple[int, ...], kinds: str = "f") -> None:
    """Requires that shape and one of those dtype kinds."""
    array = np.asarray(value)
    require(array.shape == shape and array.dtype.kind in kinds, f"{name} is not an array of shape {shape}")


def _check_format(version: object) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(
            f"The model was stored in format version {version} by a newer shrinkfast; this one reads up to "
            f"version {FORMAT}. Upgrade shrinkfast."
        )
    require(version == FORMAT, f"{version!r} is not a format version")


def _encode(value: Any, arrays: dict[str, Array], name: str) -> Any:
    """JSON for `value`: a scalar as it is, anything else as {kind: content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, Stored) and Stored._classes.get(type(value).__name__) is type(value):
        return {"object": [type(value).__name__, {k: _encode(v, arrays, k) for k, v in value._state().items()}]}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, dict):
        return {"dict": [_encode(item, arrays, name) for item in value.items()]}
    if isinstance(value, (list, tuple)):
        return {"list" if isinstance(value, list) else "tuple": [_encode(v, arrays, name) for v in value]}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": _encode(array.tolist(), arrays, name)}
        arrays[key := f"{len(arrays)}_{name}"] = array
        return {"array": key}
    raise TypeError(
        f"{name} holds a {type(value).__name__}, and a saved file holds only numbers, text and shrinkfast's "
        f"own objects. Use pickle, or replace it first: model.set_params({name}=...)."
    )


def _decode(node: Any, arrays: Any) -> Any:
    if not isinstance(node, dict):
        return node
    ((kind, content),) = node.items()
    if kind == "object":
        name, state = content
        stored = object.__new__(Stored._classes[name])
        stored.__setstate__({"format": FORMAT, "state": {k: _decode(v, arrays) for k, v in state.items()}})
        return stored
    if kind == "array":
        return arrays[content]
    if kind == "objects":
        return np.array(_decode(content, arrays), dtype=object)
    if kind == "range":
        return range(*content)
    return {"dict": dict, "list": list, "tuple": tuple}[kind](_decode(item, arrays) for item in content)


def save(model: Stored, file: File) -> None:
    """Writes a model, path or tree to one `.npz` without pickled objects. A path is replaced atomically."""
    import json

    if not isinstance(model, Stored):
        raise TypeError(f"save takes a shrinkfast model, path or tree, got {type(model).__name__}.")
    arrays: dict[str, Any] = {}
    header = json.dumps({"format": FORMAT, "model": _encode(model, arrays, "model")})
    arrays["header"] = np.frombuffer(header.encode(), dtype=np.uint8)
    if not isinstance(file, (str, os.PathLike)):
        np.savez(file, **arrays)
        return
    target = os.path.realpath(file)
    partial = os.path.join(os.path.dirname(target), f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as stream:
            if os.path.exists(target):
                os.chmod(partial, os.stat(target).st_mode)
            np.savez(stream, **arrays)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, target)
    finally:
        if os.path.exists(partial):
            os.remove(partial)


def load(file: File) -> Any:
    """Reads what `save` wrote. No code in the file is run."""
    import json
    import zipfile

    import shrinkfast

    if isinstance(file, (str, os.PathLike)):
        with open(file, "rb") as stream:
            return load(stream)
    for name in shrinkfast.__all__:  # importing a class registers it
        getattr(shrinkfast, name)
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            _check_format(header["format"])
            model = _decode(header["model"], arrays)
    except (
        zipfile.BadZipFile,
        AttributeError,
        EOFError,
        KeyError,
        OSError,
        RuntimeError,
        TypeError,
    ) as error:
        raise ValueError(f"The file is truncated, damaged or not a shrinkfast model: {error!r}.") from error
    require(isinstance(model, Stored), "the file holds no model")
    return model
