from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np

from downhaul._options import Settings

VERSION: str

@final
class Stop:
    @property
    def is_on(self) -> bool: ...
    def turn(self, on: bool) -> None: ...

@final
class Session:
    def __new__(
        cls, source: bytes | str, settings: Settings, dtype_of: Callable[[str], np.dtype[Any]]
    ) -> Session: ...
    def inputs(self) -> list[tuple[str, str, list[int | str]]]: ...
    def outputs(self) -> list[tuple[str, str, list[int | str]]]: ...
    def run(
        self,
        values: Sequence[object],
        convert: Callable[[str, object, np.dtype[Any]], np.ndarray],
        stop: Stop | None,
        is_main_thread: bool,
    ) -> list[np.ndarray]: ...

def command(arguments: Sequence[str]) -> int: ...
def metadata(model: bytes) -> dict[str, Any]: ...
def statistics() -> list[int]: ...
def warm_up() -> None: ...
