"""Compiled code that a package registers for `cpu` with `jax.ffi`."""

import ctypes
import gc
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.ffi import ffi_call, pycapsule, register_ffi_target

SCALAR = jax.ShapeDtypeStruct((), np.float32)


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory: pytest.TempPathFactory) -> ctypes.CDLL:
    built, source = (
        tmp_path_factory.mktemp("ffi") / "lib.so",
        Path(__file__).with_name("handlers.cc"),
    )
    flags = ["-std=c++17", "-shared", "-fPIC", "-w", f"-I{jax.ffi.include_dir()}"]
    subprocess.run(["c++", *flags, source, "-o", built], check=True)
    library = ctypes.CDLL(str(built))
    library.counter_id.restype = library.counter_info.restype = ctypes.c_void_p
    counter = {"type_id": library.counter_id(), "type_info": library.counter_info()}
    jax.ffi.register_ffi_type("counter", {key: pycapsule(it) for key, it in counter.items()})
    register_ffi_target("polynomial", pycapsule(library.polynomial))
    register_ffi_target("later", pycapsule(library.later))
    stages = {"instantiate": pycapsule(library.start), "execute": pycapsule(library.count)}
    register_ffi_target("count", stages)
    register_ffi_target("difference", pycapsule(library.difference), api_version=0)
    return library


def polynomial(x: jax.Array, label: str = "go", offset: float = 0.5) -> jax.Array:
    factors, more = np.float32([1, 0, 3]), {"offset": offset}
    return ffi_call("polynomial", x)(x, factors=factors, sign=np.int8(-1), label=label, more=more)


def test_attributes_keep_their_types() -> None:
    x = jnp.arange(3.0)
    assert polynomial(x).tolist() == [-2.5, -3.5, -6.5]
    assert polynomial(x, offset=3.0).tolist() == [0, -1, -4]


def test_an_error_fails_the_call() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match="@polynomial failed: the label is é"):
        polynomial(jnp.ones(2), label="é")


def test_a_handler_may_finish_on_another_thread() -> None:
    assert ffi_call("later", SCALAR)(4.0) == 8
    # JAX raises another type on the fast path of a second call.
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="negative"):
        ffi_call("later", SCALAR)(-4.0)


def test_each_executable_has_a_state_that_ends_with_it(library: ctypes.CDLL) -> None:
    def counter() -> jax.stages.Compiled:
        count = ffi_call("count", SCALAR, has_side_effect=True)
        return jax.jit(lambda: count(start=np.float32(5))).lower().compile()

    live, one, other = ctypes.c_int.in_dll(library, "live_counters"), counter(), counter()
    assert ([one(), one(), other(), one()], live.value) == ([5, 6, 5, 7], 2)
    del one, other
    jax.clear_caches()
    gc.collect()
    assert live.value == 0


def test_the_older_convention() -> None:
    assert ffi_call("difference", SCALAR, custom_call_api_version=2)(5.0, 3.0) == 2
