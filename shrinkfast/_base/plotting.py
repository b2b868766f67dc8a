"""Matplotlib, imported only when something is drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need Matplotlib: install the extra 'shrinkfast[plot]'.") from error
    return plt.subplots(layout="constrained")[1]


def use_alpha_axis(ax: "Axes", alphas: Floats) -> None:
    """A logarithmic x axis that has room for alpha = 0, and on which the model grows to the right."""
    from matplotlib import ticker

    positive = alphas[alphas > 0]
    if len(positive) == len(alphas):
        ax.set_xscale("log")
        if positive.max() < 100 * positive.min():  # too few powers of ten to label
            ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    elif len(positive):
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.5)
    ax.margins(x=0)
    ax.xaxis.set_inverted(True)


def styled(style: dict[str, Any], **usual: Any) -> dict[str, Any]:
    """The user's options for a line, under any of their aliases, over ours."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return usual | normalize_kwargs(style, Line2D)


def plain_label(name: str) -> str:
    """Matplotlib reads "$" as the start of a formula, and a legend skips a label that starts with "_"."""
    return "\N{ZERO WIDTH SPACE}" * name.startswith("_") + name.replace("$", r"\$")
