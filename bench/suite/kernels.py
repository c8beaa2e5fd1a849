"""Single kernels."""

import jax
import jax.numpy as jnp
import numpy as np
from workload import OnnxForm, Rng, Workload

from suite.layers import layer_norm, norm_params, normal
from suite.onnx_graph import Graph


def one_node(op: str, *args: np.ndarray) -> OnnxForm:
    """An ONNX model of one operator whose result has the shape of its first input."""
    g = Graph({f"arg{i}": x for i, x in enumerate(args)}, {})
    return g.finish((g(op, *g.feeds), args[0].shape))


def matmul_1024(rng: Rng) -> Workload:
    """f32 product of two 1024 x 1024 matrices."""
    args = normal(rng, 1024, 1024), normal(rng, 1024, 1024)
    return Workload(jnp.matmul, args, 5e-5, onnx_form=lambda: one_node("MatMul", *args))


def softmax(rng: Rng) -> Workload:
    """Softmax over the rows of a 2048 x 1024 matrix."""
    x = normal(rng, 2048, 1024, scale=2)
    return Workload(jax.nn.softmax, (x,), 2e-5, onnx_form=lambda: one_node("Softmax", x))


def layernorm(rng: Rng) -> Workload:
    """Layer normalisation of the rows of a 2048 x 768 matrix."""
    args = normal(rng, 2048, 768) + 1, *norm_params(rng, 768).values()
    return Workload(layer_norm, args, 2e-5, onnx_form=lambda: one_node("LayerNormalization", *args))
