"""The command line."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from bench import cases, console, peers
from bench.data import MissingDataError
from bench.machine import Machine
from bench.records import Record
from bench.runner import Runner
from bench.turns import Turn

DOCS, RESULTS = Path(__file__).parents[1] / "docs", Path(__file__).with_name("RESULTS.md")
# The section of RESULTS.md for each kind of group. The rest are "bench", which also has the chart.
SECTIONS = {kind: kind for kind in ("logistic", "loss", "group", "knn")} | {"ridge": "other", "concave": "other"}
MODES = {
    "quick": "time only the fastest peers again, at their cached settings",
    "ours-only": "time only shrinkfast, compare with the cached times, and write nothing",
    "peers-only": "tune and time the peers that are missing from the cache",
    "cached": "time nothing; show the cached times",
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m bench", description="Time shrinkfast beside its peers.")
    parser.add_argument("names", nargs="*", help="only the cases whose name contains one of these")
    parser.add_argument("-g", "--group", action="append", choices=cases.GROUPS, help="only these groups")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every peer's time and settings")
    parser.add_argument(
        "--retune", action="append", default=[], choices=peers.MODULES, metavar="PEER", help="search again"
    )
    parser.add_argument("--lock", metavar="COMMAND", help="held around each measurement, as in 'flock FILE'")
    parser.add_argument("--write", action="store_true", help="write RESULTS.md, and the summary and chart in docs/")
    modes = parser.add_mutually_exclusive_group()
    for mode, text in MODES.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=text)
    parser.set_defaults(mode="full")
    return parser.parse_args()


def main() -> None:
    args = parse()
    selected = cases.select(args.group, args.names)
    if not selected:
        raise SystemExit(f"No case matches. The cases are: {', '.join(cases.CASES)}")
    runner = Runner(args.mode, Turn(args.lock), args.retune)
    records = []
    # Generating data with BLAS threads would leave them spinning into the next measurement.
    with threadpool_limits(1):
        for case in selected:
            try:
                record = Record.load(case.name) if args.mode == "cached" else runner.run(case)
            except MissingDataError as error:
                print(f"{case.name:38}  skipped: {error}")
                continue
            if record:
                console.print_case(record, args.verbose)
                records.append(record)
    runner.stop()
    console.print_summary(records)
    timed_both = args.mode in ("full", "quick")
    if timed_both:
        with runner.turn:
            Machine.measure().save()
    if args.write or (timed_both and not args.names and not args.group):
        report()


def report() -> None:
    """Write the table and the chart from every cached case that has both our time and a peer's."""
    from bench import chart, summary, table  # only the chart needs Matplotlib

    cached = filter(None, map(Record.load, cases.CASES))
    records = [record for record in cached if record.timings.get(peers.OURS) and record.fastest()]
    if not any(record.ratio() for record in records):
        raise SystemExit("There is nothing to report: run without --ours-only or --peers-only first.")
    sections: dict[str, list[Record]] = {}
    for record in records:
        kind = cases.CASES[record.name].group.partition("-")[0]
        sections.setdefault(SECTIONS.get(kind, "bench"), []).append(record)
    for section, members in sections.items():
        table.write(members, Machine.load(), RESULTS, section)
    summary.write(RESULTS, DOCS / "speed.md")
    if "bench" in sections:
        chart.write(sections["bench"], DOCS / "img/speed.png")
    print(f"Wrote {RESULTS} and its summary")
