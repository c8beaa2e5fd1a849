#!/usr/bin/env python3
"""Times published models on downhaul, ONNX Runtime and OpenVINO, and prints a table.

Each engine stays in a process of its own, and they take turns, so that a host whose speed drifts
treats them alike. Exit status: 0 if downhaul is right on every job, else 1.
"""

import argparse
import multiprocessing
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from published.engines import ENGINES, Model
from published.jobs import JOBS, Job, Round
from published.recipes import prepare

# Long enough for an engine's threads to stop spinning.
PAUSE_SECONDS = 0.2
# A quantized model may be so much further from its source than it is on ONNX Runtime.
QUANTIZED_SLACK = 1.25

opened: list[Model] = []


def turn(
    job: Job, folder: Path, engine: str, threads: int, seed: int
) -> tuple[np.ndarray, float, float]:
    """In an engine's process: a round's results, its seconds, and the peak MB so far."""
    start = time.perf_counter()
    if not opened:
        opened.extend(ENGINES[engine](folder / file, threads) for file in job.files)
    results = list(job.work(Round(opened, folder, np.random.default_rng(seed))))
    seconds = time.perf_counter() - start
    peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return np.concatenate(results, axis=None), seconds, int(peak_kb) / 1024


@dataclass
class Record:
    results: np.ndarray
    first_seconds: float
    peak_mb: float
    rounds: list[float] = field(default_factory=list)


def take_turns(
    job: Job, folder: Path, engines: list[str], threads: int, rounds: int
) -> dict[str, Record]:
    records: dict[str, Record] = {}
    with ExitStack() as stack:
        fresh = multiprocessing.get_context("spawn")
        processes = {name: stack.enter_context(ProcessPoolExecutor(1, fresh)) for name in engines}
        for seed in range(1 + rounds):
            for name, process in list(processes.items()):
                time.sleep(PAUSE_SECONDS)
                outcome = process.submit(turn, job, folder, name, threads, seed)
                if (problem := outcome.exception()) is not None:
                    print(f"{job.title}: {name} failed: {problem}", file=sys.stderr)
                    del processes[name]
                    records.pop(name, None)
                elif seed == 0:
                    records[name] = Record(*outcome.result())
                else:
                    _, seconds, records[name].peak_mb = outcome.result()
                    records[name].rounds.append(seconds)
    return records


def distance(found: np.ndarray, wanted: np.ndarray) -> float:
    if found.shape != wanted.shape:
        return np.inf
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def measure(job: Job, args: argparse.Namespace) -> dict[str, Record]:
    """The engines that are right."""
    records = take_turns(job, args.dir / job.folder, list(ENGINES), args.threads, args.rounds)
    wanted, bound = records["ORT"].results, job.tolerance
    if job.source:
        exact = take_turns(job, args.dir / job.source, ["ORT"], args.threads, 0)["ORT"].results
        wanted, bound = exact, QUANTIZED_SLACK * distance(wanted, exact)
    for name, record in list(records.items()):
        if not (error := distance(record.results, wanted)) <= bound:
            print(f"{job.title}: {name} is off by {error:.2g}, not {bound:.2g}", file=sys.stderr)
            del records[name]
    return records


def ratios(ours: Record, peers: list[Record]) -> list[float]:
    """Of the run, the first result and memory, each against the peer that is best at it."""
    return [
        min(statistics.median(np.divide(peer.rounds, ours.rounds)) for peer in peers),
        min(peer.first_seconds for peer in peers) / ours.first_seconds,
        min(peer.peak_mb for peer in peers) / ours.peak_mb,
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="models that are not there yet are made there")
    parser.add_argument("--only", nargs="+", choices=sorted({job.folder for job in JOBS}))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    jobs = [job for job in JOBS if not args.only or job.folder in args.only]
    for job in jobs:
        prepare(args.dir, job.folder)
        prepare(args.dir, job.source or job.folder)

    def row(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    row("Model", *ENGINES, "Ratio", "First result", "Ratio", "Peak MB", "Ratio")
    row("---", *["---:"] * (len(ENGINES) + 5))
    table = []
    for job in jobs:
        records = measure(job, args)
        times = {name: f"{1e3 * statistics.median(r.rounds):.0f}" for name, r in records.items()}
        if ours := records.pop("downhaul", None):
            table.append(ratios(ours, list(records.values())))
            run, first, memory = (f"{ratio:.2f}" for ratio in table[-1])
            rest = run, f"{1e3 * ours.first_seconds:.0f}", first, f"{ours.peak_mb:.0f}", memory
            row(job.title, *(times.get(name, "-") for name in ENGINES), *rest)
    if len(table) < len(jobs):
        return 1
    means = map(statistics.geometric_mean, zip(*table, strict=True))
    run, first, memory = (f"**{mean:.2f}**" for mean in means)
    row("**geometric mean**", *[""] * len(ENGINES), run, "", first, "", memory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
