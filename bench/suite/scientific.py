"""Loops, small operations and irregular memory access."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workload import Rng, Workload

from suite.layers import Params, affine_params, dense, normal

Pair = tuple[Array, Array]


def lstm_scan(rng: Rng) -> Workload:
    """LSTM in lax.scan: 256 steps, batch 4, 128 units."""

    def lstm(p: Params, sequence: Array) -> Any:
        def cell(state: Pair, x: Array) -> tuple[Pair, Array]:
            h, c = state
            i, f, g, o = jnp.split(dense(jnp.concatenate([x, h], -1), p), 4, -1)
            c = jax.nn.sigmoid(f + 1) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zeros = jnp.zeros((4, 128), sequence.dtype)
        return lax.scan(cell, (zeros, zeros), sequence)

    return Workload(lstm, (affine_params(rng, 64 + 128, 4 * 128), normal(rng, 256, 4, 64)))


def rk4_ode(rng: Rng) -> Workload:
    """10,000 RK4 steps of a damped, driven pendulum (2 state values), keeping the trajectory."""

    def integrate(start: Array, constants: Array, dt: Array) -> Array:
        damping, drive, frequency = constants

        def slope(t: Array, y: Array) -> Array:
            torque = drive * jnp.cos(frequency * t) - jnp.sin(y[0]) - damping * y[1]
            return jnp.stack([y[1], torque])

        def step(y: Array, t: Array) -> Pair:
            k1 = slope(t, y)
            k2 = slope(t + dt / 2, y + dt / 2 * k1)
            k3 = slope(t + dt / 2, y + dt / 2 * k2)
            k4 = slope(t + dt, y + dt * k3)
            y += dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            return y, y

        return lax.scan(step, start, jnp.arange(10_000) * dt)[1]

    constants = np.array([0.5, 0.6, 0.67], np.float32)  # below the onset of chaos
    return Workload(integrate, (normal(rng, 2), constants, np.float32(0.005)))


def stencil(rng: Rng) -> Workload:
    """100 steps of five-point heat diffusion on a 512 x 512 grid."""

    def diffuse(grid: Array, rate: Array) -> Array:
        def step(_: Array, u: Array) -> Array:
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            centre = u[1:-1, 1:-1]
            return u.at[1:-1, 1:-1].set(centre + rate * (around - 4 * centre))

        return lax.fori_loop(0, 100, step, grid)

    return Workload(diffuse, (normal(rng, 512, 512), np.float32(0.2)), 2e-5)


def nbody(rng: Rng) -> Workload:
    """8 symplectic Euler steps of 512 bodies under softened all-pairs gravity."""

    def simulate(position: Array, velocity: Array, mass: Array) -> Pair:
        def step(_: Array, state: Pair) -> Pair:
            x, v = state
            offset = x[None] - x[:, None]
            inverse = lax.rsqrt(jnp.sum(offset**2, -1) + 0.01)
            v += 0.02 * jnp.sum(offset * (mass * inverse**3)[..., None], 1)
            return x + 0.02 * v, v

        return lax.fori_loop(0, 8, step, (position, velocity))

    mass = (0.5 + rng.random(512, np.float32)) / 512
    return Workload(simulate, (normal(rng, 512, 3), normal(rng, 512, 3, scale=0.05), mass), 2e-5)


def kmeans(rng: Rng) -> Workload:
    """5 Lloyd iterations with argmin and segment_sum: 32,768 points, 32 features, 64 clusters."""
    count, clusters = 32_768, 64

    def lloyd(points: Array, centres: Array) -> Pair:
        def step(_: Array, state: Pair) -> Pair:
            centres, _ = state
            distances = jnp.sum(centres**2, 1) - 2 * (points @ centres.T)
            labels = jnp.argmin(distances, 1).astype(jnp.int32)
            sums = jax.ops.segment_sum(points, labels, clusters)
            sizes = jax.ops.segment_sum(jnp.ones(count, points.dtype), labels, clusters)
            return sums / jnp.maximum(sizes, 1)[:, None], labels

        return lax.fori_loop(0, 5, step, (centres, jnp.zeros(count, jnp.int32)))

    # The clusters lie well apart, so no final label rests on rounding.
    truth = normal(rng, clusters, 32, scale=3)
    points = truth[rng.integers(clusters, size=count)] + normal(rng, count, 32)
    return Workload(lloyd, (points, truth + normal(rng, clusters, 32, scale=2)), 1e-5)


def sort_topk(rng: Rng) -> Workload:
    """Sampling filters on 8 x 16,384 logits: top-k, argsort, softmax and cumsum."""

    def rank(logits: Array) -> Any:
        order = jnp.argsort(-logits)
        mass = jnp.cumsum(jax.nn.softmax(jnp.take_along_axis(logits, order, -1)), -1)
        return lax.top_k(logits, 50), order, mass

    return Workload(rank, (normal(rng, 8, 16_384),))


def monte_carlo(rng: Rng) -> Workload:
    """Asian option payoffs on 16,384 paths of 64 steps, drawn with threefry."""

    def price(key: Array, market: Array) -> Pair:
        spot, strike, rate, volatility = market
        dt = 1 / 64

        def step(state: Pair, key: Array) -> tuple[Pair, None]:
            value, total = state
            noise = jax.random.normal(key, value.shape, jnp.float32)
            value *= jnp.exp((rate - volatility**2 / 2) * dt + volatility * dt**0.5 * noise)
            return (value, total + value), None

        start = jnp.full(16_384, spot), jnp.zeros(16_384, spot.dtype)
        (_, total), _ = lax.scan(step, start, jax.random.split(key, 64))
        payoffs = jnp.exp(-rate) * jnp.maximum(total * dt - strike, 0)
        return payoffs.mean(), payoffs

    market = np.array([100.3, 95.1, 0.03, 0.25], np.float32)
    return Workload(price, (rng.integers(2**32, size=2, dtype=np.uint32), market), 2e-4)
