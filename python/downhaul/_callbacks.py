"""Calls the Python functions of a JAX program on memory that the running program owns."""

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from downhaul._arrays import dtype_of

Described = tuple[int, str, Sequence[int]] | None
"""The address, the element type and the shape of an array, or None for a token."""

_dtype_of = functools.cache(dtype_of)


def call_with_values(
    function: Callable[..., Sequence[Any]], operands: list[Described], results: list[Described]
) -> None:
    """For `debug.print`, `pure_callback` and their kin. JAX checks the types of the results."""
    # The function may keep its arguments, and their memory is about to be reused.
    values = _without_mesh(function, *(operand and _view(*operand).copy() for operand in operands))
    for result, value in zip(results, values, strict=True):
        if result:
            _view(*result)[...] = value


def call_with_buffers(
    function: Callable[..., object], operands: list[Described], results: list[Described]
) -> None:
    """For `buffer_callback`, whose function writes its results where they belong."""
    inputs = [operand and Buffer(_view(*operand), writeable=False) for operand in operands]
    outputs = [result and Buffer(_view(*result), writeable=True) for result in results]
    _without_mesh(function, ExecutionContext(), *inputs, *outputs)


def _without_mesh(function: Callable[..., Any], *arguments: Any) -> Any:
    """A callback's arrays are on one device, and a thread cannot always leave its mesh."""
    if jax.sharding.get_abstract_mesh().empty:
        return function(*arguments)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def _view(address: int, element: str, shape: Sequence[int]) -> np.ndarray:
    dtype = _dtype_of(element)
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)


class Buffer:
    """Has the interface of `jax.experimental.buffer_callback.Buffer`, which only XLA can make."""

    def __init__(self, array: np.ndarray, *, writeable: bool) -> None:
        array.flags.writeable = writeable
        self.dtype, self.ndim, self.shape = array.dtype, array.ndim, array.shape
        self.writeable, self._array = writeable, array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._array, dtype, copy=True) if copy else np.asarray(self._array, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()


class ExecutionContext:
    """The same for the `ExecutionContext` of that module."""

    @property
    def stage(self) -> Any:
        from jax.experimental.buffer_callback import ExecutionStage

        return ExecutionStage.EXECUTE

    @property
    def stream(self) -> int:
        raise jax.errors.JaxRuntimeError(
            "XLA FFI GPU context is not available: a CPU has no stream"
        )
