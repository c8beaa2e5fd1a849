"""Kinds of program on which compilers are known to lose orders of magnitude."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workload import Rng, Workload

from suite.layers import conv, normal, weight


def depthwise_conv(rng: Rng) -> Workload:
    """Depthwise 3 x 3 convolution with a bias and ReLU6, on 4 x 56 x 56 x 144."""

    def layer(x: Array, w: Array, bias: Array) -> Array:
        return jnp.clip(conv(x, w, groups=144) + bias, 0, 6)

    return Workload(
        layer, (normal(rng, 4, 56, 56, 144), weight(rng, 3, 3, 1, 144), normal(rng, 144))
    )


def grouped_conv(rng: Rng) -> Workload:
    """3 x 3 convolution in 8 groups, on 4 x 28 x 28 x 256."""
    args = normal(rng, 4, 28, 28, 256), weight(rng, 3, 3, 32, 256)
    return Workload(lambda x, w: conv(x, w, groups=8), args)


def conv_1d(rng: Rng) -> Workload:
    """Dilated 1-D convolution of width 5, channels first, on 2 x 96 x 3000."""

    def layer(x: Array, w: Array) -> Array:
        return lax.conv_general_dilated(x, w, (1,), "SAME", rhs_dilation=(2,))

    return Workload(layer, (normal(rng, 2, 96, 3000), normal(rng, 128, 96, 5, scale=0.05)))


def transposed_conv(rng: Rng) -> Workload:
    """4 x 4 transposed convolution with stride 2, from 4 x 32 x 32 x 128 to 64 channels."""
    args = normal(rng, 4, 32, 32, 128), weight(rng, 4, 4, 128, 64)
    return Workload(lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"), args)


def matmul_f64(rng: Rng) -> Workload:
    """f64 product of 515 x 701 and 701 x 603."""
    args = rng.standard_normal((515, 701)), rng.standard_normal((701, 603))
    return Workload(jnp.matmul, args, 1e-10, x64=True)


def matmul_bf16(rng: Rng) -> Workload:
    """bf16 product of 256 x 1024 and 1024 x 2048, accumulated in f32."""
    args = tuple(normal(rng, *shape).astype(jnp.bfloat16) for shape in ((256, 1024), (1024, 2048)))
    return Workload(lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.float32), args)


def matmul_int8(rng: Rng) -> Workload:
    """int8 product of 256 x 1024 and 1024 x 1024, accumulated in i32."""
    args = tuple(rng.integers(-128, 128, shape, np.int8) for shape in ((256, 1024), (1024, 1024)))
    return Workload(lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.int32), args)


def tiny_matmuls(rng: Rng) -> Workload:
    """65,536 products of 4 x 4 matrices."""
    return Workload(jnp.matmul, (normal(rng, 65_536, 4, 4), normal(rng, 65_536, 4, 4)))


def reduce_leading(rng: Rng) -> Workload:
    """Mean and variance down the columns of an 8191 x 1000 matrix."""
    return Workload(lambda x: (x.mean(0), x.var(0)), (normal(rng, 8191, 1000) + 1,))


def reduce_middle(rng: Rng) -> Workload:
    """Sum and maximum over the middle axis of 48 x 700 x 100."""
    return Workload(lambda x: (x.sum(1), x.max(1)), (normal(rng, 48, 700, 100),))


def transpose(rng: Rng) -> Workload:
    """Transposes of a 2048 x 2048 and of a 1501 x 1999 matrix."""
    return Workload(lambda a, b: (a.T, b.T), (normal(rng, 2048, 2048), normal(rng, 1501, 1999)))


def gather_rows(rng: Rng) -> Workload:
    """32,768 rows of 128 from a table of 100,000."""
    args = normal(rng, 100_000, 128), rng.integers(100_000, size=32_768, dtype=np.int32)
    return Workload(lambda table, rows: table[rows], args)


def scatter_rows(rng: Rng) -> Workload:
    """32,768 rows of 128 added into a table of 10,000."""
    rows = rng.integers(10_000, size=32_768, dtype=np.int32)
    args = normal(rng, 10_000, 128), rows, normal(rng, 32_768, 128)
    return Workload(lambda table, rows, updates: table.at[rows].add(updates), args)


def scan_gradient(rng: Rng) -> Workload:
    """Gradient of a 2,000-step scan with 12 scalar carries."""

    def loss(rates: Array, drive: Array) -> Array:
        def step(state: list[Array], u: Array) -> tuple[list[Array], Array]:
            inflow = [u, *state[:-1]]
            state = [
                0.9 * s + 0.1 * jnp.tanh(r * x)
                for s, r, x in zip(state, rates, inflow, strict=True)
            ]
            return state, state[-1]

        return jnp.sum(lax.scan(step, [jnp.float32(0.1)] * 12, drive)[1] ** 2)

    return Workload(jax.grad(loss), (1 + normal(rng, 12, scale=0.1), normal(rng, 2000) + 0.5))


def scan_3x3(rng: Rng) -> Workload:
    """A 5,000-step covariance recursion on 3 x 3 f64 matrices."""

    def propagate(start: Array, transitions: Array) -> Any:
        def step(p: Array, a: Array) -> tuple[Array, Array]:
            p = a @ p @ a.T + 0.1 * jnp.eye(3)
            return p, jnp.trace(p)

        return lax.scan(step, start, transitions)

    args = np.eye(3), 0.3 * rng.standard_normal((5000, 3, 3))
    return Workload(propagate, args, 1e-10, x64=True)


def small_updates(rng: Rng) -> Workload:
    """2,000 updates of one row of a 4096 x 256 buffer, each from the row before, some skipped."""

    def fill(buffer: Array, rows: Array) -> Array:
        def step(i: Array, buffer: Array) -> Array:
            def write(buffer: Array) -> Array:
                return buffer.at[rows[i]].set(0.5 * buffer[rows[i] - 1] + 1)

            return lax.cond(rows[i] % 4 > 0, write, lambda buffer: buffer, buffer)

        return lax.fori_loop(0, len(rows), step, buffer)

    return Workload(fill, (normal(rng, 4096, 256), rng.integers(1, 4096, 2000, np.int32)))


def while_arrays(rng: Rng) -> Workload:
    """Collatz steps on 20,000 integers until all have reached 1."""

    def collatz(start: Array) -> Array:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            n, steps = state
            moved = jnp.where(n & 1, 3 * n + 1, n >> 1)
            return jnp.where(n > 1, moved, n), steps + (n > 1)

        return lax.while_loop(lambda s: jnp.any(s[0] > 1), step, (start, jnp.zeros_like(start)))[1]

    return Workload(collatz, (rng.integers(1, 20_000, 20_000, np.int32),))
