"""Times `programs.py` on downhaul and on JAX's CPU backend, from first trace to last result.

Each measurement is a new process. JAX itself reports how long its Python code traces and lowers,
which no backend can change, and how long the backend compiles.
Needs flax, optax, diffrax and numpyro.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from typing import Any

import jax
import numpy as np
from programs import PROGRAMS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(PROGRAMS))
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        print(json.dumps(measure(*options.names)))
        return 0
    verdicts = [compare(name) for name in options.names]
    return 0 if all(verdicts) else 1


def compare(name: str) -> bool:
    values = []
    for platform in ("cpu", "downhaul"):
        command = [sys.executable, __file__, "--worker", name]
        output = subprocess.check_output(command, env={**os.environ, "JAX_PLATFORMS": platform})
        report = json.loads(output)
        values.append(np.array(report.pop("values")))
        print(f"{name:8} {platform:9}", *(f"{part} {it:.2f} s " for part, it in report.items()))
    difference = np.max(np.abs(values[0] - values[1]) / (1 + np.abs(values[0])))
    print(f"{name:8} results differ by at most {difference:.1e}")
    return bool(difference <= PROGRAMS[name][1])


def measure(name: str) -> dict[str, Any]:
    program = PROGRAMS[name][0]()
    python: list[tuple[float, float]] = []
    backend: list[tuple[float, float]] = []

    def note(event: str, start: float, end: float, **_: Any) -> None:
        (backend if event.endswith("/backend_compile_duration") else python).append((start, end))

    jax.monitoring.register_event_time_span_listener(note)
    jax.devices()
    start = time.perf_counter()
    results = jax.block_until_ready(program())
    total = time.perf_counter() - start
    values = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(results)])
    either, compiling = covered(python + backend), covered(backend)
    parts = {"tracing": either - compiling, "compiling": compiling, "rest": total - either}
    return {"total": total, **parts, "values": values.tolist()}


def covered(spans: list[tuple[float, float]]) -> float:
    """The length of the union of `spans`, which nest."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


if __name__ == "__main__":
    sys.exit(main())
