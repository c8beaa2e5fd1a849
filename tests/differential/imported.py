"""Imports C and Rust into the llvm dialect, and has `mlir-opt` judge downhaul's round trip.

    imported.py BINARY [SOURCE...]

Each C file is compiled at -O0, at -O2 and with -g, and each Rust crate with and without debug
information. Without sources, those in `sources` beside this script are taken. CFLAGS are passed on.
"""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

C_SETTINGS = [["-O0"], ["-O2"], ["-O0", "-g"], ["-O2", "-g"]]
RUST_SETTINGS = [[], ["-O"], ["-O", "-g"]]


def output(*command: object, given: str = "") -> str:
    parts = [str(part) for part in command]
    done = subprocess.run(parts, input=given, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{parts[0]}: {done.stderr[:2000]}")
    return done.stdout


def compilations(source: Path) -> Iterator[list[str]]:
    if source.suffix == ".rs":
        for setting in RUST_SETTINGS:
            yield ["rustc", "--edition=2021", "--crate-type=lib", "--emit=llvm-ir=-", *setting]
    else:
        flags = shlex.split(os.environ.get("CFLAGS", ""))
        for setting in C_SETTINGS:
            yield ["clang-22", "-S", "-emit-llvm", "-o", "-", *flags, *setting]


def seen_by_mlir(text: str) -> str:
    """Locations have a meaning only if they hold debug information."""
    shown = ["--mlir-print-debuginfo"] if "#llvm.di_subprogram" in text else []
    return output("mlir-opt-22", "--mlir-print-op-generic", *shown, given=text)


def check(binary: str, compilation: list[str], source: Path) -> None:
    importer = ["mlir-translate-22", "--import-llvm", "--mlir-print-debuginfo"]
    imported = output(*importer, given=output(*compilation, source))
    output(binary, "check", "-", given=imported)
    expected = seen_by_mlir(imported)
    for form in [], ["--generic"]:
        if seen_by_mlir(output(binary, "opt", "-", *form, given=imported)) != expected:
            raise RuntimeError(f"`downhaul opt {' '.join(form)}` has changed it")


def main() -> int:
    binary, *named = sys.argv[1:]
    sources = [Path(name) for name in named] or sorted(
        Path(__file__).with_name("sources").iterdir()
    )
    cases = [(compilation, source) for source in sources for compilation in compilations(source)]
    failed = 0
    for compilation, source in cases:
        try:
            check(binary, compilation, source)
        except RuntimeError as error:
            print(f"{shlex.join(compilation)} {source}: {error}")
            failed += 1
    print(f"{len(cases) - failed} of {len(cases)} modules are read and printed back unchanged")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
