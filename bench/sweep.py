#!/usr/bin/env python3
"""Walks the sizes of common ops, and lists the steps in their time per unit of work."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path

import numpy as np
from chart import Curve, curves_svg
from walks import WALKS, Walk

# Small sizes, then each power of two with its neighbours, and round and odd sizes between them.
SIZES = sorted(
    {*range(1, 10), 12, 13, 16, 17, 24, 25, 32, 33, 48, 49}
    | {2**power + offset for power in range(6, 13) for offset in (-1, 0, 1)}
    | {2**power * 5 // 4 + 3 for power in range(6, 12)}
    | {2**power * 3 // 2 + offset for power in range(6, 12) for offset in (0, 1)}
)
# Up to this size, a partly filled vector or the cost of a call may rightly show.
SMALL = 64
LARGEST_STEP = 1.5
TRIES = 5
PAUSE = 3
NOISE = np.random.default_rng(0).standard_normal(1 << 20, np.float32)


@dataclass(frozen=True)
class Timer:
    downhaul: Path
    threads: int
    seconds: float
    folder: Path

    def __call__(self, walk: Walk, size: int) -> float:
        """The least time of a run, in picoseconds for each unit of work."""
        program = walk.program(size)
        source, inputs = self.folder / "program.mlir", self.folder / "inputs.npz"
        source.write_text(program.text)
        np.savez(inputs, *(np.resize(NOISE[: math.prod(shape)], shape) for shape in program.inputs))
        options = ["--inputs", inputs, "--threads", self.threads, "--seconds", self.seconds]
        command = [self.downhaul, "bench", source, *options, "--format", "json"]
        report = json.loads(subprocess.check_output([str(word) for word in command]))
        return report["min_ms"] * 1e9 / program.work


def steps(times: dict[int, float]) -> list[tuple[int, int]]:
    """The neighbouring sizes whose times differ too much, in either direction."""
    neighbours = pairwise(size for size in times if size > SMALL)
    return [
        (size, following)
        for size, following in neighbours
        if not 1 / LARGEST_STEP <= times[following] / times[size] <= LARGEST_STEP
    ]


def measure(walks: list[Walk], sizes: list[int], timer: Timer) -> list[Curve]:
    """A disturbance only adds time, so a step is real if the least of several times keeps it."""
    times = {walk: dict.fromkeys(sizes, math.inf) for walk in walks}
    tries: Counter[tuple[Walk, int]] = Counter()
    pending = list(product(walks, sizes))
    while pending:
        # Another user of the processor may stay for seconds.
        time.sleep(PAUSE if tries else 0)
        for walk, size in pending:
            times[walk][size] = min(times[walk][size], timer(walk, size))
        tries.update(pending)
        sides = {(walk, size) for walk in walks for step in steps(times[walk]) for size in step}
        pending = [side for side in sides if tries[side] < TRIES]
    return [
        Curve(walk.name, f"ps per {walk.unit}", times[walk], steps(times[walk])) for walk in walks
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downhaul", type=Path)
    parser.add_argument("words", nargs="*", help="only walks whose name holds one of these")
    parser.add_argument("--least", type=int, default=SIZES[0], help="the least size")
    parser.add_argument("--most", type=int, default=SIZES[-1], help="the greatest size")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.05, help="to time each size for")
    parser.add_argument("--svg", type=Path, default=Path("sweep.svg"), help="where the plot goes")
    parser.add_argument("--json", type=Path, help="where the times go")
    args = parser.parse_args()

    walks = [walk for walk in WALKS if any(word in walk.name for word in args.words or [""])]
    sizes = [size for size in SIZES if args.least <= size <= args.most]
    if not walks or len(sizes) < 2:
        parser.error("the filters must leave a walk and two sizes")
    with tempfile.TemporaryDirectory() as folder:
        timer = Timer(args.downhaul.absolute(), args.threads, args.seconds, Path(folder))
        curves = measure(walks, sizes, timer)
    for curve in curves:
        print(f"{curve.name}: {curve.times[sizes[-1]]:.1f} {curve.unit} at {sizes[-1]}")
        for size, following in curve.steps:
            ratio = curve.times[following] / curve.times[size]
            print(f"  STEP from {size} to {following}: {ratio:.2f}x")
    args.svg.write_text(curves_svg(curves))
    if args.json:
        args.json.write_text(json.dumps({curve.name: curve.times for curve in curves}, indent=1))
    count = sum(len(curve.steps) for curve in curves)
    print(f"steps of more than {LARGEST_STEP}x between sizes above {SMALL}: {count}")
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
