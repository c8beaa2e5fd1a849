"""Building blocks shared by the workloads."""

import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tensors
from huggingface_hub import hf_hub_download
from jax import Array, lax
from workload import Rng

Params = dict[str, Any]
MASKED = -1e30


def pretrained(repository: str) -> Params:
    return tensors.load(Path(hf_hub_download(repository, "model.safetensors")))


def normal(rng: Rng, *shape: int, scale: float = 1.0) -> np.ndarray:
    return rng.standard_normal(shape, np.float32) * np.float32(scale)


def weight(rng: Rng, *shape: int, gain: float = 1.0) -> np.ndarray:
    """A variance-preserving matrix or convolution kernel with its outputs on the last axis."""
    return normal(rng, *shape, scale=gain / math.sqrt(math.prod(shape[:-1])))


def affine_params(rng: Rng, *shape: int, gain: float = 1.0) -> Params:
    return {"w": weight(rng, *shape, gain=gain), "b": normal(rng, shape[-1], scale=0.1)}


def norm_params(rng: Rng, width: int) -> Params:
    return {"scale": 1 + normal(rng, width, scale=0.1), "bias": normal(rng, width, scale=0.1)}


def clearest(margins: Array, count: int) -> np.ndarray:
    """Indices of the examples furthest from a tie, so that rounding cannot flip a decision."""
    return np.sort(np.argsort(-np.asarray(margins))[:count])


def dense(x: Array, p: Params) -> Array:
    return x @ p["w"] + p["b"]


def conv(x: Array, kernel: Array, stride: int = 1, padding: Any = "SAME", groups: int = 1) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=layout, feature_group_count=groups
    )


def max_pool(x: Array, size: int = 2, stride: int = 2, pad: int = 0) -> Array:
    padding = ((0, 0), (pad, pad), (pad, pad), (0, 0))
    return lax.reduce_window(
        x, -np.inf, lax.max, (1, size, size, 1), (1, stride, stride, 1), padding
    )


def layer_norm(x: Array, scale: Array, bias: Array, epsilon: float = 1e-5) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    return centred * lax.rsqrt(variance + epsilon) * scale + bias


def split_heads(x: Array, heads: int) -> Array:
    return x.reshape(*x.shape[:-1], heads, -1)


def attention(q: Array, k: Array, v: Array, visible: Array | None = None) -> Array:
    """Takes [..., token, head, feature] and returns the heads joined."""
    scores = jnp.einsum("...qhd,...khd->...hqk", q, k) / math.sqrt(q.shape[-1])
    if visible is not None:
        scores = jnp.where(visible, scores, MASKED)
    mixed = jnp.einsum("...hqk,...khd->...qhd", jax.nn.softmax(scores), v)
    return mixed.reshape(*mixed.shape[:-2], -1)


def causal(length: int) -> Array:
    return jnp.tril(jnp.ones((length, length), bool))
