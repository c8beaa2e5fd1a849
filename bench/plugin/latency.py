"""What a cached call and a first eager op cost, on downhaul and on JAX's CPU backend.

Both backends take turns in one process. Each eager op has a shape of its own for each backend, so
that neither finds it already traced.
"""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any

os.environ["JAX_PLATFORMS"] = "cpu,downhaul"

import jax
import jax.numpy as jnp
import numpy as np
from libraries import covered

Seconds = dict[str, list[float]]

PLATFORMS = ("cpu", "downhaul")
EAGER_OPS: list[Callable[[jax.Array], jax.Array]] = [
    lambda x: x + x,
    lambda x: x * 2,
    lambda x: x > 0,
    lambda x: x.T,
    lambda x: x[1:3],
    lambda x: x.astype(jnp.int32),
    lambda x: x.reshape(-1),
    lambda x: x.sum(axis=0),
    lambda x: x.max(),
    lambda x: jnp.concatenate([x, x]),
    lambda x: jnp.inner(x, x),
    jnp.exp,
    jnp.tanh,
    jnp.sqrt,
    jnp.argmax,
    jnp.sort,
]


def main() -> None:
    whole, beyond_lowering = first_ops()
    report("first eager op, median", "ms", 1e3, statistics.median, whole)
    report("  less tracing and lowering", "ms", 1e3, statistics.median, beyond_lowering)
    report("cached call, least", "us", 1e6, min, cached_calls(lambda result: result))
    report("cached call and wait, least", "us", 1e6, min, cached_calls(np.asarray))


def first_ops() -> tuple[Seconds, Seconds]:
    """The time of each, and what is left of it without the spans that JAX reports as its own."""
    whole: Seconds = {platform: [] for platform in PLATFORMS}
    beyond_lowering: Seconds = {platform: [] for platform in PLATFORMS}
    spans: list[tuple[float, float]] = []

    def note(event: str, start: float, end: float, **_: Any) -> None:
        if not event.endswith("/backend_compile_duration"):
            spans.append((start, end))

    jax.monitoring.register_event_time_span_listener(note)
    for number, op in enumerate(EAGER_OPS * 3):
        for side, platform in enumerate(PLATFORMS):
            host = np.ones((8 + side, 10 + number), np.float32)
            x = jax.device_put(host, jax.devices(platform)[0])
            spans.clear()
            start = time.perf_counter()
            op(x).block_until_ready()
            whole[platform].append(time.perf_counter() - start)
            beyond_lowering[platform].append(whole[platform][-1] - covered(spans))
    return whole, beyond_lowering


def cached_calls(use: Callable[[jax.Array], Any], calls: int = 2000) -> Seconds:
    seconds: Seconds = {platform: [] for platform in PLATFORMS}
    function = jax.jit(lambda x: 2 * x + 1)
    for platform in PLATFORMS * 15:
        x = jax.device_put(np.ones(8, np.float32), jax.devices(platform)[0])
        start = time.perf_counter()
        for _ in range(calls):
            result = use(function(x))
        jax.block_until_ready(result)
        seconds[platform].append((time.perf_counter() - start) / calls)
    return seconds


def report(
    title: str,
    unit: str,
    scale: float,
    summary: Callable[[list[float]], float],
    seconds: Seconds,
) -> None:
    cpu, ours = (scale * summary(seconds[platform]) for platform in PLATFORMS)
    print(f"{title:28} cpu {cpu:.2f} {unit}, downhaul {ours:.2f} {unit}, ratio {ours / cpu:.2f}")


if __name__ == "__main__":
    main()
