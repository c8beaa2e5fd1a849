"""Small models, and a way to run a script in a process of its own."""

import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import onnx.parser
import pytest

AFFINE = """
<ir_version: 9, opset_import: ["" : 18], producer_name: "tests", metadata_props: ["kind": "affine"]>
affine (float[batch, 2] x, float[batch, 1] scale) => (float[batch, 2] y, float total)
<float[2] bias = {1, 2}>
{
    scaled = Mul(x, scale)
    y = Add(scaled, bias)
    total = ReduceSum<keepdims = 0>(y)
}
"""

COUNT_DOWN = """
func.func @main(%n: tensor<i64> {downhaul.name = "n"}) -> tensor<f32> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %one = stablehlo.constant dense<1> : tensor<i64>
  %start = stablehlo.constant dense<0.0> : tensor<f32>
  %r:2 = stablehlo.while(%i = %n, %x = %start) : tensor<i64>, tensor<f32> cond {
    %more = stablehlo.compare NE, %i, %zero : (tensor<i64>, tensor<i64>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %less = stablehlo.subtract %i, %one : tensor<i64>
    %next = stablehlo.cosine %x : tensor<f32>
    stablehlo.return %less, %next : tensor<i64>, tensor<f32>
  }
  return %r#1 : tensor<f32>
}
"""


@pytest.fixture
def affine(tmp_path: Path) -> Path:
    """`y = x * scale + [1, 2]`, and its `total`."""
    onnx.save(onnx.parser.parse_model(AFFINE), tmp_path / "affine.onnx")
    return tmp_path / "affine.onnx"


@pytest.fixture
def count_down(tmp_path: Path) -> Path:
    """Takes the cosine `n` times, which for a negative `n` is for ever."""
    (tmp_path / "count_down.mlir").write_text(COUNT_DOWN)
    return tmp_path / "count_down.mlir"


@pytest.fixture
def script(tmp_path: Path) -> Callable[[str], str]:
    """Returns what a script prints, which must succeed without a word on standard error."""

    def run(text: str) -> str:
        command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(text)]
        done = subprocess.run(
            command, cwd=tmp_path, text=True, capture_output=True, timeout=60, check=False
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
