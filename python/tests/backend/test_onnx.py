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
# Their expected results are one sample of random numbers, or their models must be downloaded.
RANDOM = re.compile(r"test_(bernoulli|training_dropout(?!.*zero_ratio))")
DOWNLOADED = "OnnxBackendRealModelTest"


def collect() -> dict[str, Callable[[], None]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        suites: dict[str, type[unittest.TestCase]]
        suites = onnx.backend.test.BackendTest(downhaul.backend, __name__).test_cases
    return {
        name: getattr(suite(name), name)
        for kind, suite in suites.items()
        for name in dir(suite)
        if kind != DOWNLOADED and re.fullmatch("test_.*_cpu", name) and not RANDOM.match(name)
    }


CASES = collect()


@pytest.mark.parametrize("name", CASES)
def test_case(name: str) -> None:
    if name in REFUSED:
        with pytest.raises(downhaul.Error):
            CASES[name]()
    else:
        CASES[name]()


def test_the_list_names_only_cases_that_exist() -> None:
    assert REFUSED <= CASES.keys()


def test_a_single_node_runs() -> None:
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    outputs = downhaul.backend.run_node(node, [np.float32([5, 7]), np.float32(1)])
    assert outputs["c"].tolist() == outputs[0].tolist() == [4, 6]
    with pytest.raises(downhaul.InvalidArgument, match="expected CPU, found CUDA"):
        downhaul.backend.run_node(node, [np.float32(1)] * 2, device="CUDA")
