"""Ordinary programs on three of JAX's libraries. None knows which backend runs it.

Each function imports its library and makes its data, then returns the part to be timed.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Program = Callable[[], Any]


def flax() -> Program:
    """Trains a small convolutional classifier with Adam, and returns its losses."""
    import flax.linen as nn
    import optax

    class Classifier(nn.Module):
        @nn.compact
        def __call__(self, x: jax.Array) -> jax.Array:
            for features in (16, 32):
                x = nn.avg_pool(nn.gelu(nn.Conv(features, (3, 3))(x)), (2, 2), (2, 2))
            return nn.Dense(10)(nn.gelu(nn.LayerNorm()(nn.Dense(128)(x.reshape(len(x), -1)))))

    random = np.random.default_rng(0)
    labels = random.integers(10, size=(100, 64))
    patterns = random.normal(size=(10, 28, 28, 1))
    images = (0.1 * patterns[labels] + random.normal(size=(100, 64, 28, 28, 1))).astype(np.float32)
    model, optimizer = Classifier(), optax.adam(1e-3)

    def loss(weights: Any, x: jax.Array, y: jax.Array) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(model.apply(weights, x), y).mean()

    @jax.jit
    def step(weights: Any, state: Any, x: jax.Array, y: jax.Array) -> tuple[Any, Any, jax.Array]:
        value, gradients = jax.value_and_grad(loss)(weights, x, y)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, value

    def train() -> list[jax.Array]:
        weights = model.init(jax.random.key(0), images[0])
        state, losses = optimizer.init(weights), []
        for x, y in zip(images, labels, strict=True):
            weights, state, value = step(weights, state, x, y)
            losses.append(value)
        return losses

    return train


def diffrax() -> Program:
    """Solves the Lotka-Volterra equations from many starts, with gradients of the last state."""
    import diffrax as dfx

    jax.config.update("jax_enable_x64", True)

    def field(_: jax.Array, y: jax.Array, rates: jax.Array) -> jax.Array:
        a, b, c, d = rates
        return jnp.stack([a * y[0] - b * y[0] * y[1], d * y[0] * y[1] - c * y[1]])

    def last_prey(rates: jax.Array, start: jax.Array) -> jax.Array:
        term, control = dfx.ODETerm(field), dfx.PIDController(rtol=1e-8, atol=1e-8)
        solution = dfx.diffeqsolve(
            term, dfx.Tsit5(), 0, 40, 0.1, start, rates, stepsize_controller=control
        )
        return solution.ys[-1, 0]

    solve = jax.jit(jax.value_and_grad(last_prey))
    starts = np.random.default_rng(0).uniform(0.5, 2, size=(100, 2))
    return lambda: [solve(np.array([1.5, 1.0, 3.0, 1.0]), start) for start in starts]


def numpyro() -> Program:
    """Samples a logistic regression with NUTS, and returns the posterior's means and deviations."""
    import numpyro as npr
    import numpyro.distributions as dist

    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 10)).astype(np.float32)
    y = random.uniform(size=1000) < 1 / (1 + np.exp(-x @ random.normal(size=10)))

    def model() -> None:
        scale = npr.sample("scale", dist.HalfNormal(1.0))
        weights = npr.sample("weights", dist.Normal(0, scale).expand([10]))
        npr.sample("y", dist.Bernoulli(logits=x @ weights), obs=y)

    def sample() -> list[jax.Array]:
        kernel = npr.infer.NUTS(model)
        chain = npr.infer.MCMC(kernel, num_warmup=500, num_samples=2000, progress_bar=False)
        chain.run(jax.random.key(0))
        weights = chain.get_samples()["weights"]
        return [weights.mean(axis=0), weights.std(axis=0)]

    return sample


# With each, how far the backends' results may differ. Chains that round differently part ways, so
# theirs agree only within the Monte Carlo error.
PROGRAMS = {"flax": (flax, 1e-3), "diffrax": (diffrax, 1e-6), "numpyro": (numpyro, 2e-2)}
