"""One line for each case as it finishes, and the ratios by group at the end."""

from statistics import geometric_mean

from bench import peers
from bench.cases import CASES, GROUPS
from bench.records import Record, Timing


def milliseconds(seconds: float) -> str:
    value = 1000 * seconds
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.001 else "< 0.001"


def duration(timing: Timing) -> str:
    return ("" if timing.scores else "over ") + milliseconds(timing.seconds)


def speedup(record: Record) -> str:
    if not (ratio := record.ratio()):
        return "inaccurate"
    return f"{ratio:.1f}x" if record.ranking() else f"over {ratio:.1f}x"


def ratios(records: list[Record], group: str) -> list[float]:
    return [ratio for record in records if CASES[record.name].group == group and (ratio := record.ratio())]


def print_case(record: Record, verbose: bool) -> None:
    parts = [f"{record.name:38}"]
    if fastest := record.fastest():
        parts.append(f"{fastest[0]:>18} {duration(fastest[1]):>7} ms")
    else:
        parts.append(f"{'no peer time':>29}")
    if ours := record.timings.get(peers.OURS):
        parts.append(f"ours {duration(ours):>7} ms")
        if record.ratio():
            parts.append(f"{speedup(record):>7}")
        if not record.is_accurate(ours):
            parts.append(f"INACCURATE ({record.error(ours):.1e})")
        if record.task == "knn":
            parts.append(f"build {milliseconds(ours.build)} ms")
        if record.task == "concave" and ours.scores and record.ranking():
            parts.append(f"objective {ours.scores[1]:.6f} against {fastest[1].scores[1]:.6f}")
    print("  ".join(parts), flush=True)
    for name, timing in record.timings.items():
        if verbose and timing:
            setting = f"error {record.error(timing):.0e}  tol {timing.tol}  {timing.options}"
            print(f"    {name:18} {duration(timing):>12} ms  {setting}", flush=True)


def print_summary(records: list[Record]) -> None:
    for group in GROUPS:
        if found := ratios(records, group):
            mean, worst = geometric_mean(found), min(found)
            print(f"{group}: geometric mean {mean:.1f}x over {len(found)} cases, worst {worst:.1f}x")
