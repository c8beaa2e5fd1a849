"""`check`: the verifier, for an exporter's tests."""

import os
from typing import Literal, NamedTuple

from downhaul import _native


class Diagnostic(NamedTuple):
    """An error or a warning. It prints as the command line shows it."""

    severity: Literal["error", "warning"]
    code: str
    """The kind of problem, such as `stablehlo.gather.C13` or `syntax`."""
    message: str
    notes: list[str]
    file: str | None
    line: int | None
    """From 1, like `column`. Only a place in a text has them."""
    column: int | None
    text: str
    """The whole report, with the line of the program."""

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}: " if self.line else ""
        return f"<{place}{self.severity}[{self.code}]: {self.message}>"


def check(program: str | bytes | bytearray | memoryview | os.PathLike[str]) -> list[Diagnostic]:
    """Verifies a program, and returns its errors and warnings in the order of its text.

    A `str` is MLIR text, never a path. Bytes are text, bytecode, a portable artifact, a serialised
    `jax.export` function or an ONNX model. A `pathlib.Path` names a file of any of these.
    """
    if isinstance(program, bytearray | memoryview):
        program = bytes(program)
    if not isinstance(program, str | bytes | os.PathLike):
        raise TypeError(f"expected text, bytes or a path, not {type(program).__name__}")
    return [Diagnostic(**fields) for fields in _native.check(program)]
