"""Plants faults in ONNX models, and finds them by ONNX Runtime's values for the originals.

Usage: first_wrong_op.py BINARY
"""

import copy
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

Arrays = dict[str, np.ndarray]
Fault = Callable[[onnx.GraphProto], onnx.NodeProto]

FRAME = 'File "model.py", line 12, in forward'
# Its rows are the value of `squashed` on each trip.
LOOP = """
<ir_version: 9, opset_import: ["" : 18]>
main (float[8] x, float[8, 8] w, int64 trips) => (float[8] y, float[?, 8] rows) {
  [before] start = Relu(x)
  [loop] end, rows = Loop(trips, "", start) <body = body (int64 i, bool on, float[8] h)
      => (bool still, float[8] next, float[8] row) {
    still = Identity(on)
    [mix] mixed = MatMul(h, w)
    [squash] squashed = Tanh(mixed)
    [join] next = Add(squashed, x)
    row = Identity(squashed)
  }>
  [after] y = Neg(end)
}
"""


def all_values(model: onnx.ModelProto, inputs: Arrays) -> Arrays:
    model = copy.deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return dict(
        zip(
            names,
            onnxruntime.InferenceSession(model.SerializeToString()).run(names, inputs),
            strict=True,
        )
    )


def nth(graph: onnx.GraphProto, op: str, number: int) -> onnx.NodeProto:
    return [node for node in graph.node if node.op_type == op][number]


def retype(op: str, number: int, other: str) -> Fault:
    def alter(graph: onnx.GraphProto) -> onnx.NodeProto:
        node = nth(graph, op, number)
        node.op_type = other
        return node

    return alter


def softmax_on_another_axis(graph: onnx.GraphProto) -> onnx.NodeProto:
    node = nth(graph, "Softmax", 4)
    node.attribute[0].i = 2
    return node


def one_weight_slightly_off(graph: onnx.GraphProto) -> onnx.NodeProto:
    node = nth(graph, "MatMul", 39)
    held = next(tensor for tensor in graph.initializer if tensor.name == node.input[1])
    weights = numpy_helper.to_array(held).copy()
    weights[5, 7] += 0.01
    held.CopyFrom(numpy_helper.from_array(weights, held.name))
    return node


def inside_loop(fault: Fault) -> Fault:
    return lambda graph: fault(nth(graph, "Loop", 0).attribute[0].g)


def trials(
    binary: Path,
    name: str,
    model: onnx.ModelProto,
    inputs: Arrays,
    values: Arrays,
    faults: list[Fault],
) -> Iterator[bool]:
    def expect(model: onnx.ModelProto, values: Arrays) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, Path(folder, "model.onnx"))
            np.savez(Path(folder, "inputs.npz"), allow_pickle=False, **inputs)
            np.savez(Path(folder, "values.npz"), allow_pickle=False, **values)
            flags = ["--inputs", "inputs.npz", "--expect", "values.npz"]
            command = [str(binary), "run", "model.onnx", *flags]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)

    def judged(what: str, done: subprocess.CompletedProcess[str], is_right: bool) -> bool:
        print(f"{name}, {what}: {'ok' if is_right else 'FAILED'}")
        print("" if is_right else done.stdout + done.stderr, end="")
        return is_right

    results = {output.name: values[output.name] for output in model.graph.output}
    for what, subset in ("every value", values), ("only its results", results):
        done = expect(model, subset)
        yield judged(what, done, done.returncode == 0 and not done.stderr)
    for fault in faults:
        altered = copy.deepcopy(model)
        node = fault(altered.graph)
        node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=FRAME)
        done = expect(altered, values)
        is_named = f"node `{node.name}`" in done.stderr.partition("\n")[0]
        is_named &= "model.py:12" in done.stderr
        yield judged(f"a fault in {node.name}", done, done.returncode == 1 and is_named)


def minilm(binary: Path, file: str, faults: list[Fault]) -> Iterator[bool]:
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    tokens = np.random.default_rng(0).integers(1000, 20000, (2, 12))
    mask = (np.arange(12) < [[12], [5]]).astype(np.int64)
    inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens}
    return trials(binary, file, model, inputs, all_values(model, inputs), faults)


def loop(binary: Path) -> Iterator[bool]:
    model, random = onnx.parser.parse_model(LOOP), np.random.default_rng(0)
    x, w = (random.normal(0, 0.3, shape).astype(np.float32) for shape in ([8], [8, 8]))
    inputs = {"x": x, "w": w, "trips": np.array(50)}
    values = all_values(model, inputs)
    values["squashed"] = values["rows"]
    return trials(binary, "a loop", model, inputs, values, [inside_loop(retype("Tanh", 0, "Sin"))])


def main() -> int:
    binary = Path(sys.argv[1]).resolve()
    faults = [retype("Erf", 3, "Tanh"), softmax_on_another_axis, one_weight_slightly_off]
    quantized = minilm(binary, "model_quantized.onnx", [retype("Add", 40, "Sub")])
    return int(not all([*minilm(binary, "model.onnx", faults), *quantized, *loop(binary)]))


if __name__ == "__main__":
    sys.exit(main())
