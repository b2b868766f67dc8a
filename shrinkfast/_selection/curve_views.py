"""A cross-validation curve as a plot, a table and a frame."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.display import Report, figures, frame_of, report
from .._base.plotting import axes_or_new, styled
from .._paths.path_axis import Axis, axis_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .curve import CVCurve


def _axis(curve: "CVCurve", x: str | None) -> Axis:
    path: Any = curve._path
    if path is None:
        if x not in (None, curve.parameter):
            raise ValueError(f"x={x!r} needs the path of a linear search, and this curve has only {curve.parameter}.")
        return Axis(curve.parameter, curve.values)
    # LARS keeps its knots, and is scored elsewhere.
    is_scored = path._sizes() is not None or np.array_equal(path.alphas, curve.values)
    return axis_of(path if is_scored else path._resampled(curve.values), x)


def plot_curve(curve: "CVCurve", ax: "Axes | None", x: str | None, style: dict[str, Any]) -> "Axes":
    axis, ax = _axis(curve, x), axes_or_new(ax)
    (line,) = ax.plot(axis.values, curve.mean, **styled(style, marker="." if len(curve.values) <= 50 else ""))
    band = curve.mean - curve.se, curve.mean + curve.se
    ax.fill_between(axis.values, *band, color=line.get_color(), alpha=0.25, linewidth=0)
    axis.draw(ax, curve._choices())
    ax.set_ylabel(f"held-out {curve.error_name}")
    return ax


def _columns(curve: "CVCurve") -> dict[str, Any]:
    columns, nonzeros = {curve.parameter: curve.values, "mean": curve.mean, "se": curve.se}, _axis(curve, None).nonzeros
    return columns if nonzeros is None else columns | {"nonzeros": nonzeros}


def describe_curve(curve: "CVCurve") -> Report:
    names, points = zip(*curve._choices(), strict=True)
    table = [["", *names], *(figures(name, values[list(points)]) for name, values in _columns(curve).items())]
    return report(f"CVCurve: held-out {curve.error_name} at {len(curve.values)} values of {curve.parameter}", {}, table)


def curve_frame(curve: "CVCurve", backend: Any) -> Any:
    return frame_of({name: values.copy() for name, values in _columns(curve).items()}, backend)
