"""Training steps. Each returns its optimiser state, which exposes the gradients to the check."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from workload import Rng, Workload

from suite.layers import (
    Params,
    affine_params,
    attention,
    causal,
    clearest,
    conv,
    dense,
    layer_norm,
    max_pool,
    norm_params,
    normal,
    split_heads,
    weight,
)  # fmt: skip

Model = Callable[[Any, Array], Array]


def loss_and_gradient(model: Model, p: Any, x: Array, labels: Array) -> tuple[Array, Any]:
    def cross_entropy(p: Any) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(model(p, x)), labels[..., None], -1).mean()

    return jax.value_and_grad(cross_entropy)(p)


def adam(rng: Rng, model: Model, p: Any, x: np.ndarray, labels: np.ndarray) -> Workload:
    """One step from a warm state: from zero moments Adam is sign(gradient), which is unstable."""

    def train_step(p: Any, m: Any, v: Any, count: Array, x: Array, labels: Array) -> Any:
        loss, gradient = loss_and_gradient(model, p, x, labels)
        count += 1
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, gradient)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, gradient)

        def update(p: Array, m: Array, v: Array) -> Array:
            return p - 1e-3 * (m / (1 - 0.9**count)) / (jnp.sqrt(v / (1 - 0.999**count)) + 1e-8)

        return loss, jax.tree.map(update, p, m, v), m, v, count

    _, gradient = jax.jit(loss_and_gradient, static_argnums=0)(model, p, x, labels)
    size = jax.tree.map(lambda g: float(f"{np.std(g):.1g}"), gradient)
    m = jax.tree.map(lambda p, s: normal(rng, *p.shape, scale=0.1 * s), p, size)
    v = jax.tree.map(lambda p, s: (0.5 + rng.random(p.shape, np.float32)) * 0.1 * s * s, p, size)
    return Workload(train_step, (p, m, v, np.int32(100), x, labels))


def mlp_adam(rng: Rng) -> Workload:
    """Adam step of a 784-1024-512-10 ReLU network, batch 128."""
    p = [affine_params(rng, *shape, gain=1.4) for shape in pairwise((784, 1024, 512, 10))]

    def model(p: list[Params], x: Array) -> Array:
        for layer in p[:-1]:
            x = jax.nn.relu(dense(x, layer))
        return dense(x, p[-1])

    pool = normal(rng, 256, 784)
    margins = np.minimum(*(np.abs(model(p[:depth], jnp.asarray(pool))).min(1) for depth in (1, 2)))
    return adam(
        rng, model, p, pool[clearest(margins, 128)], rng.integers(10, size=128, dtype=np.int32)
    )


def cnn_train(rng: Rng) -> Workload:
    """Momentum step of a CNN with two convolutions and max pools, batch 32 of 32 x 32 x 3."""
    p: Params = {
        "convs": [affine_params(rng, 3, 3, 3, 32), affine_params(rng, 3, 3, 32, 64)],
        "head": affine_params(rng, 8 * 8 * 64, 10),
    }

    def model(p: Params, x: Array) -> Array:
        for layer in p["convs"]:
            x = max_pool(jax.nn.relu(conv(x, layer["w"]) + layer["b"]))
        return dense(x.reshape(len(x), -1), p["head"])

    def margins(x: Any) -> Any:
        """Each image's least distance from a ReLU kink or a pooling tie that carries gradient."""
        least = np.inf
        for layer in p["convs"]:
            z = np.asarray(conv(x, layer["w"]) + layer["b"])
            corners = [z[:, i::2, j::2] for i in (0, 1) for j in (0, 1)]
            second, first = np.sort(corners, 0)[-2:]
            gaps = np.where(first > 0, first - np.maximum(second, 0), -first)
            least, x = np.minimum(least, gaps.min((1, 2, 3))), np.maximum(first, 0)
        return least

    def train_step(p: Params, velocity: Params, x: Array, labels: Array) -> Any:
        loss, gradient = loss_and_gradient(model, p, x, labels)
        velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradient)
        return loss, jax.tree.map(lambda p, v: p - 0.01 * v, p, velocity), velocity

    pool = normal(rng, 256, 32, 32, 3)
    velocity = jax.tree.map(lambda p: normal(rng, *p.shape, scale=0.01), p)
    labels = rng.integers(10, size=32, dtype=np.int32)
    return Workload(train_step, (p, velocity, pool[clearest(margins(pool), 32)], labels))


def transformer_train(rng: Rng) -> Workload:
    """Adam step of a 2-layer, 256-wide causal language model, batch 8 x 64."""
    vocabulary, width, heads, length = 1024, 256, 4, 64
    p = {
        "tokens": normal(rng, vocabulary, width),
        "positions": normal(rng, length, width, scale=0.1),
        "layers": [
            {
                "norm1": norm_params(rng, width),
                "qkv": weight(rng, width, 3 * width),
                "out": affine_params(rng, width, width),
                "norm2": norm_params(rng, width),
                "up": affine_params(rng, width, 4 * width),
                "down": affine_params(rng, 4 * width, width),
            }
            for _ in range(2)
        ],
        "norm": norm_params(rng, width),
        "head": weight(rng, width, vocabulary),
    }

    def model(p: Params, tokens: Array) -> Array:
        x = p["tokens"][tokens] + p["positions"]
        for layer in p["layers"]:
            qkv = layer_norm(x, **layer["norm1"]) @ layer["qkv"]
            q, k, v = (split_heads(part, heads) for part in jnp.split(qkv, 3, -1))
            x += dense(attention(q, k, v, causal(length)), layer["out"])
            x += dense(
                jax.nn.gelu(dense(layer_norm(x, **layer["norm2"]), layer["up"])), layer["down"]
            )
        return layer_norm(x, **p["norm"]) @ p["head"]

    text = rng.integers(vocabulary, size=(8, length + 1), dtype=np.int32)
    return adam(rng, model, p, text[:, :-1], text[:, 1:])
