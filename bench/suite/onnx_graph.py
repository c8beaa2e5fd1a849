"""A minimal ONNX graph builder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from workload import OnnxForm

OPSET, IR_VERSION = 20, 9


class Graph:
    """Weights become initializers, as in an exported model, so a runtime may pre-pack them."""

    def __init__(self, feeds: Mapping[str, np.ndarray], weights: Mapping[str, np.ndarray]) -> None:
        self.feeds = dict(feeds)
        self.constants = dict(weights)
        self.nodes: list[onnx.NodeProto] = []

    def constant(self, value: Any) -> str:
        name = f"c{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def multi(self, op: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Adds a node with `count` outputs; an input that is not a name becomes a constant."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        outputs = [f"v{len(self.nodes)}_{i}" for i in range(count)]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        return self.multi(op, 1, *inputs, **attributes)[0]

    def finish(self, *outputs: tuple[str, Sequence[int]]) -> OnnxForm:
        """Names the f32 outputs, given with their shapes, result0, result1, ..."""
        results = []
        for i, (value, shape) in enumerate(outputs):
            self.nodes.append(helper.make_node("Identity", [value], [f"result{i}"]))
            results.append(
                helper.make_tensor_value_info(f"result{i}", onnx.TensorProto.FLOAT, shape)
            )
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        used = {name for node in self.nodes for name in node.input}
        constants = [numpy_helper.from_array(x, k) for k, x in self.constants.items() if k in used]
        graph = helper.make_graph(self.nodes, "main", inputs, results, constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION), self.feeds
