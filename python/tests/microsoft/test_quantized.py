"""Ops on quantized tensors and on blocks of weights."""

import ml_dtypes
import numpy as np
import pytest


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize(("depth", "block"), [(96, 32), (100, 16), (200, 128)])
@pytest.mark.parametrize("level", [0, 4])
def test_blocks(agrees, data, bits, depth, block, level):
    blocks = -(-depth // block)
    weights = [(data.bytes(24, blocks, block * bits // 8),), (data.scales(24, blocks),)]
    # Where activations may be rounded to 8 bits, the two engines need not both do so.
    options = {"K": depth, "N": 24, "bits": bits, "block_size": block, "accuracy_level": level}
    options["tolerance"] = 2e-2 if level else 2e-5
    agrees("MatMulNBits", data(1, depth), *weights, **options)
    zeros = (data.bytes(24, -(-blocks * bits // 8)),)
    operands = [data(2, 5, depth), *weights, zeros, None, (data(24),)]
    agrees("MatMulNBits", *operands, **options, also_open=True)


def test_blocks_with_real_zero_points_halves_and_reordered_groups(agrees, data):
    x, weights, scales = data(3, 64), (data.bytes(24, 2, 16),), data.scales(24, 2)
    options = {"K": 64, "N": 24, "bits": 4, "block_size": 32}
    agrees("MatMulNBits", x, weights, (scales,), (8 + data(24, 2),), **options)
    agrees("MatMulNBits", np.float16(x), weights, (np.float16(scales),), **options, tolerance=2e-3)
    agrees("MatMulNBits", x, weights, (scales,), None, (data.ints(0, 2, 64),), **options)


@pytest.mark.parametrize("bits", [4, 8])
def test_gathering_bytes(agrees, data, bits):
    table, scales = (data.bytes(10, 6 * bits),), (data.scales(10, 3),)
    indices = data.ints(-10, 10, 2, 5, dtype=np.int64)
    options = {"bits": bits, "block_size": 16, "also_open": True}
    agrees("GatherBlockQuantized", table, indices, scales, **options)
    zeros = (data.bytes(10, -(-3 * bits // 8)),)
    agrees("GatherBlockQuantized", table, indices, scales, zeros, **options)


@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (1, 0), (0, 0)])
def test_gathering_nibbles(agrees, data, gathered, blocked):
    blocks = [2 if axis == blocked else 20 for axis in range(2)]
    table, zeros = (data.ints(-8, 8, *shape, dtype=ml_dtypes.int4) for shape in ([20, 20], blocks))
    operands = [(table,), data.ints(-20, 20, 3, 2), (data.scales(*blocks),), (zeros,)]
    options = {"gather_axis": gathered, "quantize_axis": blocked, "block_size": 16}
    agrees("GatherBlockQuantized", *operands, **options)


def parameters(scale, zero):
    return [(np.float32(scale),), (np.uint8(zero),)]


def test_elementwise(agrees, data):
    x, y = [data.bytes(2, 4, 6, 5), *parameters(0.02, 120)], [data.bytes(5), *parameters(0.03, 9)]
    out = parameters(0.04, 100)
    agrees("QLinearAdd", *x, *y, *out, steps=1)
    agrees("QLinearMul", *x, *y, *out, steps=1)
    agrees("QLinearSigmoid", *x, *parameters(1 / 256, 0), steps=1)
    agrees("QLinearLeakyRelu", *x, *out, alpha=0.2, steps=1)
    agrees("QLinearWhere", data(6, 1) > 0, *x, *y, *out, steps=1)
    agrees("QLinearSoftmax", *x, *parameters(1 / 256, 0), axis=1, opset=13, steps=1)
    agrees("QLinearSoftmax", *x, *parameters(1 / 256, 0), axis=2, opset=11, steps=1)
    agrees("QLinearConcat", *out, *x, data.bytes(2, 3, 6, 5), *y[1:], axis=1, steps=1)
    agrees("DequantizeLinear", *x)
    agrees("QuantizeLinear", data(3, 4), *out)


@pytest.mark.parametrize("last", [0, 1])
def test_images(agrees, data, last):
    x, out = [data.bytes(2, 8, 8, 8), *parameters(0.02, 120)], parameters(0.03, 100)
    agrees("QLinearGlobalAveragePool", *x, *out, channels_last=last, steps=1)
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    agrees("QLinearAveragePool", *x, *out, **window, channels_last=last, steps=1)
    agrees("NhwcMaxPool", x[0], **window)
    kernel = [(data.weights(16, 8, 3, 2),), (data.scales(16) / 9,), (np.zeros(16, np.int8),)]
    bias = (data.ints(-999, 999, 16),)
    agrees("QLinearConv", *x, *kernel, *out, bias, **window, channels_last=last, steps=1)


@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm(agrees, data, transposed):
    lhs = [data.bytes(*(9, 32)[:: 1 - 2 * transposed]), *parameters(0.02, 120)]
    rhs = [(data.weights(*(32, 20)[:: 1 - 2 * transposed]),), (data.scales(20),)]
    operands = [*lhs, *rhs, (data.weights(20),), (data.ints(-999, 999, 20),)]
    options = {"transA": transposed, "transB": transposed, "alpha": 0.5}
    agrees("QGemm", *operands, **options)
    agrees("QGemm", *operands, *parameters(0.1, 128), **options, steps=1)


def test_products_into_floats(agrees, data):
    weights, scales, bias = (data.weights(32, 20),), (data.scales(20),), (data(20),)
    zeros = (data.ints(-3, 3, 20, dtype=np.int8),)
    agrees("DynamicQuantizeMatMul", data(2, 9, 32), weights, scales, zeros, bias, also_open=True)
    operands = [data.bytes(2, 9, 32), weights, data.scales(), scales, np.array(7, np.uint8)]
    agrees("MatMulIntegerToFloat", *operands, zeros, bias, also_open=True)


@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize("per_column", [False, True])
def test_lstm(agrees, data, direction, per_column):
    count = 1 + (direction == "bidirectional")
    weights = [(data.weights(count, size, 64),) for size in (12, 16)]
    shape = (count, 64) if per_column else (count,)
    scaling = [(data.scales(*shape) / 4,), (np.zeros(shape, np.int8),)] * 2
    state = [data(count, 2, 16), data(count, 2, 16)]
    operands = [data(5, 2, 12), *weights, (data(count, 128),), None, *state, None, *scaling]
    # A state that lies on the edge between two bytes may fall either way.
    options = {"hidden_size": 16, "direction": direction, "tolerance": 2e-3}
    agrees("DynamicQuantizeLSTM", *operands, **options, outputs=(0, 1, 2))
