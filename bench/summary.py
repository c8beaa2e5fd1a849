#!/usr/bin/env python3
"""Turns what `compare.py --json` wrote into the tables and the chart of docs/performance.md."""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any

import chart
from measure import PRODUCT
from report import number, table

PEERS = {"xla": "XLA", "iree": "IREE", "ort": "ORT"}
# Smaller inputs stay in the cache from one run to the next.
UNCACHED_BYTES = 64 << 20
Workloads = dict[str, dict[str, Any]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="what generate.py wrote")
    parser.add_argument("results", type=Path, help="what compare.py --json wrote")
    parser.add_argument(
        "--limits", type=float, nargs=2, metavar=("GFLOP/S", "GB/S"), help="what limits.c prints"
    )
    parser.add_argument("--chart", type=Path, help="write an SVG chart of the ratios here")
    return parser.parse_args()


def floor_ms(directory: Path, gflops: float, gigabytes: float) -> float:
    """The time that the products take at peak, or that large inputs take to be read."""
    flops = json.loads((directory / "meta.json").read_text())["flops"] or 0
    size = (directory / "inputs.safetensors").stat().st_size
    return max(flops / gflops, size / gigabytes if size >= UNCACHED_BYTES else 0) / 1e6


def run_times(workloads: Workloads, floors: dict[str, float]) -> list[str]:
    peers = [peer for peer in PEERS if any(w["median_ms"].get(peer) for w in workloads.values())]
    header = ["Workload", PRODUCT, *(PEERS[peer] for peer in peers), "Ratio"]
    body = [
        [f"`{name}`", *(number(w["median_ms"][e]) for e in (PRODUCT, *peers)), f"{w['ratio']:.2f}"]
        for name, w in workloads.items()
    ]
    mean = statistics.geometric_mean(w["ratio"] for w in workloads.values())
    body.append(["**geometric mean**", *[""] * (1 + len(peers)), f"**{mean:.2f}**"])
    if floors:
        header += ["Floor", "Share"]
        for cells, name in zip(body, [*workloads, ""], strict=True):
            floor = floors.get(name)
            share = floor and floor / workloads[name]["median_ms"][PRODUCT]
            cells += [number(floor), f"{share:.0%}"] if floor else ["", ""]
    return table(header, body)


def start_up(workloads: Workloads, directory: Path) -> list[str]:
    header = ["Workload", "Compile", "XLA compile", "Ratio", "First result", "Whole run", "More MB"]
    body, ratios = [], []
    for name, workload in workloads.items():
        (rounds,) = (it["rounds"] for it in workload["results"] if it["engine"] == PRODUCT)
        ours, xla = (workload["compile_ms"][engine] for engine in (PRODUCT, "xla"))
        first, wall = (
            statistics.median(sample[key] for sample in rounds)
            for key in ("first_result_ms", "run_wall_ms")
        )
        files = (directory / name / f"{it}.safetensors" for it in ("inputs", "expected"))
        beyond = workload["rss_mb"][PRODUCT] - sum(it.stat().st_size for it in files) / 2**20
        ratios.append(xla / ours)
        body.append(
            [f"`{name}`", *map(number, (ours, xla, xla / ours, first, wall)), f"{beyond:.0f}"]
        )
    mean = statistics.geometric_mean(ratios)
    body.append(["**geometric mean**", "", "", f"**{mean:.1f}**", "", "", ""])
    return table(header, body)


def main() -> None:
    args = parse_arguments()
    workloads: Workloads = json.loads(args.results.read_text())["workloads"]
    if unrated := [name for name, workload in workloads.items() if not workload["ratio"]]:
        raise SystemExit(f"{args.results} has no valid ratio for {', '.join(unrated)}")
    floors = {it: floor_ms(args.directory / it, *args.limits) for it in workloads if args.limits}
    print(*run_times(workloads, floors), "", *start_up(workloads, args.directory), sep="\n")
    if args.chart:
        bars = []
        for name, workload in workloads.items():
            times = {PEERS[p]: ms for p, ms in workload["median_ms"].items() if p in PEERS and ms}
            bars.append(chart.Bar(name, workload["ratio"], min(times, key=times.__getitem__)))
        args.chart.write_text(chart.svg(bars))


if __name__ == "__main__":
    main()
