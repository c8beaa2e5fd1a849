"""Runs one node on downhaul and on ONNX Runtime, which defines the ops of its domain."""

import downhaul
import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper


def model_of(op, operands, outputs, attributes, is_open):
    """Operands in a tuple are constants, `None` is left out, and the others are inputs."""
    names = ["" if operand is None else f"x{port}" for port, operand in enumerate(operands)]
    feeds = {name: x for name, x in zip(names, operands, strict=True) if isinstance(x, np.ndarray)}
    constants = [
        numpy_helper.from_array(np.asarray(x[0]), name)
        for name, x in zip(names, operands, strict=True)
        if isinstance(x, tuple)
    ]

    def describe(name, x):
        # Sizes that are equal get one name, and the last size of floats stays fixed.
        kept = x.ndim - (x.dtype.kind == "f" or x.itemsize == 1)
        shape = [
            f"n{size}" if is_open and axis < kept else size for axis, size in enumerate(x.shape)
        ]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape)

    domain, _, op = op.rpartition(":")
    results = [f"y{port}" if port in outputs else "" for port in range(max(outputs) + 1)]
    node = helper.make_node(op, names, results, domain=domain or "com.microsoft", **attributes)
    node.domain = node.domain.replace("onnx", "")
    inputs = [describe(name, x) for name, x in feeds.items()]
    results = [helper.make_empty_tensor_value_info(name) for name in results if name]
    graph = helper.make_graph([node], "test", inputs, results, constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), feeds


@pytest.fixture
def agrees():
    """Floats may differ by `tolerance` times the largest, and integers by `steps`."""

    # With several threads, its LSTM quantizes each part of a batch by itself.
    alone = onnxruntime.SessionOptions()
    alone.intra_op_num_threads = 1

    def check(op, *operands, outputs=(0,), tolerance=2e-5, steps=0, also_open=False, **attributes):
        compared = attributes.pop("compared", range(len(outputs)))
        for is_open in {False, also_open}:
            model, feeds = model_of(op, operands, outputs, attributes, is_open)
            wanted = onnxruntime.InferenceSession(model, alone).run(None, feeds)
            results = downhaul.InferenceSession(model).run(None, feeds)
            for found, expected in ((results[port], wanted[port]) for port in compared):
                assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
                found, expected = found.astype(np.float64), expected.astype(np.float64)
                bound = steps if wanted[0].dtype.kind in "iu" else tolerance * abs(expected).max()
                assert abs(found - expected).max() <= bound

    return check


@pytest.fixture
def refusal():
    def run(op, *operands, **attributes):
        model, feeds = model_of(op, operands, (0,), attributes, False)
        with pytest.raises(downhaul.Error) as raised:
            downhaul.InferenceSession(model).run(None, feeds)
        return str(raised.value)

    return run


class Data:
    def __init__(self):
        self.random = np.random.default_rng(0)

    def __call__(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def ints(self, low, high, *shape, dtype=np.int32):
        return np.asarray(self.random.integers(low, high, shape), dtype)

    def bytes(self, *shape):
        return self.ints(0, 256, *shape, dtype=np.uint8)

    def weights(self, *shape):
        """Of 7 bits, with which ONNX Runtime's products do not saturate."""
        return self.ints(-64, 64, *shape, dtype=np.int8)

    def scales(self, *shape):
        return np.asarray(self.random.uniform(0.01, 0.03, shape), np.float32)


@pytest.fixture
def data():
    return Data()
