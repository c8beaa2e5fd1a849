"""Runs the shared suites against a binary. Usage: suites.py BINARY SHARED"""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KNOWN = ["--known", str(Path(__file__).with_name("known-rounding.txt"))]
REFUSED = ["--known", str(Path(__file__).with_name("known-refusals.txt"))]
NATIVE_SUITES = ["interpret", "interpret/chlo", "interpret/quantized", "testdata*"]
NATIVE = ["conformance/run.py", *NATIVE_SUITES, "--engine", "native", *KNOWN]
# A third of them runs with the optional stages off as well.
PLAIN = [*NATIVE_SUITES[:-1], "testdata/chlo", "testdata/dynamic", "testdata/quantized"]
# Each is a script of the shared folder, and its arguments after the binary.
CONFORMANCE = [
    ["conformance/run.py", "verify*", "infer*", "testdata/dynamic", "bytecode", "--no-skip"],
    ["conformance/roundtrip.py"],
    ["conformance/run.py", "llvm", "llvm-strict", "lower", "--no-skip"],
    ["conformance/run.py", "interpret*", "testdata*", "--engine", "reference", *KNOWN],
    NATIVE,
    ["conformance/run.py", "interpret/parallel", "--engine", "native", *REFUSED],
    ["onnx/node_tests.py", "--least", "96"],
]

Verdict = tuple[str, bool]


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [str(part) for part in command], capture_output=True, text=True, check=False
    )


def conformance(binary: Path, shared: Path) -> Iterator[Verdict]:
    def judge(command: list[str], disabled: str) -> Verdict:
        script, *arguments = command
        start, setting = time.monotonic(), f"DOWNHAUL_DISABLE={disabled}"
        done = run("env", setting, sys.executable, shared / script, binary, *arguments)
        name = " ".join([setting, *command])
        print(f"{done.stdout}{done.stderr}{name} took {time.monotonic() - start:.0f} s", flush=True)
        return name, done.returncode == 0

    plain = ["conformance/run.py", *PLAIN, "--engine", "native", *KNOWN]
    runs = [*((command, "") for command in CONFORMANCE), (plain, "simplify,tune")]
    # Some of the scripts use only one core.
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(lambda given: judge(*given), runs)


def cases(binary: Path, shared: Path) -> Iterator[Verdict]:
    for path in sorted((shared / "cases").glob("*.mlir")):
        if path.name.endswith(".invalid.mlir"):
            yield path.name, run(binary, "check", path).returncode == 1
            continue
        for engine in ("reference", "native"):
            done = run(binary, "test", path, "--engine", engine)
            yield f"{path.name} on the {engine} engine", done.returncode == 0


def cores(binary: Path, shared: Path) -> Iterator[Verdict]:
    """Each `// cores: OP CORE...` line must match an op, in the order in which the ops end."""
    stamp = re.compile(r"^\s*\}\) .*downhaul\.core = \[(.*?)\]", re.MULTILINE)
    for path in sorted((shared / "cores").glob("*.mlir")):
        lines = re.findall(r"^// cores: \S+ (.*)$", path.read_text(), re.MULTILINE)
        printed = run(binary, "opt", path, "--pass", "classify-cores", "--generic").stdout
        found = [re.findall(r"\w+", entries) for entries in stamp.findall(printed)]
        yield path.name, bool(lines) and found == [line.split() for line in lines]


def forms(binary: Path, shared: Path) -> Iterator[Verdict]:
    """What other tools write is read. If it takes no inputs, both engines give one result."""
    for path in sorted((shared / "exports/forms").iterdir()):
        is_refused = path.name.endswith((".invalid.mlir", "transpose-rank3.json"))
        yield path.name, run(binary, "check", path).returncode == int(is_refused)
        if "@main()" in path.read_text():
            runs = [run(binary, "run", path, "--engine", it) for it in ("reference", "native")]
            agree = runs[0].stdout == runs[1].stdout and not any(it.returncode for it in runs)
            yield f"{path.name} on both engines", agree


def advice(binary: Path, shared: Path) -> Iterator[Verdict]:
    """Two of those files say what must be said of them."""
    said = run(binary, "run", shared / "exports/forms/find-nan-masked.mlir", "--find-nan")
    yield "find-nan-masked.mlir", said.returncode == 1 and "stablehlo.sqrt makes" in said.stderr
    said = run(binary, "check", shared / "exports/forms/suggestions.invalid.mlir")
    meant = re.findall(r"did you mean `(.*)`", said.stderr)
    yield "suggestions.invalid.mlir", meant == ["stablehlo.exponential", "chlo.erf"]


def differential(binary: Path, shared: Path) -> Iterator[Verdict]:
    scripts = {
        "xla.py": sorted((shared / "exports").glob("*.mlir")),
        "imported.py": [],
        "first_wrong_op.py": [],
        "rounding.py": [shared / "conformance", Path(KNOWN[1])],
    }
    for script, arguments in scripts.items():
        path = Path(__file__).parents[1] / "tests/differential" / script
        done = subprocess.run([sys.executable, path, binary, *arguments], check=False)
        yield script, done.returncode == 0


def main() -> int:
    binary, shared = (Path(argument).resolve(strict=True) for argument in sys.argv[1:])
    suites = cases, cores, forms, advice, differential, conformance
    verdicts = [verdict for suite in suites for verdict in suite(binary, shared)]
    failed = [name for name, passed in verdicts if not passed]
    for name in failed:
        print(f"FAILED {name}")
    print(f"{len(verdicts) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
