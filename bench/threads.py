#!/usr/bin/env python3
"""Shows how much faster several threads are than one. The two counts take turns.

Exit status: 0 if all is well; 1 if downhaul failed or was wrong; 2 for bad usage.
"""

import argparse
import sys
from pathlib import Path

import report
from measure import PRODUCT, Contender, Result, measure
from process import Launcher


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="downhaul")
    parser.add_argument("workloads", type=Path, nargs="+", help="folders that generate.py wrote")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.threads < 2 or args.rounds < 1:
        parser.error("nothing to measure")
    body, command = [], [args.binary.absolute()]
    counts = {"one thread": 1, PRODUCT: args.threads}
    for directory in args.workloads:
        entrants = [
            Contender(Result(name), command, directory, False, Launcher(threads, 120, None))
            for name, threads in counts.items()
        ]
        results = measure(entrants, args.rounds)
        for failed in (result for result in results if result.status != "ok"):
            print(f"{directory.name}: {failed.status}: {failed.detail}", file=sys.stderr)
            return 1
        alone, shared = (result.value("median_ms") for result in results)
        body.append([f"`{directory.name}`", *map(report.number, (alone, shared, alone / shared))])
    header = ["Workload", "1 thread", f"{args.threads} threads", "Ratio"]
    print(*report.table(header, body), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
