"""Runs ONNX and StableHLO models on the CPU, through the interface of ONNX Runtime.

It is also a JAX backend, which needs no import: select it with `JAX_PLATFORMS=downhaul`.
"""

from typing import NamedTuple

from downhaul import _native
from downhaul._check import Diagnostic, check
from downhaul._errors import Error, InvalidArgument
from downhaul._explain import Page, explain
from downhaul._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_all_providers,
    get_available_providers,
    get_device,
    set_default_logger_severity,
    set_seed,
)
from downhaul._session import InferenceSession, ModelMetadata, NodeArg

__all__ = [
    "Diagnostic",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "ModelMetadata",
    "NodeArg",
    "Page",
    "RunOptions",
    "SessionOptions",
    "Statistics",
    "check",
    "explain",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_seed",
    "statistics",
]
__version__ = _native.VERSION


class Statistics(NamedTuple):
    """What the JAX backend has done in this process."""

    compilations: int
    """Programs that were compiled."""
    memory_hits: int
    """Programs that an equal one, still in use, stood in for."""
    disk_hits: int
    """Programs that were loaded from a cache on disk, or from a serialized executable."""
    runs: int
    """Calls of compiled programs."""


def statistics() -> Statistics:
    """Counts the JAX backend's work so far, which shows whether it is the one running a program."""
    return Statistics(*_native.statistics())
