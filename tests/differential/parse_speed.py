#!/usr/bin/env python3
"""Times parsing and verifying the same text with downhaul and with jaxlib, each on one core.

downhaul's time is that of the whole `downhaul check` process, from start to exit. jaxlib's is that
of one call, on text that is already in memory.
"""

from __future__ import annotations

import argparse
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import upstream
from jaxlib.mlir import ir

MATRIX, ROW, SCALAR = "tensor<64x128xf32>", "tensor<64xf32>", "tensor<f32>"

# A layer normalisation, a matrix product and an activation, as JAX prints them.
LAYER = [
    f"constant dense<0.000000e+00> : {SCALAR}",
    (
        f"reduce({{x}} init: {{0}}) applies stablehlo.add across dimensions = [1] : "
        f"({MATRIX}, {SCALAR}) -> {ROW}"
    ),
    f"broadcast_in_dim {{1}}, dims = [0] : ({ROW}) -> {MATRIX}",
    f"subtract {{x}}, {{2}} : {MATRIX}",
    f"multiply {{3}}, {{3}} : {MATRIX}",
    f"constant dense<9.99999974E-6> : {SCALAR}",
    f"broadcast_in_dim {{5}}, dims = [] : ({SCALAR}) -> {MATRIX}",
    f"add {{4}}, {{6}} : {MATRIX}",
    f"rsqrt {{7}} : {MATRIX}",
    f"multiply {{3}}, {{8}} : {MATRIX}",
    (
        f"dot_general {{9}}, %w, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : "
        f"({MATRIX}, tensor<128x128xf32>) -> {MATRIX}"
    ),
    f"reshape {{10}} : ({MATRIX}) -> tensor<128x64xf32>",
    f"transpose {{11}}, dims = [1, 0] : (tensor<128x64xf32>) -> {MATRIX}",
    f"compare GT, {{12}}, {{6}}, FLOAT : ({MATRIX}, {MATRIX}) -> tensor<64x128xi1>",
    f"select {{13}}, {{12}}, {{6}} : tensor<64x128xi1>, {MATRIX}",
    f"tanh {{14}} : {MATRIX}",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of the downhaul command")
    parser.add_argument("files", nargs="*", type=Path, help="more programs to time")
    parser.add_argument("--ops", type=int, default=100_000, help="the size of the op-dense text")
    parser.add_argument("--runs", type=int, default=5, help="the fastest of these counts")
    options = parser.parse_args()

    texts = {f"{options.ops:,} ops": op_dense(options.ops), "hex constants": hex_constants()}
    texts |= {str(file): file.read_text() for file in options.files}
    print("| Text | MB | downhaul, MB/s | jaxlib, MB/s | Ratio |\n|---|---|---|---|---|")
    for name, text in texts.items():
        megabytes = len(text.encode()) / 1e6
        ours, theirs = (megabytes / it for it in measure(options.binary, text, options.runs))
        print(f"| {name} | {megabytes:.1f} | {ours:.0f} | {theirs:.1f} | {ours / theirs:.1f} |")


def op_dense(ops: int) -> str:
    lines, x = [], "%x"
    for first in range(0, ops, len(LAYER)):
        names = [f"%{first + index}" for index in range(len(LAYER))]
        for name, op in zip(names, LAYER, strict=True):
            lines.append(f"    {name} = stablehlo.{op.format(*names, x=x)}\n")
        x = names[-1]
    header = f"func.func @main(%x: {MATRIX}, %w: tensor<128x128xf32>) -> {MATRIX}"
    return f"{header} {{\n{''.join(lines)}    return {x} : {MATRIX}\n}}\n"


def hex_constants() -> str:
    data = (random.Random(seed).randbytes(1 << 20).hex().upper() for seed in range(8))
    lines = (f'stablehlo.constant dense<"0x{it}"> : tensor<512x512xf32>\n' for it in data)
    return f"func.func @main() {{\n{''.join(lines)}return\n}}\n"


def measure(binary: str, text: str, runs: int) -> tuple[float, float]:
    """The best time of each, in seconds. They take turns, so that both meet the same noise."""
    ours, theirs = [], []
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
        print(text, file=file, flush=True)
        for _ in range(runs):
            ours.append(seconds(subprocess.check_call, [binary, "check", file.name]))
            theirs.append(seconds(ir.Module.parse, text, upstream.context()))
    return min(ours), min(theirs)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    result = work(*arguments)
    elapsed = time.perf_counter() - start
    # Freeing the module is not part of jaxlib's time.
    del result
    return elapsed


if __name__ == "__main__":
    main()
