#!/usr/bin/env python3
"""Compares both engines with XLA, on shape-polymorphic JAX exports and on given programs."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import engines
import jax
import jax.numpy as jnp
import numpy as np
from jax import export, lax
from jax.extend.backend import get_backend

Verdict = tuple[str, bool]
RANDOM = np.random.default_rng(0)
# Relative to a result's largest magnitude: a few roundings of the narrowest type on the way.
F32_TOLERANCE, BF16_TOLERANCE = 1e-5, 2**-6


def attention(q: jax.Array, k: jax.Array) -> jax.Array:
    scores = jnp.einsum("bqd,bkd->bqk", q, k) / jnp.sqrt(q.shape[-1])
    is_visible = jnp.tril(jnp.ones(scores.shape[1:], bool))
    return jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf)) @ k


def convolution(images: jax.Array, kernel: jax.Array) -> jax.Array:
    features = jax.nn.relu(lax.conv(images, kernel, (2, 1), "SAME"))
    pooled = lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 1, 2), "VALID")
    return pooled.reshape(images.shape[0], -1)


def recurrence(steps: jax.Array, weights: jax.Array) -> Any:
    def step(state: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        state = jnp.tanh(x + state @ weights / 4)
        return state, state.sum(-1)

    return lax.scan(step, jnp.zeros(steps.shape[1:]), steps)


def ranking(x: jax.Array) -> Any:
    best, places = lax.top_k(x, x.shape[1] // 2)
    totals = jnp.zeros(x.shape[1]).at[places].add(best)
    return totals, jnp.take_along_axis(jnp.cumsum(x, 1), jnp.argsort(x), 1)


def gradient(x: jax.Array) -> jax.Array:
    def loss(x: jax.Array) -> jax.Array:
        pairs = jnp.pad(x, ((1, 0), (0, 0))).reshape(x.shape[0] + 1, -1, 2)
        noise = jax.random.uniform(jax.random.key(1), pairs.shape)
        return jnp.mean(jnp.diff(pairs * noise, axis=0)[:, ::-1] ** 2)

    return jax.grad(loss)(x)


# Each function with its arguments' symbolic shapes, and three values for their variables.
POLYMORPHIC: list[tuple[Callable[..., Any], list[str], list[dict[str, int]]]] = [
    (attention, ["b, n, 8"] * 2, [{"b": 1, "n": 1}, {"b": 3, "n": 7}, {"b": 2, "n": 65}]),
    (
        convolution,
        ["b, 3, 2*h + 4, 2*w", "5, 3, 3, 3"],
        [{"b": 1, "h": 1, "w": 1}, {"b": 2, "h": 3, "w": 5}, {"b": 3, "h": 9, "w": 17}],
    ),
    (recurrence, ["t, b, 6", "6, 6"], [{"t": 1, "b": 1}, {"t": 5, "b": 3}, {"t": 40, "b": 17}]),
    (ranking, ["b, 2*n"], [{"b": 1, "n": 1}, {"b": 4, "n": 5}, {"b": 3, "n": 70}]),
    (gradient, ["n, 2*m"], [{"n": 1, "m": 1}, {"n": 6, "m": 3}, {"n": 33, "m": 16}]),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the downhaul command")
    parser.add_argument("files", nargs="*", type=Path, help="programs of f32 and bf16 arguments")
    options = parser.parse_args()
    verdicts = [*polymorphic(options.binary), *violation(options.binary)]
    verdicts += [it for path in options.files for it in foreign(options.binary, path)]
    for name, passed in verdicts:
        print("ok    " if passed else "FAILED", name)
    return 0 if all(passed for _, passed in verdicts) else 1


def exported(function: Callable[..., Any], shapes: Sequence[str]) -> str:
    scope = export.SymbolicScope()
    types = [jax.ShapeDtypeStruct(export.symbolic_shape(it, scope=scope), "f") for it in shapes]
    return export.export(jax.jit(function))(*types).mlir_module()


def polymorphic(binary: str) -> Iterator[Verdict]:
    for function, shapes, choices in POLYMORPHIC:
        text = exported(function, shapes)
        for sizes in choices:
            inputs = [RANDOM.standard_normal(eval(it, {}, sizes), np.float32) for it in shapes]
            expected = jax.tree.leaves(jax.jit(function)(*inputs))
            name = f"{function.__name__} {sizes}"
            yield from compare(binary, name, text, inputs, expected, F32_TOLERANCE)


def violation(binary: str) -> Iterator[Verdict]:
    text = exported(ranking, ["b, 2*n"])
    for engine in engines.ENGINES:
        try:
            engines.run(binary, text, [np.zeros((2, 5), np.float32)], engine)
            message = ""
        except engines.Refused as refusal:
            message = str(refusal)
        wanted = "Division had remainder 1 when computing the value of 'n'"
        yield f"an odd size for 2*n on the {engine} engine", wanted in message


def foreign(binary: str, path: Path) -> Iterator[Verdict]:
    text = path.read_text()
    inputs = []
    for sizes, element in re.findall(r"%arg\d+: tensor<([\dx]+)x(f32|bf16)>", text):
        shape = [int(size) for size in sizes.split("x")]
        # Matrices are weights, and keep the size of what they multiply.
        x = RANDOM.standard_normal(shape) / (np.sqrt(shape[1]) if len(shape) == 2 else 1)
        inputs.append(x.astype(jnp.bfloat16 if element == "bf16" else np.float32))
    backend = get_backend("cpu")
    as_main = re.sub(r"func\.func @\w+", "func.func @main", text, count=1)
    program = backend.compile_and_load(as_main, backend.devices()[:1])
    expected = program.execute([jax.device_put(x) for x in inputs])
    tolerance = BF16_TOLERANCE if "bf16" in text else F32_TOLERANCE
    yield from compare(binary, path.name, text, inputs, expected, tolerance)


def compare(
    binary: str,
    name: str,
    text: str,
    inputs: Sequence[np.ndarray],
    expected: Sequence[jax.Array],
    tolerance: float,
) -> Iterator[Verdict]:
    for engine in engines.ENGINES:
        pairs = zip(engines.run(binary, text, inputs, engine), expected, strict=True)
        worst = np.max([engines.distance(ours, np.asarray(theirs)) for ours, theirs in pairs])
        yield f"{name} on the {engine} engine: {worst:.1e}", bool(worst <= tolerance)


if __name__ == "__main__":
    sys.exit(main())
