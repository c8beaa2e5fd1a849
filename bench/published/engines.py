"""Opens an ONNX model on each engine, as a function from named arrays to named arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Model:
    inputs: frozenset[str]
    call: Callable[[Arrays], Arrays]

    def __call__(self, **offered: np.ndarray) -> Arrays:
        """Exports of one network differ in their inputs, so those that it lacks are left out."""
        return self.call({name: offered[name] for name in self.inputs})


def _of_session(session: Any) -> Model:
    names = [output.name for output in session.get_outputs()]
    inputs = frozenset(value.name for value in session.get_inputs())
    return Model(inputs, lambda given: dict(zip(names, session.run(names, given), strict=True)))


def _downhaul(path: Path, threads: int) -> Model:
    import downhaul

    return _of_session(downhaul.InferenceSession(path, threads=threads))


def _onnxruntime(path: Path, threads: int) -> Model:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return _of_session(onnxruntime.InferenceSession(path, options))


def _openvino(path: Path, threads: int) -> Model:
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        # Otherwise it computes in bf16 where the processor can.
        "INFERENCE_PRECISION_HINT": "f32",
    }
    compiled = openvino.compile_model(path, "CPU", settings)

    def call(given: Arrays) -> Arrays:
        results = compiled(given, share_inputs=True)
        return {name: array for port, array in results.items() for name in port.names}

    # A port also bears the names of the values that were merged into it.
    ports = [min(port.names, key=lambda name: "/" in name) for port in compiled.inputs]
    return Model(frozenset(ports), call)


ENGINES = {"downhaul": _downhaul, "ORT": _onnxruntime, "OpenVINO": _openvino}
