"""What goes into a run, and what comes out."""

import gc
import tracemalloc
from pathlib import Path
from typing import Any

import downhaul
import ml_dtypes
import numpy as np
import onnx.parser
import pytest
from downhaul import InferenceSession, InvalidArgument


def feed(batch: int) -> dict[str, Any]:
    x = np.arange(2 * batch, dtype=np.float32).reshape(batch, 2)
    return {"x": x, "scale": np.full((batch, 1), 3, np.float32)}


def identity(tensor: str) -> InferenceSession:
    ty = f"tensor<{tensor}>"
    return InferenceSession(f"func.func @main(%x: {ty}) -> {ty} {{ return %x : {ty} }}".encode())


def test_a_session_describes_itself_as_onnx_runtime_does(affine: Path) -> None:
    session = InferenceSession(affine)
    described = [(value.name, value.type, value.shape) for value in session.get_inputs()]
    assert described == [
        ("x", "tensor(float)", ["batch", 2]),
        ("scale", "tensor(float)", ["batch", 1]),
    ]
    assert [(value.name, value.shape) for value in session.get_outputs()] == [
        ("y", ["batch", 2]),
        ("total", []),
    ]
    metadata = session.get_modelmeta()
    assert (metadata.producer_name, metadata.graph_name) == ("tests", "affine")
    assert metadata.custom_metadata_map == {"kind": "affine"}
    assert identity("?x3xi1").get_inputs() == [("arg0", "tensor(bool)", [None, 3])]


def test_one_session_takes_every_size(affine: Path) -> None:
    session = InferenceSession(affine, threads=2)
    for batch in [3, 0, 1, 1000, 17]:
        y, total = session.run(None, feed(batch))
        np.testing.assert_array_equal(y, feed(batch)["x"] * 3 + np.float32([1, 2]), strict=True)
        np.testing.assert_array_equal(total, y.sum(), strict=True)
    assert [array.shape for array in session.run(["total", "y"], feed(2))] == [(), (2, 2)]
    assert len(session.run([], feed(2))) == 2


def test_a_size_may_come_from_data() -> None:
    text = """<ir_version: 9, opset_import: ["" : 18]>
        ones (int64[1] shape) => (float[n] y)
        { y = ConstantOfShape<value = float[1] {1}>(shape) }"""
    session = InferenceSession(onnx.parser.parse_model(text).SerializeToString())
    for size in [4, 0, 70_000]:
        np.testing.assert_array_equal(session.run(None, {"shape": [size]})[0], np.ones(size))
    with pytest.raises(MemoryError):
        session.run(None, {"shape": [1 << 45]})
    with pytest.raises(InvalidArgument, match="-3"):
        session.run(None, {"shape": [-3]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"z": 1}, "there is no input `z`; the model takes `x`, `scale`"),
        ({"x": np.zeros((2, 2))}, "input `x`: expected an array of float32, found one of float64"),
        ({"x": None}, "input `x`: expected an array of float32, found a NoneType"),
        ({"x": [[1, 2], [3]]}, "input `x`: expected an array of float32, found a list that is no"),
        ({"x": np.zeros((2, 3), "f")}, r"`x`: expected tensor<\?x2xf32>, found tensor<2x3xf32>"),
        ({"x": np.zeros(4, "f")}, r"`x`: expected tensor<\?x2xf32>, found tensor<4xf32>"),
        (
            {"x": np.zeros((5, 2), "f")},
            "`batch` is 5 in dimension 0 of input `x`, but 2 in dimension 0 of input `scale`",
        ),
    ],
)
def test_a_wrong_input_says_what_was_expected(affine: Path, change: Any, message: str) -> None:
    with pytest.raises(InvalidArgument, match=message):
        InferenceSession(affine).run(None, feed(2) | change)


def test_other_mistakes_say_what_was_expected(affine: Path) -> None:
    session = InferenceSession(affine)
    with pytest.raises(ValueError, match="the feed lacks `scale`; the model takes `x`, `scale`"):
        session.run(None, {"x": feed(1)["x"]})
    with pytest.raises(InvalidArgument, match="no output `z`; the model returns `y`, `total`"):
        session.run(["z"], feed(1))
    with pytest.raises(TypeError, match="expected a list"):
        session.run("y", feed(1))
    with pytest.raises(TypeError, match="expected a dict, found a list"):
        session.run(None, list(feed(1).values()))
    with pytest.raises(InvalidArgument, match="numbers that it cannot hold"):
        identity("2xi8").run(None, {"arg0": [1, 300]})


def test_an_array_may_lie_in_memory_in_any_way() -> None:
    session, values = identity("2x3xi32"), np.arange(6, dtype=np.int32).reshape(2, 3)
    misaligned = np.frombuffer(b"\0" + values.tobytes(), np.int32, offset=1).reshape(2, 3)
    reversed_twice = values[::-1].copy()[::-1]
    layouts = [np.asfortranarray(values), values.astype(">i4"), misaligned, reversed_twice]
    for given in [*layouts, values.tolist(), memoryview(values)]:
        np.testing.assert_array_equal(session.run(None, {"arg0": given})[0], values, strict=True)


@pytest.mark.parametrize(
    ("element", "dtype", "spelled"),
    [
        ("i1", np.bool_, "bool"),
        ("ui16", np.uint16, "uint16"),
        ("f16", np.float16, "float16"),
        ("f64", np.float64, "double"),
        ("complex<f32>", np.complex64, "complex64"),
        ("bf16", ml_dtypes.bfloat16, "bfloat16"),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn, "float8e4m3fn"),
        ("i4", ml_dtypes.int4, "int4"),
    ],
)
def test_element_types(element: str, dtype: Any, spelled: str) -> None:
    session, values = identity(f"3x{element}"), np.array([0, 1, -2]).astype(dtype)
    assert session.get_outputs()[0].type == f"tensor({spelled})"
    np.testing.assert_array_equal(session.run(None, {"arg0": values})[0], values, strict=True)


def test_inputs_are_not_copied_and_outputs_are_the_callers_own() -> None:
    session, values = identity("1000000xf32"), np.ones(1_000_000, np.float32)
    values.flags.writeable = False
    tracemalloc.start()
    (first,) = session.run(None, {"arg0": values})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < values.nbytes / 10
    view = first[10:]
    view += 1
    del first
    (second,) = session.run(None, {"arg0": values})
    del session
    gc.collect()
    assert (view == 2).all() and (second == 1).all() and (values == 1).all()


def test_random_numbers_are_new_unless_seeded() -> None:
    text = """<ir_version: 9, opset_import: ["" : 18]>
        noise () => (float[8] y) { y = RandomUniform<shape = [8]>() }"""
    model = onnx.parser.parse_model(text).SerializeToString()

    def draws(seed: int | None) -> list[bytes]:
        session = downhaul.InferenceSession(model, seed=seed)
        return [session.run(None, {})[0].tobytes() for _ in range(2)]

    assert draws(7) == draws(7)
    assert len({*draws(None), *draws(None), *draws(7)}) == 6
