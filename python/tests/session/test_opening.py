"""The kinds of model that a session takes and refuses, and its options."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import downhaul
import numpy as np
import pytest
from downhaul import InferenceSession, InvalidArgument, SessionOptions

FEED = {"x": [[1, 2]], "scale": [[2]]}


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "downhaul", *map(str, arguments)], check=True)


def test_every_form_of_a_model_gives_the_same(affine: Path) -> None:
    text, compiled, nameless = (affine.with_name(name) for name in ["a.mlir", "a.dhl", "blob"])
    command("import", affine, "-o", text)
    command("compile", affine, "-o", compiled)
    nameless.write_bytes(affine.read_bytes())
    in_memory = [affine.read_bytes(), bytearray(text.read_bytes())]
    for model in [affine, str(affine), nameless, text, compiled, *in_memory]:
        session = InferenceSession(model)
        assert session.run(["y"], FEED)[0].tolist() == [[3, 6]]
        assert session.run(["y"], {"x": [[0, 0]] * 3, "scale": [[1]] * 3})[0].shape == (3, 2)


def test_only_a_dhl_path_may_bring_machine_code(count_down: Path) -> None:
    compiled = count_down.with_suffix(".dhl")
    command("compile", count_down, "-o", compiled)
    with pytest.raises(InvalidArgument, match="only from a path that ends in .dhl"):
        InferenceSession(compiled.read_bytes())
    for name in ["model.mlir", "model.onnx", "model.dhl.bin"]:
        compiled.with_name(name).write_bytes(compiled.read_bytes())
        with pytest.raises(downhaul.Error):
            InferenceSession(compiled.with_name(name))


@pytest.mark.parametrize(
    "how", [["--stop-after", stage] for stage in ["tune", "place", "generate"]] + [["--to", "llvm"]]
)
def test_low_level_code_is_refused(count_down: Path, how: list[str]) -> None:
    lowered = count_down.with_name("lowered.mlir")
    command("opt", count_down, *how, "-o", lowered)
    for model in [lowered, lowered.read_bytes()]:
        with pytest.raises(downhaul.Error) as refusal:
            InferenceSession(model)
        assert refusal.value.code == "low-level"


def test_what_is_no_model_is_an_error(affine: Path) -> None:
    with pytest.raises(FileNotFoundError):
        InferenceSession(affine.with_name("absent.onnx"))
    with pytest.raises(IsADirectoryError):
        InferenceSession(affine.parent)
    with pytest.raises(TypeError, match="the path or the bytes of a model, found a NoneType"):
        InferenceSession(None)
    for damaged in [b"", b"\xff\xfe\x00", affine.read_bytes()[:60]]:
        with pytest.raises(downhaul.Error):
            InferenceSession(damaged)


def test_the_options_of_onnx_runtime_are_taken(affine: Path) -> None:
    options = SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 2, 3
    options.graph_optimization_level = downhaul.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_free_dimension_override_by_name("batch", 1)
    providers = [("CUDAExecutionProvider", {"device_id": 0}), *downhaul.get_available_providers()]
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = InferenceSession(affine, sess_options=options, providers=providers)
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_inputs()[0].shape == [1, 2]
    assert session.run(["total"], FEED, downhaul.RunOptions()) == [9]


def test_options_of_another_class_give_their_attributes(count_down: Path) -> None:
    with pytest.warns(UserWarning, match="only the attributes"):
        session = InferenceSession(count_down, SimpleNamespace(intra_op_num_threads=3))
    assert session.get_session_options().intra_op_num_threads == 3
    with pytest.raises(TypeError, match="expected SessionOptions, found a list"):
        InferenceSession(count_down, ["CPUExecutionProvider"])


def test_an_option_that_changes_results_is_followed_or_refused(count_down: Path) -> None:
    options = SessionOptions()
    with pytest.raises(InvalidArgument, match="cannot follow"):
        options.add_session_config_entry("optimization.enable_gelu_approximation", "1")
    with pytest.raises(AttributeError):
        options.intra_op_threads = 2
    with pytest.raises(InvalidArgument, match="threads: expected a number from 0"):
        InferenceSession(count_down, threads=-1)

    double = b"""func.func @main(%x: tensor<f32>) -> tensor<f32> {
        %y = stablehlo.add %x, %x : tensor<f32>  return %y : tensor<f32> }"""
    tiny = {"arg0": np.float32(1e-42)}
    assert InferenceSession(double, options).run(None, tiny)[0] > 0
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    assert InferenceSession(double, options).run(None, tiny)[0] == 0
    command("compile", count_down, "-o", count_down.with_suffix(".dhl"))
    with pytest.raises(InvalidArgument, match="of a compiled program are fixed"):
        InferenceSession(count_down.with_suffix(".dhl"), options)


def test_neither_jax_nor_onnx_is_needed(affine: Path, script: Callable[[str], str]) -> None:
    printed = script(f"""
        import sys
        sys.modules.update(jax=None, onnx=None, ml_dtypes=None)
        import downhaul
        print(downhaul.InferenceSession("affine.onnx").run(None, {FEED})[1])
    """)
    assert printed == "9.0\n"
