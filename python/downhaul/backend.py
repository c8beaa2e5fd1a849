"""downhaul as an `onnx.backend`. It needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from downhaul import InferenceSession, InvalidArgument


class PreparedModel(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in order. The outputs can be indexed in both ways."""
        names = [value.name for value in self.session.get_inputs()]
        outputs = self.session.run(None, _by_name(names, inputs), **kwargs)
        return namedtupledict("Outputs", [value.name for value in self.session.get_outputs()])(
            *outputs
        )


class DownhaulBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        """Compiles `model`. Further arguments are those of `InferenceSession`."""
        if not cls.supports_device(device):
            raise InvalidArgument(f"the device: expected CPU, found {device}")
        return PreparedModel(InferenceSession(model.SerializeToString(), **kwargs))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Compiles one node for these inputs, in the newest opset or in `opset_version`."""
        feed = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(value) for name, value in feed.items()}
        declared = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(
            onnx.helper.make_graph([node], node.op_type, declared, results),
            opset_imports=[onnx.helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else inputs
    if len(values) != len(names):
        message = f"the number of inputs: expected {len(names)}, found {len(values)}"
        raise InvalidArgument(message, "input")
    return dict(zip(names, values, strict=True))


is_compatible = DownhaulBackend.is_compatible
prepare = DownhaulBackend.prepare
run_model = DownhaulBackend.run_model
run_node = DownhaulBackend.run_node
supports_device = DownhaulBackend.supports_device
