"""ONNX's own backend tests. Each is right, or is refused and listed in refused.txt."""

import re
import unittest
import warnings
from collections.abc import Callable
from pathlib import Path

import downhaul.backend
import numpy as np
import onnx.backend.test
import pytest

LINES = Path(__file__).with_name("refused.txt").read_text().splitlines()
REFUSED = {f"test_{name}_cpu" for line in LINES for name in line.partition("#")[0].split()}
DOWNLOADED = "OnnxBackendRealModelTest"
# They expect one sample of random numbers, or one of the results that ONNX leaves undefined for a
# float beyond an integer's range.
UNDEFINED = "bernoulli|training_dropout(?!.*zero_ratio)|cast(like)?_FLOAT(16)?_to_INT[24]"
# These miss ONNX's own tolerance, and are held to this one.
INEXACT = {
    # Where the exact result is 0, one side or the other has rounding errors.
    "stft_cpu": {"atol": 2.5e-4},
    "dft_inverse(_opset19)?_cpu": {"atol": 1e-6},
    # The result is one step of float16 away, and the tolerance is less than that.
    "attention_4d_causal_fp16_expanded": {"rtol": 2e-3},
    # Before opset 29, these spell out the logarithm of a sum that rounds to 1, and yet expect more.
    "logsoftmax_small_.*float16.*expanded(_ver18)?_cpu": {"atol": 1e-3},
    "logsoftmax_small_.*float32.*expanded(_ver18)?_cpu": {"atol": 1e-6},
    "logsoftmax_small_.*float64.*expanded(_ver18)?_cpu": {"atol": 1e-15},
}


def collect() -> dict[str, Callable[..., None]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        suites: dict[str, type[unittest.TestCase]]
        suites = onnx.backend.test.BackendTest(downhaul.backend, __name__).test_cases
    return {
        name: getattr(suite(name), name)
        for kind, suite in suites.items()
        for name in dir(suite)
        if kind != DOWNLOADED
        and re.fullmatch("test_.*_cpu", name)
        and not re.match(f"test_({UNDEFINED})", name)
    }


CASES = collect()


@pytest.mark.parametrize("name", CASES)
def test_case(name: str) -> None:
    if name in REFUSED:
        with pytest.raises(downhaul.Error):
            CASES[name]()
    else:
        bounds = (bound for start, bound in INEXACT.items() if re.match(f"test_{start}", name))
        CASES[name](**next(bounds, {}))


def test_the_list_names_only_cases_that_exist() -> None:
    assert REFUSED <= CASES.keys()


def test_a_single_node_runs() -> None:
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    outputs = downhaul.backend.run_node(node, [np.float32([5, 7]), np.float32(1)])
    assert outputs["c"].tolist() == outputs[0].tolist() == [4, 6]
    with pytest.raises(downhaul.InvalidArgument, match="expected CPU, found CUDA"):
        downhaul.backend.run_node(node, [np.float32(1)] * 2, device="CUDA")
