#!/usr/bin/env python3
"""Shows what the cube-vector pipelines gain, and compares long attention with XLA:CPU.

Every result is checked before it is timed. Exit status: 0 if all is well; 1 if an engine failed or
was wrong; 2 for bad usage.
"""

import argparse
import math
import re
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import report
import workload
from measure import PRODUCT, Contender, Result, contenders, measure
from process import Failure, Launcher

OFF = "pipelines off"
HEADS, TOKENS, HEAD_SIZE = 8, 4096, 64


def long_attention(rng: workload.Rng) -> workload.Workload:
    def attend(q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
        scores = jnp.einsum("hqd,hkd->hqk", q, k) / math.sqrt(HEAD_SIZE)
        return jnp.einsum("hqk,hkd->hqd", jax.nn.softmax(scores), v)

    shape = HEADS, TOKENS, HEAD_SIZE
    return workload.Workload(attend, tuple(rng.standard_normal((3, *shape), np.float32)))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="downhaul")
    parser.add_argument("workloads", type=Path, nargs="*", help="folders that generate.py wrote")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for each process")
    parser.add_argument("--lock", type=Path, help="hold this file's flock around each process")
    args = parser.parse_args()
    for directory in args.workloads:
        if not (directory / "meta.json").exists():
            parser.error(f"{directory} is not a workload; run generate.py first")
    if args.threads < 1 or args.rounds < 1:
        parser.error("nothing to measure")
    return args


def command(binary: Path, setting: str) -> list[object]:
    return ["env", f"DOWNHAUL_PIPELINES={setting}", binary]


def compare(
    directory: Path, binary: Path, peers: list[str], launch: Launcher, rounds: int
) -> report.Row:
    print(f"measuring {directory.name}", file=sys.stderr, flush=True)
    entrants = [
        Contender(Result(name), command(binary, setting), directory, False, launch)
        for name, setting in ((PRODUCT, "on"), (OFF, "off"))
    ]
    entrants += contenders(directory, None, False, peers, launch)
    return report.Row(directory.name, measure(entrants, rounds))


def memory(directory: Path, binary: Path, setting: str, launch: Launcher) -> str:
    """All that a run holds besides its inputs and results, as `explain` reports it."""
    contender = Contender(Result(PRODUCT), command(binary, setting), directory, False, launch)
    (totals,) = re.findall(r"^steps: .*", contender.start("explain").stdout, re.MULTILINE)
    return ", ".join(re.findall(r"(?:arena|scratch tiles): [^,]+", totals))


def cells(row: report.Row) -> list[str]:
    on, off, xla = (row.value(engine, "median_ms") for engine in (PRODUCT, OFF, "xla"))
    off_ratio, xla_ratio = (other / on if other and on else None for other in (off, xla))
    return [row.workload, *map(report.number, (on, off, off_ratio, xla, xla_ratio))]


def main() -> int:
    args = parse_arguments()
    launch, binary = Launcher(args.threads, args.timeout, args.lock), args.binary.absolute()
    rows = [compare(it, binary, [], launch, args.rounds) for it in args.workloads]
    failed = []
    with tempfile.TemporaryDirectory() as root:
        workload.write(long_attention, Path(root))
        attention = Path(root) / long_attention.__name__
        rows.append(compare(attention, binary, ["xla"], launch, args.rounds))
        print(f"{args.threads} threads, median of {args.rounds} rounds\n")
        header = ["workload", "on ms", "off ms", "off / on", "XLA ms", "XLA / on"]
        print(*report.table(header, [cells(row) for row in rows]), "", sep="\n")
        for setting in "on", "off":
            try:
                held = memory(attention, binary, setting, launch)
                print(f"{attention.name} with pipelines {setting}: {held}")
            except Failure as failure:
                failed.append(f"explain with pipelines {setting}: {failure.status}: {failure}")
    failed += [
        f"{row.workload} on {result.engine}: {result.status}: {result.detail}"
        for row in rows
        for result in row.results
        if result.status != "ok"
    ]
    for line in failed:
        print(line, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
