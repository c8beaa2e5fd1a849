"""Reads MLIR's own tests of arith, scf, memref, vector and llvm, beside `mlir-opt`.

    dialects.py BINARY MLIR_TESTS [--dialect NAME] [--files PATTERN] [--show]

MLIR_TESTS is `mlir/test` of the LLVM release that `mlir-opt` comes from. Each function is judged
alone, with the aliases and symbols that it names. Those with scalable vectors, test ops or the ops
of a GPU are left out.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

MLIR_OPT = os.environ.get("MLIR_OPT", "mlir-opt-22")
FOLDERS = {
    "arith": ["Dialect/Arith", "Conversion/ArithToLLVM"],
    "scf": ["Dialect/SCF", "Conversion/SCFToControlFlow"],
    "memref": ["Dialect/MemRef", "Conversion/MemRefToLLVM"],
    "vector": ["Dialect/Vector", "Conversion/VectorToLLVM"],
    "llvm": ["Dialect/LLVMIR", "Target/LLVMIR"],
}
FOREIGN = (
    r"\b(test|test_\w+|transform|gpu|nvvm|nvgpu|rocdl|xevm|omp|acc|arm_\w+|amx|x86vector|vcix)\.\w"
)
SCALABLE = r"vector<[\dx ]*\[|vscale"
LEFT_OUT = re.compile(f"{FOREIGN}|{SCALABLE}")
SEPARATOR = "// -----"
NAME = re.compile(r'[@#!][\w$.-]+|@"[^"]*"')


@dataclass(frozen=True)
class Unit:
    """A function with what it needs, or one invalid case."""

    place: str
    text: str


def top_level(chunk: str) -> list[str]:
    """The aliases and the ops of a chunk, without comments."""
    items: list[str] = []
    depth = 0
    for line in chunk.splitlines():
        bare = re.sub(r'"(\\.|[^"\\])*"', lambda found: "_" * len(found[0]), line).split("//")[0]
        if not bare.strip():
            continue
        starts = re.match(r'\s*([#!][\w$.-]+\s*=|"?(\w+\.\w+|module)\b|%|\{-#)', line)
        if depth <= 0 and (starts or not items):
            items.append("")
        items[-1] += line[: len(bare)] + "\n"
        depth += sum(map(bare.count, "({[")) - sum(map(bare.count, ")}]"))
    return items


def functions(chunk: str) -> Iterator[tuple[str, str]]:
    items = top_level(chunk)
    defined = {name[0]: at for at, item in enumerate(items) if (name := NAME.search(item))}
    for at, item in enumerate(items):
        name = re.search(r"\b(?:func|llvm)\.func\b[^@]*(@[^\s(]+)", item)
        if not name:
            continue
        needed, pending = {at}, [at]
        while pending:
            named = {defined.get(word, at) for word in NAME.findall(items[pending.pop()])}
            pending += named - needed
            needed |= named
        yield name[1], "".join(items[index] for index in sorted(needed))


def units(files: Sequence[Path], invalid: bool) -> list[Unit]:
    found = []
    for file in files:
        for chunk in file.read_text(errors="replace").split(SEPARATOR):
            if invalid and "expected-error" in chunk:
                found.append(Unit(file.name, chunk))
            elif not invalid:
                found += [Unit(f"{file.name} {name}", text) for name, text in functions(chunk)]
    return [unit for unit in found if not LEFT_OUT.search("".join(top_level(unit.text)))]


def upstream(texts: Sequence[str], *options: str) -> list[str]:
    """What `mlir-opt` prints for each text, which is nothing if it refuses it."""
    command = [MLIR_OPT, "--split-input-file", f"--output-split-marker={SEPARATOR}", *options]
    done = subprocess.run(
        command, input=f"\n{SEPARATOR}\n".join(texts), capture_output=True, text=True, check=False
    )
    printed = done.stdout.split(SEPARATOR)
    if len(printed) == len(texts):
        return [text.strip() for text in printed]
    half = len(texts) // 2
    return upstream(texts[:half], *options) + upstream(texts[half:], *options) if half else [""]


def ours(binary: str, texts: Sequence[str]) -> list[str]:
    """The first error in each text, or nothing."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.mlir") for index in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        done = subprocess.run(
            [binary, "check", "--format=json", *files], stdout=subprocess.PIPE, check=False
        )
    errors = [""] * len(texts)
    for found in reversed(json.loads(done.stdout)["diagnostics"] if texts else []):
        if found["severity"] == "error":
            index = int(Path(found["file"]).stem)
            line = texts[index].splitlines()[found["line"] - 1].strip()
            errors[index] = f"{found['code']}: {found['message']}\n        {line[:200]}"
    return errors


def printed(binary: str, text: str, *options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [binary, "opt", "-", *options], input=text, capture_output=True, text=True, check=False
    )


def show(title: str, faults: Sequence[tuple[Unit, str]]) -> None:
    kinds = Counter(fault.splitlines()[0][:70] for _, fault in faults)
    for kind, count in kinds.most_common():
        unit, fault = next(pair for pair in faults if pair[1].startswith(kind))
        print(f"  {title} {count} x {unit.place}: {fault}")


def judge(binary: str, name: str, files: Sequence[Path], verbose: bool) -> bool:
    candidates = units(files, invalid=False)
    expected = upstream([unit.text for unit in candidates], "--mlir-print-op-generic")
    valid = [(unit, text) for unit, text in zip(candidates, expected, strict=True) if text]
    errors = ours(binary, [unit.text for unit, _ in valid])
    refused = [(unit, error) for (unit, _), error in zip(valid, errors, strict=True) if error]
    read = [pair for pair, error in zip(valid, errors, strict=True) if not error]

    changed = []
    for form in ([], ["--generic"]):
        again = upstream(
            [printed(binary, unit.text, *form).stdout for unit, _ in read],
            "--mlir-print-op-generic",
        )
        changed += [
            (unit, unit.place)
            for (unit, before), after in zip(read, again, strict=True)
            if before != after
        ]

    cases = units([file for file in files if "invalid" in file.name], invalid=True)
    cases = [
        unit
        for unit, text in zip(cases, upstream([unit.text for unit in cases]), strict=True)
        if not text
    ]
    verdicts = ours(binary, [unit.text for unit in cases])
    missed = [
        (unit, unit.text.strip()) for unit, error in zip(cases, verdicts, strict=True) if not error
    ]

    print(
        f"{name}: {len(read)} of {len(valid)} functions read",
        f"({len(read) / max(len(valid), 1):.1%}), {len(changed)} changed by printing,",
        f"{len(cases) - len(missed)} of {len(cases)} invalid cases refused",
    )
    if verbose:
        for title, faults in [("refused", refused), ("changed", changed), ("missed", missed)]:
            show(title, faults)
    return len(read) >= 0.9 * len(valid) and not changed and not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("tests", type=Path)
    parser.add_argument("--dialect", choices=FOLDERS, action="append")
    parser.add_argument("--files", default="*.mlir", help="only the files with such names")
    parser.add_argument("--show", action="store_true", help="list each kind of difference")
    options = parser.parse_args()
    passed = []
    for name in options.dialect or FOLDERS:
        files = [
            file
            for folder in FOLDERS[name]
            for file in sorted((options.tests / folder).glob(options.files))
        ]
        passed.append(judge(options.binary, name, files, options.show))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
