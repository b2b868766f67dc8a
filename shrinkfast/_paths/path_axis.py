"""The x axis that the plots of a path and of its cross-validation share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._base.parameters import NONE, one_of
from .._base.plotting import use_alpha_axis
from .._base.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .solution_path import SolutionPath

X_AXIS = NONE | one_of("alpha", "norm", "df", "nonzeros")
_COUNTS = 8  # of nonzeros, along the top
_STYLES = ":", "--"


class Axis(NamedTuple):
    label: str
    values: Array  # for each point
    nonzeros: Array | None = None

    def draw(self, ax: "Axes", choices: Sequence[tuple[str, float]]) -> None:
        """After the curves. Each choice has a name, and a point that may lie between two."""
        ax.margins(x=0)
        if self.label == "alpha":
            use_alpha_axis(ax, self.values)
        elif self.values.dtype.kind == "i":
            ax.locator_params("x", integer=True)
        ax.set_xlabel(self.label)
        lines = []
        for (name, point), style in zip(choices, _STYLES, strict=False):
            place = np.interp(point, np.arange(len(self.values)), self.values)
            lines.append(ax.axvline(place, color="0.3", linestyle=style, linewidth=1, label=f"{name}: {place:.3g}"))
        if lines:
            ax.legend(handles=lines, framealpha=0.9, edgecolor="none")
        counts = self.nonzeros
        if counts is not None and np.ptp(counts) > 0 and "nonzero" not in self.label and np.isfinite(self.values).all():
            self._count_along_top(ax, counts)

    def _count_along_top(self, ax: "Axes", nonzeros: Array) -> None:
        places = ax.xaxis.get_transform().transform(self.values.astype(float))
        wanted = np.linspace(places.min(), places.max(), _COUNTS)
        gaps = np.abs(places - wanted[:, None])
        points = np.unique(gaps.argmin(axis=1)[gaps.min(axis=1) <= 0.3 * (wanted[1] - wanted[0])])
        top = ax.secondary_xaxis("top")
        top.set_xticks(self.values[points], nonzeros[points])
        top.set_xticks([], minor=True)
        top.set_xlabel("nonzeros")


def axis_of(path: "SolutionPath", x: Any) -> Axis:
    """None is the path's own parameter."""
    X_AXIS.check("x", x)
    if x == "df":
        return Axis("effective degrees of freedom", path.df, path.nonzeros)
    if x == "norm":
        sizes = np.abs(path._values if path._scales is None else path._values * path._scales)
        return Axis("L1 norm of the coefficients", sizes.reshape(len(path), -1).sum(axis=1), path.nonzeros)
    if x == "nonzeros":
        return Axis(x, path.nonzeros)
    label, values = path._parameter() if x is None else ("alpha", path.alphas)
    return Axis(label, values, path.nonzeros)
