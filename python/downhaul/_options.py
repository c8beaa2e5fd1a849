"""The options that code for ONNX Runtime passes.

One that only tunes ONNX Runtime is accepted, and has no effect. One that would change a result is
followed or refused: these classes have slots, so even an unknown attribute is an error.
"""

import copy
import enum
import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from downhaul import _native
from downhaul._errors import InvalidArgument

CPU = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[Any, Any]]]

_FLUSH_SUBNORMALS = "session.set_denormal_as_zero"
_TUNING = (
    "memory.enable_memory_arena_shrinkage",
    "session.disable_prepacking",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.intra_op_thread_affinities",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
)
_default_seed: int | None = None


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Configured:
    """What both kinds of options have: settings for a log, and entries by key."""

    __slots__ = ("_entries", "log_severity_level", "log_verbosity_level", "logid")

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._entries: Mapping[str, str] = {}

    def _add(self, key: str, value: str, followed: Sequence[str] = ()) -> None:
        if key not in (*_TUNING, *followed):
            raise InvalidArgument(f"downhaul cannot follow the configuration entry `{key}`")
        self._entries = {**self._entries, key: value}

    def _get(self, key: str) -> str:
        if key not in self._entries:
            raise InvalidArgument(f"there is no configuration entry `{key}`")
        return self._entries[key]


class SessionOptions(_Configured):
    """How to open a model. Of the attributes, only `intra_op_num_threads` has an effect."""

    __slots__ = (
        "_dimensions",
        "enable_cpu_mem_arena",
        "enable_mem_pattern",
        "enable_mem_reuse",
        "enable_profiling",
        "execution_mode",
        "execution_order",
        "graph_optimization_level",
        "inter_op_num_threads",
        "intra_op_num_threads",
        "optimized_model_filepath",
        "profile_file_prefix",
        "use_deterministic_compute",
        "use_per_session_threads",
    )

    def __init__(self) -> None:
        super().__init__()
        self.intra_op_num_threads = 0
        """The most threads that a run uses; 0 is one for each core."""
        self.inter_op_num_threads = 0
        self.enable_cpu_mem_arena = self.enable_mem_pattern = self.enable_mem_reuse = True
        self.enable_profiling = self.use_deterministic_compute = False
        self.use_per_session_threads = True
        self.execution_mode = ExecutionMode.ORT_SEQUENTIAL
        self.execution_order = ExecutionOrder.DEFAULT
        self.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
        self.optimized_model_filepath = ""
        self.profile_file_prefix = "onnxruntime_profile_"
        self._dimensions: Mapping[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Compiles for one size of a symbolic dimension."""
        self._dimensions = {**self._dimensions, name: _natural(f"the size of `{name}`", size)}

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key == _FLUSH_SUBNORMALS and value not in ("0", "1"):
            raise InvalidArgument(f"`{key}`: expected '0' or '1', found {value!r}")
        self._add(key, value, followed=[_FLUSH_SUBNORMALS])

    def get_session_config_entry(self, key: str) -> str:
        return self._get(key)


class RunOptions(_Configured):
    """How to make a run. Of the attributes, only `terminate` has an effect."""

    __slots__ = ("_stop", "only_execute_path_to_fetches")

    def __init__(self) -> None:
        super().__init__()
        self.only_execute_path_to_fetches = False
        self._stop = _native.Stop()

    @property
    def terminate(self) -> bool:
        """While this is true, every run with these options ends with an error."""
        return self._stop.is_on

    @terminate.setter
    def terminate(self, terminate: bool) -> None:
        self._stop.turn(bool(terminate))

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._add(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return self._get(key)


class Settings(NamedTuple):
    """All that has an effect on a session."""

    threads: int
    seed: int | None
    entry: str | None
    weights: str | None
    flush_subnormals: bool
    dimensions: list[tuple[str, int]]
    append_in_place: bool


def own_copy(options: object) -> SessionOptions:
    """ONNX Runtime's own class is taken too, though not all that it holds can be read."""
    if isinstance(options, SessionOptions):
        return copy.copy(options)
    ours = SessionOptions()
    if options is None:
        return ours
    if not hasattr(options, "intra_op_num_threads"):
        raise TypeError(
            f"`sess_options`: expected SessionOptions, found a {type(options).__name__}"
        )
    advice = "use downhaul.SessionOptions for entries, initializers and dimensions to count"
    warnings.warn(f"only the attributes of these options are read; {advice}", stacklevel=3)
    for name in SessionOptions.__slots__:
        setattr(ours, name, getattr(options, name, getattr(ours, name)))
    return ours


def settle(
    options: SessionOptions,
    threads: int | None,
    seed: int | None,
    entry: str | None,
    weights: str | os.PathLike[str] | None,
    append_in_place: bool,
) -> Settings:
    if options.enable_profiling:
        warnings.warn("downhaul writes no profile; use `downhaul explain`", stacklevel=3)
    if options.optimized_model_filepath:
        warnings.warn("downhaul writes no optimised model; use `downhaul compile`", stacklevel=3)
    return Settings(
        threads=_natural("threads", options.intra_op_num_threads if threads is None else threads),
        seed=_default_seed if seed is None else _natural("the seed", seed),
        entry=entry,
        weights=None if weights is None else os.fspath(weights),
        flush_subnormals=options._entries.get(_FLUSH_SUBNORMALS) == "1",
        dimensions=list(options._dimensions.items()),
        append_in_place=bool(append_in_place),
    )


def check_providers(providers: Providers | None) -> None:
    """As in ONNX Runtime, a provider that is not there is a warning, and the CPU takes over."""
    if isinstance(providers, str):
        raise TypeError(f"`providers`: expected a list, such as [{CPU!r}], found a string")
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU:
            warnings.warn(f"downhaul has no {name}, and runs on the CPU", stacklevel=3)


def _natural(what: str, number: int) -> int:
    if not 0 <= operator.index(number) < 1 << 64:
        raise InvalidArgument(f"{what}: expected a number from 0 to 2**64 - 1, found {number}")
    return operator.index(number)


def set_seed(seed: int) -> None:
    """Makes the random ops of every later session repeatable."""
    global _default_seed
    _default_seed = _natural("the seed", seed)


def set_default_logger_severity(severity: int) -> None:
    """Has no effect, since downhaul keeps no log."""


def get_available_providers() -> list[str]:
    return [CPU]


def get_all_providers() -> list[str]:
    return [CPU]


def get_device() -> str:
    return "CPU"
