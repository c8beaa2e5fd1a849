#!/usr/bin/env python3
"""Measures how check, compile and run grow from a 48-layer transformer to one ten times as deep."""

import argparse
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import tensors
from jax import Array
from process import Launcher
from suite.layers import (
    Params,
    affine_params,
    attention,
    causal,
    dense,
    layer_norm,
    norm_params,
    normal,
    split_heads,
)

TOKENS, WIDTH, HEADS = 32, 64, 4
FACTOR, MOST_GROWTH = 10, 12


def transformer(layers: list[Params], x: Array) -> Array:
    for p in layers:
        qkv = dense(layer_norm(x, **p["before_attention"]), p["qkv"])
        q, k, v = (split_heads(part, HEADS) for part in jnp.split(qkv, 3, -1))
        x += dense(attention(q, k, v, causal(TOKENS)), p["out"])
        x += dense(jax.nn.gelu(dense(layer_norm(x, **p["before_mlp"]), p["up"])), p["down"])
    return x


def gradient(layers: list[Params], x: Array) -> list[Params]:
    return jax.grad(lambda layers: jnp.square(transformer(layers, x)).mean())(layers)


def write(depth: int, training: bool, folder: Path) -> None:
    rng = np.random.default_rng(0)
    layer = {
        "before_attention": norm_params(rng, WIDTH),
        "qkv": affine_params(rng, WIDTH, 3 * WIDTH),
        "out": affine_params(rng, WIDTH, WIDTH),
        "before_mlp": norm_params(rng, WIDTH),
        "up": affine_params(rng, WIDTH, 4 * WIDTH),
        "down": affine_params(rng, 4 * WIDTH, WIDTH),
    }
    arguments = ([layer] * depth, normal(rng, TOKENS, WIDTH))
    lowered = jax.jit(gradient if training else transformer).lower(*arguments)
    folder.mkdir(parents=True)
    (folder / "program.mlir").write_text(lowered.as_text())
    tensors.save(folder / "inputs.safetensors", tensors.numbered("arg", jax.tree.leaves(arguments)))


def measure(binary: Path, step: str, folder: Path, rounds: int) -> tuple[float, float]:
    """The least wall time in ms and peak memory in MB of a whole process, on one core."""
    options: dict[str, list[object]] = {
        "check": [],
        "compile": ["-o", folder / "program.dhl"],
        "run": ["--inputs", folder / "inputs.safetensors", "--outputs", folder / "out.safetensors"],
    }
    launch = Launcher(threads=1, timeout=600)
    runs = [launch(binary, step, folder / "program.mlir", *options[step]) for _ in range(rounds)]
    return min(run.wall_ms for run in runs), min(run.rss_mb for run in runs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downhaul", type=Path)
    parser.add_argument("--layers", type=int, default=48)
    parser.add_argument("--training", action="store_true", help="the gradient of a loss instead")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the programs, or reuse them")
    args = parser.parse_args()

    binary, depths = args.downhaul.absolute(), (args.layers, FACTOR * args.layers)
    with tempfile.TemporaryDirectory() as temporary:
        kind = "training" if args.training else "inference"
        folders = [(args.keep or Path(temporary)) / f"{kind}-{depth}" for depth in depths]
        for depth, folder in zip(depths, folders, strict=True):
            if not folder.exists():
                write(depth, args.training, folder)

        print(
            f"| | {depths[0]} layers | {depths[1]} layers | Time | Memory |\n|---|---|---|---|---|"
        )
        worst = 0.0
        for step in ("check", "compile", "run"):
            small, large = (measure(binary, step, it, args.rounds) for it in folders)
            growth = [after / before for before, after in zip(small, large, strict=True)]
            cells = [f"{ms:.0f} ms, {mb:.0f} MB" for ms, mb in (small, large)]
            print("|", " | ".join([f"`{step}`", *cells, *(f"{it:.1f}x" for it in growth)]), "|")
            worst = max(worst, *growth)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
