"""A Gemma-style decoder block with random weights."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workload import Rng, Workload

from suite.layers import MASKED, Params, normal, split_heads, weight

VOCABULARY, WIDTH, HIDDEN, LENGTH, WINDOW = 8192, 1024, 4096, 256, 128
HEADS, KV_HEADS, HEAD_SIZE = 8, 2, 128


def rms_norm(x: Array, scale: Array) -> Array:
    return x * lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6) * (1 + scale)


def rope(x: Array, positions: Array) -> Array:
    exponents = jnp.arange(0, HEAD_SIZE, 2, dtype=x.dtype) / HEAD_SIZE
    angles = positions[:, None, None] / 10_000**exponents
    sin, cos = jnp.sin(angles), jnp.cos(angles)
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def soft_cap(x: Array, cap: float) -> Array:
    return cap * jnp.tanh(x / cap)


def block(p: Params, tokens: Array, positions: Array) -> tuple[Array, Array]:
    x = p["embedding"][tokens] * WIDTH**0.5
    h = rms_norm(x, p["pre_attention"])
    limit = jnp.asarray(3, x.dtype)
    q, k, v = (lax.clamp(-limit, h @ p[name], limit) for name in "qkv")
    q = rope(split_heads(q, HEADS), positions).reshape(LENGTH, KV_HEADS, -1, HEAD_SIZE)
    k = rope(split_heads(k, KV_HEADS), positions)
    scores = soft_cap(jnp.einsum("qhgd,khd->hgqk", q * HEAD_SIZE**-0.5, k), 50)
    age = positions[:, None] - positions
    shares = jax.nn.softmax(jnp.where((age >= 0) & (age < WINDOW), scores, MASKED))
    mixed = jnp.einsum("hgqk,khd->qhgd", shares, split_heads(v, KV_HEADS)).reshape(LENGTH, -1)
    x += rms_norm(mixed @ p["out"], p["post_attention"])
    h = rms_norm(x, p["pre_mlp"])
    x += rms_norm((jax.nn.gelu(h @ p["gate"]) * (h @ p["up"])) @ p["down"], p["post_mlp"])
    return x, soft_cap(p["embedding"] @ rms_norm(x[-1], p["final"]), 30)


def gemma_block(rng: Rng) -> Workload:
    """Decoder block, 256 x 1024: gather, RMSNorm, RoPE, windowed GQA, clamp, soft caps, GeGLU."""
    matrices = {
        "q": (WIDTH, HEADS * HEAD_SIZE),
        "k": (WIDTH, KV_HEADS * HEAD_SIZE),
        "v": (WIDTH, KV_HEADS * HEAD_SIZE),
        "out": (HEADS * HEAD_SIZE, WIDTH),
        "gate": (WIDTH, HIDDEN),
        "up": (WIDTH, HIDDEN),
        "down": (HIDDEN, WIDTH),
    }
    p = {name: weight(rng, *shape) for name, shape in matrices.items()}
    for name in ("pre_attention", "post_attention", "pre_mlp", "post_mlp", "final"):
        p[name] = normal(rng, WIDTH, scale=0.1)
    p["embedding"] = normal(rng, VOCABULARY, WIDTH, scale=WIDTH**-0.5)
    tokens = rng.integers(VOCABULARY, size=LENGTH, dtype=np.int32)
    return Workload(block, (p, tokens, np.arange(LENGTH, dtype=np.int32)), 2e-4)
