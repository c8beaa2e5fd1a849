"""Python functions that a compiled program calls."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import buffer_callback, io_callback


@pytest.mark.parametrize("ordered", [False, True])
def test_debug_print_in_a_loop(capsys: pytest.CaptureFixture[str], ordered: bool) -> None:
    @jax.jit
    def count(n: int) -> None:
        lax.fori_loop(0, n, lambda i, _: jax.debug.print("i={}", i, ordered=ordered), None)

    count(2)
    count(3)
    jax.effects_barrier()
    assert capsys.readouterr().out.split() == ["i=0", "i=1", "i=0", "i=1", "i=2"]


def test_pure_callback_under_vmap() -> None:
    def sort(row: jax.Array) -> jax.Array:
        return 2 * jax.pure_callback(np.sort, row, row, vmap_method="sequential")

    assert jax.jit(jax.vmap(sort))(jnp.array([[3, 1], [2, 5]])).tolist() == [[2, 6], [4, 10]]


def test_a_callback_may_keep_its_arguments() -> None:
    seen: list[jax.Array] = []

    def step(x: jax.Array, _: None) -> tuple[jax.Array, None]:
        io_callback(seen.append, None, x, ordered=True)
        return x + 1, None

    lax.scan(step, jnp.zeros(64), length=3)
    assert [x[0] for x in seen] == [0, 1, 2]


def test_an_exception_fails_the_call() -> None:
    def refuse(_: np.ndarray) -> np.ndarray:
        raise ValueError("not today")

    with pytest.raises(jax.errors.JaxRuntimeError, match="ValueError: not today"):
        jax.jit(lambda x: jax.pure_callback(refuse, x, x))(1.0)


def test_a_result_of_the_wrong_shape_is_refused() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Expected: \(2,\), Actual: \(\)"):
        jax.jit(lambda x: jax.pure_callback(np.sum, x, x))(jnp.ones(2))


def test_a_callback_lives_exactly_as_long_as_its_program() -> None:
    def double(x: np.ndarray) -> np.ndarray:
        return 2 * np.asarray(x)

    alive = weakref.ref(double)
    compiled = jax.jit(lambda x, f=double: jax.pure_callback(f, x, x)).lower(1.0).compile()
    del double
    jax.clear_caches()
    gc.collect()
    assert compiled(4.0) == 8
    del compiled
    jax.clear_caches()
    gc.collect()
    assert alive() is None


def test_a_callback_is_given_arrays_of_our_device() -> None:
    scale = jax.device_put(jnp.arange(3.0), jax.devices("downhaul")[0])
    scaled = jax.jit(lambda x: jax.pure_callback(lambda y: y * scale, x, x))(scale)
    assert scaled.tolist() == [0, 1, 4]


def test_equal_programs_keep_their_own_callbacks() -> None:
    programs = [jax.jit(lambda x, f=f: jax.pure_callback(f, x, x)) for f in (np.sqrt, np.square)]
    assert [program(4.0) for program in programs] == [2, 16]


def test_a_buffer_callback_writes_its_results_in_place() -> None:
    def fill(context, out, x) -> None:
        assert context.stage == buffer_callback.ExecutionStage.EXECUTE
        assert (x.writeable, out.writeable, x.shape) == (False, True, (3,))
        np.cumsum(np.asarray(x), out=np.asarray(out))

    x = jnp.arange(1.0, 4.0)
    assert jax.jit(buffer_callback.buffer_callback(fill, x))(x).tolist() == [1, 3, 6]


def test_a_callback_may_run_a_program_that_has_one() -> None:
    inner = jax.jit(lambda x: jax.pure_callback(np.negative, x, x))
    assert jax.jit(lambda x: jax.pure_callback(inner, x, x) + 1)(3.0) == -2
