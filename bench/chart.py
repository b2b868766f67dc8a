"""The results as a picture: a dot for each case and a bar for each group's geometric mean."""

from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from bench.cases import GROUPS
from bench.console import ratios
from bench.records import Record

BAR, DOT, RULE = "#a9cce8", "#17466e", "#555555"
TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]


def write(records: list[Record], file: Path) -> None:
    groups = {title: found for group, title in GROUPS.items() if (found := ratios(records, group))}
    figure = Figure(figsize=(9, 1.2 + 0.38 * len(groups)), dpi=130, layout="constrained")
    axes = figure.subplots()
    for row, found in enumerate(groups.values()):
        mean = geometric_mean(found)
        bar = axes.barh(row, mean - 1, left=1, height=0.62, color=BAR)
        (dots,) = axes.plot(found, [row] * len(found), "o", color=DOT, markersize=4, alpha=0.75)
        axes.text(1.01, row, f"{mean:.1f}x", transform=axes.get_yaxis_transform(), va="center", weight="bold")

    every = [ratio for found in groups.values() for ratio in found]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(min(1, *every) / 1.15, max(2, *every) * 1.15)
    axes.set_xlabel("The fastest peer's time over shrinkfast's, at equal accuracy")
    axes.set_yticks(range(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.axvline(1, color=RULE, linewidth=1)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[:].set_visible(False)
    figure.legend([bar, dots], ["geometric mean", "one case"], loc="outside upper right", ncols=2, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)
