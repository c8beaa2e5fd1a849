"""A JAX backend for CPUs. Select it with `JAX_PLATFORMS=downhaul`; no import is needed."""

import ctypes
from typing import NamedTuple

from downhaul import _library

__all__ = ["Statistics", "statistics"]


class Statistics(NamedTuple):
    """What the backend has done in this process."""

    compilations: int
    """Programs that were compiled."""
    memory_hits: int
    """Programs that an equal one, still in use, stood in for."""
    disk_hits: int
    """Programs that were loaded from the disk cache."""
    runs: int
    """Calls of compiled programs."""


def statistics() -> Statistics:
    """Counts the backend's work so far, which shows whether it is the one running a program."""
    counts = (ctypes.c_uint64 * len(Statistics._fields))()
    _library.load().downhaul_statistics(counts)
    return Statistics(*counts)
