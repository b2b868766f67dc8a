"""The results as Markdown, written between markers in docs/speed.md."""

from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from bench import peers
from bench.cases import CASES, GROUPS
from bench.console import duration, milliseconds, ratios, speedup
from bench.machine import Machine
from bench.records import Record, Timing


def write(records: list[Record], machine: Machine, file: Path, section: str) -> None:
    """Replace what lies between the section's markers; a page without them gets them at its end."""
    start, end = f"<!-- {section}:start -->", f"<!-- {section}:end -->"
    before, _, rest = (file.read_text() if file.exists() else "").partition(start)
    after = rest.partition(end)[2] or "\n"
    file.write_text(f"{before}{start}\n\n{render(records, machine)}\n\n{end}{after}")


def render(records: list[Record], machine: Machine) -> str:
    blocks = [_summary(records), _setting(records, machine)]
    for group, title in GROUPS.items():
        if members := [record for record in records if CASES[record.name].group == group]:
            blocks += [f"### {title}", _table(_row(record, machine, group) for record in members)]
    return "\n\n".join(blocks)


def _summary(records: list[Record]) -> str:
    return _table(
        {
            "task": title,
            "cases": f"{len(found)} of {sum(case.group == group for case in CASES.values())}",
            "geometric mean": f"{geometric_mean(found):.1f}x",
            "worst": f"{min(found):.1f}x",
        }
        for group, title in GROUPS.items()
        if (found := ratios(records, group))
    )


def _setting(records: list[Record], machine: Machine) -> str:
    timings = [(name, timing) for record in records for name, timing in record.timings.items() if timing]
    versions = {f"{name.split()[0]} {timing.version}" for name, timing in timings if name != peers.OURS}
    kernels: dict[str, set[str]] = {}
    for name, timing in timings:
        kernels.setdefault(timing.blas, set()).add(name.split()[0])
    blas = "; ".join(f"{kernel} ({', '.join(sorted(names))})" for kernel, names in kernels.items() if kernel)
    return (
        f"- Machine: {machine.description}.\n"
        f"- Peak rates, for the floors: {machine.flops / 1e9:.0f} GFLOP/s in `dgemm`, "
        f"{machine.bandwidth / 1e9:.0f} GB/s from main memory.\n"
        f"- Peers: {', '.join(sorted(versions, key=str.lower))}.\n"
        f"- BLAS kernels: {blas}.\n"
        "- Times are in milliseconds."
    )


def _row(record: Record, machine: Machine, group: str) -> dict[str, str]:
    ours = record.timings[peers.OURS]
    name, peer = record.fastest()
    row = {
        "case": f"`{record.name}`",
        "fastest peer": name,
        "its time": duration(peer),
        "shrinkfast": duration(ours),
        "ratio": speedup(record),
        "floor": milliseconds(machine.floor(record)),
    }
    if group.startswith("knn"):
        row |= {"its build + query": _stages(peer), "our build + query": _stages(ours)}
    if approximate := group == "knn" and record.timings.get(peers.APPROXIMATE):
        row["faiss, float32"] = duration(approximate)
    if group == "concave" and ours.scores and peer.scores:
        row |= {"its mean objective": f"{peer.scores[1]:.5f}", "ours": f"{ours.scores[1]:.5f}"}
    return row


def _stages(timing: Timing) -> str:
    return f"{milliseconds(timing.build)} + {milliseconds(timing.seconds - timing.build)}"


def _table(rows: Iterable[dict[str, str]]) -> str:
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    rule = ["---" if heading in ("task", "case", "fastest peer") else "---:" for heading in headings]
    lines = [headings, rule, *([row.get(heading, "") for heading in headings] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
