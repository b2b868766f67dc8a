"""A path as a table: to read, or as a frame."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.display import Report, figures, frame_of, report

if TYPE_CHECKING:
    from .solution_path import SolutionPath

_SHOWN = 12  # points


def coefficient_names(path: "SolutionPath", columns: Any) -> list[str]:
    return [f"x{j}" if path._labels is None else str(path._labels[j]) for j in columns]


def describe_path(path: "SolutionPath") -> Report:
    shown = np.unique(np.linspace(0, len(path) - 1, _SHOWN).round().astype(int))
    name, values = path._parameter()
    table = [
        figures("point", shown),
        figures(name, values[shown]),
        figures("nonzeros", path.nonzeros[shown]),
        figures("deviance ratio", path.deviance_ratio.reshape(len(path), -1).mean(axis=1)[shown], 4),
    ]
    note = f"{len(shown)} of {len(path)} points; to_frame() has all" if len(shown) < len(path) else ""
    return report(repr(path)[1:-1], {}, table, note)


def path_frame(path: "SolutionPath", backend: Any) -> Any:
    each = path.intercepts[0].size
    name, values = path._parameter()
    facts: dict[str, Any] = {name: values.repeat(each)}
    if path.intercepts.ndim > 1:
        facts["target"] = (list(range(each)) if path.classes is None else path.classes.tolist()) * len(path)
    coefs = path.coefs.reshape(-1, path.n_features)
    facts["nonzeros"] = np.count_nonzero(coefs, axis=1)
    facts["deviance_ratio"] = np.broadcast_to(path.deviance_ratio.reshape(len(path), -1), (len(path), each)).flatten()
    facts["intercept"] = path.intercepts.flatten()
    columns = dict(zip(coefficient_names(path, range(path.n_features)), coefs.T, strict=True))
    if len(columns) < path.n_features:
        raise ValueError("The columns of X do not have distinct names. Use path.coefs.")
    return frame_of({_unused(name, columns): values for name, values in facts.items()} | columns, backend)


def _unused(name: str, taken: dict[str, Any]) -> str:
    """A column of X keeps its name."""
    return _unused(f"({name})", taken) if name in taken else name
