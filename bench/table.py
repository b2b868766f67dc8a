"""The table of each group of cases, written between markers in RESULTS.md."""

from collections.abc import Iterable
from pathlib import Path

from bench import peers
from bench.cases import CASES, GROUPS
from bench.console import duration, milliseconds, speedup
from bench.machine import Machine
from bench.records import Record, Timing


def write(records: list[Record], machine: Machine, file: Path, section: str) -> None:
    replace_section(file, section, render(records, machine))


def replace_section(file: Path, section: str, text: str) -> None:
    start, end = f"<!-- {section}:start -->", f"<!-- {section}:end -->"
    before, rest = file.read_text().split(start)
    file.write_text(f"{before}{start}\n\n{text}\n\n{end}{rest.partition(end)[2]}")


def render(records: list[Record], machine: Machine) -> str:
    blocks = [_setting(records, machine)]
    for group, title in GROUPS.items():
        if members := [record for record in records if CASES[record.name].group == group]:
            blocks += [f"### {title}", markdown(_row(record, machine, group) for record in members)]
    return "\n\n".join(blocks)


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


def markdown(rows: Iterable[dict[str, str]]) -> str:
    rows = list(rows)
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    rule = ["---" if heading in ("task", "case", "fastest peer") else "---:" for heading in headings]
    lines = [headings, rule, *([row.get(heading, "") for heading in headings] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
