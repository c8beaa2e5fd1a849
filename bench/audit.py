"""Shows that a workload's tolerance is neither too tight nor too loose."""

from typing import Any

import check
import jax
import jax.numpy as jnp
import numpy as np
from workload import Builder, build

HEADROOM = 0.25  # share of the tolerance that XLA's own rounding error may use


def widen(x: Any) -> Any:
    return np.asarray(x, np.float64) if jnp.issubdtype(x.dtype, jnp.floating) else x


def coarsen(x: Any) -> Any:
    """Rounds to the 10-bit mantissa of f16, or drops one bit from a narrower type."""
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    return jax.lax.reduce_precision(x, 8, min(10, jnp.finfo(x.dtype).nmant - 1))


def audit(builder: Builder) -> bool:
    """A float64 run must pass with headroom; a run on coarsened inputs must fail."""
    workload = build(builder)

    def run(args: Any) -> list[np.ndarray]:
        return [np.asarray(x) for x in jax.tree.leaves(jax.jit(workload.function)(*args))]

    expected = run(workload.args)

    def worst(outputs: list[np.ndarray]) -> float:
        return max(
            check.error_ratio(
                got, want, check.tolerance_for(want, workload.tolerance, workload.outliers)
            )
            for got, want in zip(outputs, expected, strict=True)
        )

    coarse = worst(run(jax.tree.map(coarsen, workload.args)))
    with jax.enable_x64():
        wide = worst(run(jax.tree.map(widen, workload.args)))
    sound = wide <= HEADROOM and coarse > 1
    verdict = "ok" if sound else "UNSOUND"
    print(f"{builder.__name__:20} float64 {wide:<9.2g} coarsened {coarse:<9.3g} {verdict}")
    return sound
