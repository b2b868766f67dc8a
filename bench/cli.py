"""The command line."""

import argparse

from threadpoolctl import threadpool_limits

from bench import cases, console
from bench.data import MissingDataError
from bench.records import Record
from bench.runner import Runner
from bench.turns import Turn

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
    parser.add_argument("--retune", action="store_true", help="forget the peers' cached settings")
    parser.add_argument("--lock", metavar="COMMAND", help="held around each measurement, as in 'flock FILE'")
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
