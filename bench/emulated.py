#!/usr/bin/env python3
"""Compiles workloads for another processor, runs them through an emulator and checks the results.

Exit status: 0 if all are right; 1 if one failed or was wrong; 2 for bad usage.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import check
import tensors


def problem(binary: Path, cpu: str, runner: list[str], workload: Path) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        program, outputs = Path(folder, "program.dhl"), Path(folder, "outputs.safetensors")
        commands: list[list[str | Path]] = [
            [binary, "compile", workload / "program.mlir", "--cpu", cpu, "-o", program],
            [*runner, program, workload / "inputs.safetensors", outputs],
        ]
        for command in commands:
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                return f"exit status {done.returncode}: {done.stderr.strip()}"
        tolerances = json.loads((workload / "meta.json").read_text())["tolerances"]
        expected = tensors.load(workload / "expected.safetensors")
        return check.mismatch(tensors.load(outputs), expected, tolerances)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="downhaul")
    parser.add_argument("runner", type=shlex.split, help="a command that starts run_compiled")
    parser.add_argument("workloads", type=Path, nargs="+", help="folders that generate.py wrote")
    parser.add_argument("--cpu", default="aarch64")
    args = parser.parse_args()
    status = 0
    for workload in args.workloads:
        found = problem(args.binary.absolute(), args.cpu, args.runner, workload)
        print(f"{workload.name}: {found or 'right'}", flush=True)
        status |= found is not None
    return status


if __name__ == "__main__":
    sys.exit(main())
