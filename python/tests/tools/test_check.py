"""`downhaul.check`"""

import downhaul
import jax
import onnx.parser
import pytest

BROKEN = """func.func @main(%x: tensor<2xf32>) -> tensor<3xf32> {
  %0 = stablehlo.exp %x : tensor<2xf32>
  %1 = stablehlo.reshape %x : (tensor<2xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}"""


@pytest.mark.parametrize("wrap", [str, str.encode, lambda text: bytearray(text.encode())])
def test_every_error_of_a_text_has_its_place(wrap):
    unknown, count = downhaul.check(wrap(BROKEN))
    assert unknown[:4] == (
        "error",
        "unknown-op",
        "unknown op `stablehlo.exp`",
        ["did you mean `stablehlo.exponential`?"],
    )
    assert (count.code, count.line, count.column) == ("stablehlo.reshape.C2", 3, 8)
    assert "%1 = stablehlo.reshape %x" in str(count)


def test_a_path_names_a_file(tmp_path):
    path = tmp_path / "modèle.mlir"
    assert [found.code for found in downhaul.check(path)] == ["file"]
    path.write_text(BROKEN)
    assert [found.file for found in downhaul.check(path)] == [str(path)] * 2


def test_a_warning_is_returned_too():
    text = """func.func @main(%x: tensor<2xf32>) -> tensor<i32> {
      %0 = stablehlo.custom_call @f(%x) {has_side_efect = true} : (tensor<2xf32>) -> tensor<i32>
      return %0 : tensor<i32>
    }"""
    assert [found.severity for found in downhaul.check(text)] == ["warning"]


def test_what_jax_writes_is_valid_until_it_is_cut_short():
    exported = jax.export.export(jax.jit(jax.numpy.tanh), platforms=["cpu"])(1.0)
    assert downhaul.check(exported.mlir_module()) == []
    assert downhaul.check(exported.mlir_module_serialized) == []
    [error] = downhaul.check(exported.mlir_module_serialized[:-9])
    assert (error.severity, error.line) == ("error", None)


def test_an_onnx_model_is_imported():
    text = '<ir_version: 9, opset_import: ["" : 18]> g (float[2] x) => (float[2] y) { y = %s(x) }'
    valid, invalid = (onnx.parser.parse_model(text % op) for op in ("Relu", "Rellu"))
    assert downhaul.check(valid.SerializeToString()) == []
    assert [found.code for found in downhaul.check(invalid.SerializeToString())] == ["unknown-op"]


def test_anything_else_is_refused():
    with pytest.raises(TypeError, match="not int"):
        downhaul.check(3)
