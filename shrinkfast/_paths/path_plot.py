"""Coefficient profiles."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.plotting import axes_or_new, plain_label, styled
from .._base.types import Floats
from .path_axis import axis_of
from .path_tables import coefficient_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED = 10  # profiles that get a colour and a name; the rest are grey
_NAME_HEIGHT = 0.065  # as a share of the axes
_NAME_LENGTH = 30


def plot_path(path: Any, x: str | None, ax: "Axes | None", of_class: Any, style: dict[str, Any]) -> "Axes":
    """Of a `SolutionPath`."""
    axis, (values, names), ax = axis_of(path, x), _profiles(path, of_class), axes_or_new(ax)
    named = np.argsort(-np.abs(values[-1]), kind="stable")[:_NAMED].tolist()
    lines = []
    for i, name in enumerate(names):
        usual = {"color": f"C{named.index(i)}", "zorder": 3} if i in named else {"color": "0.75", "linewidth": 0.6}
        lines += ax.plot(axis.values, values[:, i], **styled(style, label=plain_label(name), **usual))
    axis.draw(ax, path._choices or [])
    ax.set_ylabel("coefficient" if path._scales is None else "standardized coefficient")
    low, high = ax.get_ylim()
    heights = _spread((values[-1, named] - low) / (high - low))
    for i, height in zip(named, heights, strict=True):
        text = names[i] if len(names[i]) <= _NAME_LENGTH else names[i][: _NAME_LENGTH - 3] + "..."
        # A name is text: "$" in it must not start a formula.
        ax.text(
            1.01,
            height,
            text,
            transform=ax.transAxes,
            color=lines[i].get_color(),
            va="center",
            parse_math=False,
            usetex=False,
        )
    return ax


def _profiles(path: Any, of_class: Any) -> tuple[Floats, list[str]]:
    """(points, profiles), and their names."""
    values = path._values if path._scales is None else path._values * path._scales
    names = coefficient_names(path, path._columns)
    if values.ndim == 2 and of_class is None:
        return values, names
    if values.ndim == 2 or path.classes is None:
        if of_class is not None:
            raise ValueError("of_class chooses among the classes of a multinomial path, and this is not one.")
        if path.r2.ndim == 1:  # a multi-task path shows each column's length over the targets
            return np.linalg.norm(values, axis=1), names
        raise ValueError("This path has many targets. Compute the path of one target to plot it.")
    labels = path.classes.tolist()
    if of_class is not None and of_class not in labels:
        raise ValueError(f"of_class must be one of {labels}, got {of_class!r}.")
    shown = [k for k, label in enumerate(labels) if of_class is None or label == of_class]
    names = names if of_class is not None else [f"{labels[k]}: {name}" for k in shown for name in names]
    values = values[:, shown].reshape(len(values), len(names))
    used = np.flatnonzero(values.any(axis=0))
    return values[:, used], [names[i] for i in used]


def _spread(heights: Floats) -> Floats:
    """Heights within [0, 1], in the same order, moved apart so that names do not overlap."""
    order = np.argsort(heights)
    steps = _NAME_HEIGHT * np.arange(len(heights))
    base = heights[order] - steps
    even = (np.maximum.accumulate(base) + np.minimum.accumulate(base[::-1])[::-1]) / 2
    spread = np.empty_like(heights)
    spread[order] = np.clip(even, 0, 1 - steps.max(initial=0)) + steps
    return spread
