"""The tables of docs/speed.md. They are made from RESULTS.md, whose sections may come from different machines."""

import re
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from bench.table import markdown, replace_section

LISTED_UNDER = 1.5


class Result(NamedTuple):
    ratio: float
    case: str
    peer: str
    machine: str


def read(file: Path) -> dict[str, list[Result]]:
    tasks: dict[str, list[Result]] = {}
    for line in file.read_text().splitlines():
        if line.startswith("- Machine: "):
            machine = line.removeprefix("- Machine: ").partition(" cores, ")[0] + " cores"
        elif line.startswith("### "):
            results = tasks[line.removeprefix("### ")] = []
        elif row := re.match(r"\| (`.*?`) \| (.*?) \|.*?([\d.]+)x \|", line):
            results.append(Result(float(row[3]), row[1], row[2], machine))
    return tasks


def write(results_file: Path, page: Path) -> None:
    tasks = read(results_file)
    machines = list(dict.fromkeys(results[0].machine for results in tasks.values()))
    by_task = markdown(
        {
            "task": task,
            "cases": str(len(results)),
            "geometric mean": f"{geometric_mean(result.ratio for result in results):.1f}x",
            "worst": f"{min(results).ratio:.1f}x",
            "machine": str(1 + machines.index(results[0].machine)),
        }
        for task, results in tasks.items()
    )
    legend = "; ".join(f"{number} is {machine}" for number, machine in enumerate(machines, 1))
    everything = sorted(result for results in tasks.values() for result in results)
    worst = [result for result in everything if result.ratio < LISTED_UNDER]
    blocks = [
        by_task,
        f"Machine {legend}.",
        "## Where we do worst",
        f"Of the {len(everything)} cases, these {len(worst)} are under {LISTED_UNDER}x. "
        "A name gives the task, the rows and the columns.",
        markdown({"case": each.case, "fastest peer": each.peer, "ratio": f"{each.ratio:.1f}x"} for each in worst),
    ]
    replace_section(page, "summary", "\n\n".join(blocks))
