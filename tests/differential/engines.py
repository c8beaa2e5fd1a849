"""Runs a program with the `downhaul` command."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

ENGINES = ("native", "reference")


class Refused(Exception):
    """The command exited with status 1; this holds its standard error."""


def run(binary: str, text: str, inputs: Sequence[np.ndarray], engine: str) -> list[np.ndarray]:
    """The results of the program in `text`."""
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "in.npz"), Path(folder, "out.npz")
        named = {f"arg{number}": np.asarray(x, order="C") for number, x in enumerate(inputs)}
        # Only npz has complex128, and only safetensors has bfloat16.
        if any(np.iscomplexobj(x) for x in inputs):
            np.savez(given, *inputs)
        else:
            given = given.with_suffix(".safetensors")
            safetensors.numpy.save_file(named, given)
        command = [
            binary,
            "run",
            "-",
            "--engine",
            engine,
            f"--inputs={given}",
            f"--outputs={found}",
        ]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        if done.returncode == 1:
            raise Refused(done.stderr)
        done.check_returncode()
        with np.load(found) as results:
            return [results[f"result{number}"] for number in range(len(results))]


def distance(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, relative to the largest expected magnitude."""
    if found.shape != expected.shape:
        return np.inf
    wide = np.result_type(expected.dtype, np.float64)
    return float(np.abs(found.astype(wide) - expected).max() / np.abs(expected).max())
