"""The shared library that holds the PJRT plugin and the command line."""

import ctypes
import functools
from pathlib import Path


def path() -> str:
    (found,) = (Path(__file__).parent / "_native").glob("*.so")
    return str(found)


@functools.cache
def load() -> ctypes.CDLL:
    return ctypes.CDLL(path())
