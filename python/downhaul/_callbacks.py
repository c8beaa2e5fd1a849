"""Python callbacks, which JAX itself can lower only for a fixed list of platforms.

Each becomes a custom call that holds a number. The plugin passes that number to `_dispatch`, with
the addresses of the operands and the results. The executable keeps the callback alive.
"""

import ctypes
import dataclasses
import functools
import itertools
import traceback
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax._src import callback as jax_callback
from jax._src import core, dtypes
from jax.interpreters import mlir

from downhaul import _native

TARGET = "downhaul_python_callback"

Emitted = tuple[Sequence[Any], Any, Any]
"""The results, the token and the callback."""


def register(platform: str) -> None:
    original = jax_callback.emit_python_callback

    @functools.wraps(original)
    def emit(ctx: mlir.LoweringRuleContext, *arguments: Any, **options: Any) -> Emitted:
        is_ours = tuple(ctx.module_context.platforms) == (platform,)
        return (_emit if is_ours else original)(ctx, *arguments, **options)

    jax_callback.emit_python_callback = mlir.emit_python_callback = emit
    ctypes.CDLL(_native.__file__).downhaul_set_dispatcher(_dispatch)


@dataclasses.dataclass(eq=False)
class _Callback:
    function: Callable[..., Sequence[Any]]
    operands: Sequence[core.ShapedArray]
    results: Sequence[core.ShapedArray]

    def __call__(self, addresses: Sequence[int]) -> None:
        types = [*self.operands, *self.results]
        views = [_view(addresses[index], type_) for index, type_ in enumerate(types)]
        # The function may keep its arguments, and their memory is about to be reused.
        values = self.function(*(view.copy() for view in views[: len(self.operands)]))
        if len(values) != len(self.results):
            raise RuntimeError(f"expected {len(self.results)} results, found {len(values)}")
        for index, view in enumerate(views[len(self.operands) :]):
            value = np.asarray(dtypes.canonicalize_value(np.asarray(values[index])))
            if (value.dtype, value.shape) != (view.dtype, view.shape):
                expected, found = (f"{it.dtype}{list(it.shape)}" for it in (view, value))
                raise RuntimeError(f"result {index}: expected {expected}, found {found}")
            view[...] = value


_callbacks: weakref.WeakValueDictionary[int, _Callback] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def _emit(
    ctx: mlir.LoweringRuleContext,
    callback: Callable[..., Sequence[Any]],
    token: Any,
    operands: Sequence[Any],
    operand_avals: Sequence[core.ShapedArray],
    result_avals: Sequence[core.ShapedArray],
    *,
    has_side_effect: bool,
    **_placement: Any,
) -> Emitted:
    number, wrapped = next(_numbers), _Callback(callback, operand_avals, result_avals)
    _callbacks[number] = wrapped
    ctx.module_context.add_host_callback(wrapped)
    # Custom calls run in the program's order, so the token has nothing to add.
    lower = jax.ffi.ffi_lowering(TARGET, has_side_effect=has_side_effect)
    ctx = ctx.replace(avals_in=operand_avals, avals_out=result_avals)
    return lower(ctx, *operands, number=np.int64(number)), token, wrapped


def _view(address: int, type_: core.ShapedArray) -> np.ndarray:
    size = type_.size * type_.dtype.itemsize
    memory = (ctypes.c_char * size).from_address(address)
    return np.frombuffer(memory, type_.dtype).reshape(type_.shape)


@ctypes.CFUNCTYPE(
    None, ctypes.c_int64, ctypes.POINTER(ctypes.c_size_t), ctypes.c_void_p, ctypes.c_size_t
)
def _dispatch(number: int, addresses: Sequence[int], failure: int, room: int) -> None:
    report = b""
    try:
        _callbacks[number](addresses)
    except BaseException:  # noqa: BLE001 (nothing may unwind into the program)
        # The end of a traceback says the most.
        report = traceback.format_exc().encode(errors="replace").replace(b"\0", b" ")[1 - room :]
    ctypes.memmove(failure, report + b"\0", len(report) + 1)
