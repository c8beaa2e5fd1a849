#!/usr/bin/env python3
"""Writes the workloads into a directory, or audits their tolerances."""

import argparse
import sys
from pathlib import Path

from audit import audit
from suite import BUILDERS, CLIFFS
from workload import write


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("directory", type=Path, nargs="?")
    action.add_argument("--audit", action="store_true", help="check tolerances; write nothing")
    parser.add_argument("--only", metavar="NAME,...")
    parser.add_argument("--cliffs", action="store_true", help="the second suite instead")
    args = parser.parse_args()

    known = {builder.__name__: builder for builder in (CLIFFS if args.cliffs else BUILDERS)}
    names = args.only.split(",") if args.only else list(known)
    if unknown := [name for name in names if name not in known]:
        parser.error(f"unknown workload {unknown[0]}; choose from {', '.join(known)}")
    if args.audit:
        failed = [name for name in names if not audit(known[name])]
        return 1 if failed else 0
    for name in names:
        write(known[name], args.directory)
        print(f"wrote {name}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
