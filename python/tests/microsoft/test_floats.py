"""Normalisation, activations and fused products."""

import numpy as np
import pytest


def test_norms(agrees, data):
    x, skip, (scale, offset, bias) = data(2, 5, 24), data(2, 5, 24), [(v,) for v in data(3, 24)]
    agrees("onnx:SimplifiedLayerNormalization", x, scale, axis=-1, epsilon=1e-3)
    agrees("SkipLayerNormalization", x, skip, scale, offset, bias, outputs=(0, 3), also_open=True)
    agrees("SkipLayerNormalization", x, skip[0], scale, epsilon=0.1)
    agrees("SkipSimplifiedLayerNormalization", x, skip, scale, bias, outputs=(0, 3), also_open=True)


def test_embeddings(agrees, data):
    ids, segments, mask = data.ints(0, 30, 2, 5), data.ints(0, 2, 2, 5), np.int32(np.tri(2, 5, 2))
    words, places, kinds, affine = (data(30, 8),), (data(9, 8),), (data(2, 8),), [(data(8),)] * 2
    whole = [ids, segments, words, places, kinds, *affine, mask]
    agrees("EmbedLayerNormalization", *whole, outputs=(0, 1, 2), also_open=True)
    positions = data.ints(0, 9, 1, 5)
    plain = [ids, None, words, places, None, *affine, None, positions]
    agrees("EmbedLayerNormalization", *plain, outputs=(0, 1))


def test_quantized_embeddings(agrees, data):
    ids, segments, mask = data.ints(0, 30, 2, 5), data.ints(0, 2, 2, 5), np.int32(np.tri(2, 5, 2))
    tables = [(data.bytes(*shape),) for shape in [(30, 8), (9, 8), (2, 8), (8,), (8,)]]
    scales, zeros = ([(make(),) for _ in tables] for make in (data.scales, data.bytes))
    operands = [ids, segments, *tables, mask, *scales, *zeros]
    agrees("QEmbedLayerNormalization", *operands, outputs=(0, 1), also_open=True)


def test_activations(agrees, data):
    x, bias = data(2, 3, 8), (data(8),)
    agrees("Gelu", x)
    agrees("BiasGelu", x, bias)
    agrees("FastGelu", x)
    agrees("FastGelu", x, bias)
    agrees("QuickGelu", x)
    agrees("QuickGelu", x, alpha=1.0)


@pytest.mark.parametrize(
    ("lhs", "rhs", "options"),
    [
        ((2, 5, 4), (4, 6), {"alpha": 0.5}),
        ((2, 4, 5), (2, 6, 4), {"transA": 1, "transB": 1}),
        ((5, 2, 3, 4), (6, 2, 3, 4), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
    ],
)
def test_transposed_products(agrees, data, lhs, rhs, options):
    agrees("FusedMatMul", data(*lhs), data(*rhs), **options)


def test_products_with_an_activation(agrees, data):
    gemm = [data(5, 4), (data(6, 4),), (data(6),)]
    agrees("FusedGemm", *gemm, transB=1, activation="LeakyRelu", activation_alpha=0.1)
    agrees("FusedGemm", *gemm, transB=1, activation="Tanh")
    convolution = [data(1, 3, 6, 6), (data(4, 3, 3, 3),), (data(4),)]
    agrees("FusedConv", *convolution, activation="Clip", activation_params=[-1.0, 2.0])
    agrees("FusedConv", *convolution, data(1, 4, 4, 4), activation="Relu")
