"""The exceptions of a session."""

from collections.abc import Iterable


class Error(Exception):
    """A model was refused, or a run failed."""

    __module__ = "downhaul"

    def __init__(self, message: str, code: str = "argument") -> None:
        super().__init__(message)
        self.code = code
        """The kind of problem, as the command line reports it: `import.op`, `size`, ..."""


class InvalidArgument(Error, ValueError):
    """An input or an option is not what was expected."""

    __module__ = "downhaul"


class OutOfMemory(Error, MemoryError):
    """A tensor would not fit in memory."""


def exception(code: str, message: str) -> Error:
    if code in ("argument", "input", "output", "size"):
        return InvalidArgument(message, code)
    return (OutOfMemory if code == "memory" else Error)(message, code)


def listed(names: Iterable[object]) -> str:
    """The first few of `names`, for a message."""
    quoted, most = [f"`{name}`" for name in names], 8
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest or "nothing"
