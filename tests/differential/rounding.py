#!/usr/bin/env python3
"""Measures the cases whose expected values hold one engine's rounding against wider precision.

It prints the list of those cases with each one's errors, and fails if an engine's is not small.
"""

from __future__ import annotations

import argparse
import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path

import engines
import numpy as np

# In units of the type's epsilon times the largest magnitude in the result.
ORDINARY_ERROR = 4.0


def solve_from_the_right(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    x = np.zeros_like(b)
    for j in range(a.shape[-1]):
        known = (x[..., :j] * a[:, None, :j, j]).sum(-1)
        x[..., j] = (b[..., j] - known) / a[:, None, j, j]
    return x


def grouped_dilated_convolution(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    channels = np.repeat(x, 4, axis=1)
    return np.sum([channels[..., 2 * k : 2 * k + 5] * kernel[..., k] for k in range(3)], axis=0)


# What each case computes. Its inputs arrive as `np.longdouble` or `np.clongdouble`.
TRUTHS: dict[str, Callable[..., np.ndarray]] = {
    "cosh_float32_20_20_chlo": np.cosh,
    "sinh_float32_20_20_chlo": np.sinh,
    "triangular_solve_float32_2_8_8_float32_2_10_8": solve_from_the_right,
    "fft_complex64_14_15_16_17": lambda x: np.fft.irfftn(x, (15, 16, 32), (1, 2, 3)),
    "fft_complex128_14_15_16_17": lambda x: np.fft.irfft(x, 33),
    "fft_float32_14_15_16_17": np.fft.rfft,
    "fft_float64_14_15_16_17": np.fft.rfft,
    "conv_general_dilated_float32_2_3_9_float32_12_1_3": grouped_dilated_convolution,
    "cumlogsumexp_float32_8_9": lambda x: np.logaddexp.accumulate(x[::-1])[::-1],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the downhaul command")
    parser.add_argument("conformance", type=Path, help="the folder of the conformance corpus")
    parser.add_argument("known", type=Path, help="the list of cases")
    options = parser.parse_args()
    sys.path.append(str(options.conformance))
    cases = importlib.import_module("corpus").load(["testdata"])
    are_ordinary = True
    for name in re.findall(r"^testdata/(\S+)", options.known.read_text(), re.MULTILINE):
        *ours, theirs = errors(options.binary, cases[f"testdata/{name}"].text, TRUTHS[name])
        print(f"testdata/{name}  # {ours[0]:.2f}, {ours[1]:.2f}; expected {theirs:.2f}")
        are_ordinary &= all(error <= ORDINARY_ERROR for error in ours)
    return 0 if are_ordinary else 1


def errors(binary: str, text: str, truth: Callable[..., np.ndarray]) -> list[float]:
    """Of each engine, and then of the case's expected value."""
    # The inputs become arguments, or the compiler could fold the case away.
    call = re.search(r"(%\w+)(?::\d)? = call @inputs\(\) : \(\) -> \(?(.*?)\)?\n", text)
    assert call, "every case calls @inputs"
    types = call[2].split(", ")
    arguments = ", ".join(f"%in{number}: {ty}" for number, ty in enumerate(types))
    names = ", ".join(f"%in{number}" for number in range(len(types)))
    passed = f"{call[1]}:{len(types)} = stablehlo.optimization_barrier {names} : {call[2]}\n"
    program = text.replace(call[0], passed).replace("@main()", f"@main({arguments})")
    program = re.sub(r"stablehlo.custom_call @check.*", "", program)

    def constants(function: str) -> list[np.ndarray]:
        renamed = text.replace("@main", "@test").replace(f"@{function}", "@main")
        return engines.run(binary, renamed, [], "reference")

    inputs, (expected,) = constants("inputs"), constants("expected")
    true = truth(*(x.astype(np.result_type(x, np.longdouble)) for x in inputs))
    results = [engines.run(binary, program, inputs, engine)[0] for engine in engines.ENGINES]
    return [engines.distance(x, true) / float(np.finfo(x.dtype).eps) for x in [*results, expected]]


if __name__ == "__main__":
    sys.exit(main())
