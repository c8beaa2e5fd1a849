"""downhaul as an `onnx.backend`. It needs the `onnx` package."""

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from downhaul import InferenceSession, InvalidArgument, SessionOptions


class PreparedModel(BackendRep):
    """A session takes and returns a sequence `x` as the tensors `x.0`, `x.1` and so on.

    Their number is fixed, so a model that takes sequences is compiled for each set of lengths.
    """

    def __init__(self, model: onnx.ModelProto, arguments: dict[str, Any]) -> None:
        constants = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in constants]
        self._inputs = [value.name for value in inputs]
        self._sequences = [value.name for value in inputs if _is_sequence(value.type)]
        self._outputs = [value.name for value in model.graph.output]
        self._model, self._arguments = model.SerializeToString(), arguments
        self._sessions: dict[tuple[int, ...], InferenceSession] = {}
        if not self._sequences:
            self._session(())

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name or in order. The outputs can be indexed in both ways."""
        feed, lengths = dict(_by_name(self._inputs, inputs)), []
        for name in self._sequences:
            tensors = feed.pop(name, None)
            if not isinstance(tensors, list | tuple):
                message = f"expected a list of arrays, found a {type(tensors).__name__}"
                raise InvalidArgument(f"input `{name}`: {message}", "input")
            feed |= {f"{name}.{at}": tensor for at, tensor in enumerate(tensors)}
            lengths.append(len(tensors))
        session = self._session(tuple(lengths))
        names = [value.name for value in session.get_outputs()]
        found = dict(zip(names, session.run(None, feed, **kwargs), strict=True))
        outputs = [found[name] if name in found else _items(found, name) for name in self._outputs]
        return namedtupledict("Outputs", self._outputs)(*outputs)

    def _session(self, lengths: tuple[int, ...]) -> InferenceSession:
        if lengths not in self._sessions:
            options = copy.copy(self._arguments.get("sess_options") or SessionOptions())
            for name, length in zip(self._sequences, lengths, strict=True):
                options.add_free_dimension_override_by_name(name, length)
            arguments: dict[str, Any] = self._arguments | {"sess_options": options}
            self._sessions[lengths] = InferenceSession(self._model, **arguments)
        return self._sessions[lengths]


class DownhaulBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        """Compiles `model`. Further arguments are those of `InferenceSession`."""
        if not cls.supports_device(device):
            raise InvalidArgument(f"the device: expected CPU, found {device}")
        # ONNX's test runner passes a case's tolerances on.
        arguments = {name: value for name, value in kwargs.items() if name not in ("atol", "rtol")}
        return PreparedModel(model, arguments)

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


def _is_sequence(ty: onnx.TypeProto) -> bool:
    held = ty.optional_type.elem_type if ty.HasField("optional_type") else ty
    return held.HasField("sequence_type")


def _items(outputs: Mapping[str, np.ndarray], sequence: str) -> list[np.ndarray]:
    names = (f"{sequence}.{at}" for at in itertools.count())
    return [outputs[name] for name in itertools.takewhile(outputs.__contains__, names)]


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
