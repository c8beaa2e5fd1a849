"""ResNet-18 with its pretrained weights."""

import jax
import numpy as np
from jax import Array, lax
from workload import OnnxForm, Rng, Workload

from suite.layers import Params, conv, max_pool, normal, pretrained
from suite.onnx_graph import Graph

BLOCKS = [(f"layer{s}.{b}", 2 if s > 1 and b == 0 else 1) for s in (1, 2, 3, 4) for b in (0, 1)]
NORM_PARTS = ("weight", "bias", "running_mean", "running_var")


def classify(p: Params, image: Array) -> Array:
    def unit(x: Array, conv_name: str, norm_name: str, stride: int) -> Array:
        kernel = p[f"{conv_name}.weight"]
        pad = kernel.shape[0] // 2
        scale, bias, mean, variance = (p[f"{norm_name}.{part}"] for part in NORM_PARTS)
        x = conv(x, kernel, stride, [(pad, pad)] * 2)
        return (x - mean) * (scale * lax.rsqrt(variance + 1e-5)) + bias

    x = max_pool(jax.nn.relu(unit(image, "conv1", "bn1", 2)), size=3, stride=2, pad=1)
    for at, stride in BLOCKS:
        y = jax.nn.relu(unit(x, f"{at}.conv1", f"{at}.bn1", stride))
        y = unit(y, f"{at}.conv2", f"{at}.bn2", 1)
        if stride > 1:
            x = unit(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
        x = jax.nn.relu(x + y)
    return x.mean((1, 2)) @ p["fc.weight"] + p["fc.bias"]


def onnx_form(p: Params, image: np.ndarray) -> OnnxForm:
    g = Graph({"image": image}, p)

    def unit(x: str, conv_name: str, norm_name: str, stride: int) -> str:
        pad = p[f"{conv_name}.weight"].shape[-1] // 2
        x = g("Conv", x, f"{conv_name}.weight", strides=[stride] * 2, pads=[pad] * 4)
        return g("BatchNormalization", x, *(f"{norm_name}.{part}" for part in NORM_PARTS))

    x = g("Relu", unit("image", "conv1", "bn1", 2))
    x = g("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for at, stride in BLOCKS:
        y = g("Relu", unit(x, f"{at}.conv1", f"{at}.bn1", stride))
        y = unit(y, f"{at}.conv2", f"{at}.bn2", 1)
        if stride > 1:
            x = unit(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
        x = g("Relu", g("Add", y, x))
    pooled = g("Flatten", g("GlobalAveragePool", x))
    return g.finish((g("Gemm", pooled, "fc.weight", "fc.bias", transB=1), (1, 1000)))


def resnet18(rng: Rng) -> Workload:
    """ResNet-18, pretrained: one 224 x 224 image."""
    stored = {k: v for k, v in pretrained("timm/resnet18.a1_in1k").items() if v.ndim}
    p = {k: v.transpose(2, 3, 1, 0) if v.ndim == 4 else v.T for k, v in stored.items()}
    patches = normal(rng, 1, 14, 14, 3).repeat(16, 1).repeat(16, 2)
    image = patches + normal(rng, 1, 224, 224, 3, scale=0.2)
    channels_first = image.transpose(0, 3, 1, 2)
    return Workload(classify, (p, image), 2e-5, onnx_form=lambda: onnx_form(stored, channels_first))
