"""What JAX's users expect of a CPU, held against the CPU backend."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

Agrees = Callable[..., None]
MATRIX = np.random.default_rng(0).normal(size=(6, 6)).astype(np.float32)


def test_gradients_of_a_batch(agrees: Agrees) -> None:
    def loss(weights: jax.Array, row: jax.Array) -> jax.Array:
        return jax.nn.logsumexp(jnp.tanh(row @ weights))

    agrees(jax.vmap(jax.value_and_grad(loss), (None, 0)), MATRIX, MATRIX.T)


def test_control_flow(agrees: Agrees) -> None:
    def collatz_steps(start: jax.Array) -> jax.Array:
        def step(state: tuple[jax.Array, int]) -> tuple[jax.Array, int]:
            n, steps = state
            return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (start, 0))[1]

    agrees(lambda starts: lax.map(collatz_steps, starts).cumsum(), np.arange(1, 30))


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_random_bits_are_those_of_xla(agrees: Agrees, generator: str) -> None:
    def draw(seed: int) -> list[jax.Array]:
        keys = jax.random.split(jax.random.key(seed, impl=generator), 3)
        bits, order = jax.random.bits(keys[0], (5, 7)), jax.random.permutation(keys[1], 20)
        return [bits, order, jax.random.uniform(keys[2], (33,))]

    agrees(draw, 42, tolerance=0)


def test_64_bit_mode(agrees: Agrees) -> None:
    with jax.enable_x64():
        agrees(lambda x, n: (jnp.exp(x) @ x, n << 40), MATRIX.astype(float), 3, tolerance=1e-13)


LINEAR_ALGEBRA = {
    "solve": lambda a: jnp.linalg.solve(a, a[0]),
    "cholesky": lambda a: jnp.linalg.cholesky(a @ a.T + jnp.eye(6)),
    "qr": lambda a: jnp.abs(jnp.linalg.qr(a)[1]),
    "svd": lambda a: jnp.linalg.svd(a, compute_uv=False),
    "eigh": jax.grad(lambda a: jnp.linalg.eigvalsh(a + a.T)[-1]),
    "eig": lambda a: jnp.sort(jnp.abs(jnp.linalg.eigvals(a))),
    "slogdet": jnp.linalg.slogdet,
    "fft": lambda a: jnp.fft.irfft2(jnp.fft.rfft2(a) * jnp.fft.fft(a)[:, :4]),
}


@pytest.mark.parametrize("name", LINEAR_ALGEBRA)
def test_linear_algebra(agrees: Agrees, name: str) -> None:
    agrees(LINEAR_ALGEBRA[name], MATRIX, tolerance=2e-4)


def test_the_tangent_of_an_infinite_angle_is_not_a_number() -> None:
    found = np.asarray(jnp.tan(np.array([complex(np.inf, 50), 1 + 50j], np.complex64)))
    np.testing.assert_array_equal(found.imag, [np.nan, 1])


def test_a_window_partly_out_of_bounds_is_dropped_whole(agrees: Agrees) -> None:
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    starts = np.array([[0], [4]])
    agrees(lambda x: lax.scatter_add(x, starts, jnp.ones((2, 3)), numbers), MATRIX[0])


def test_sharding_over_one_device_is_the_identity() -> None:
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("x",))
    total = jax.shard_map(
        lambda x: lax.psum(x, "x"), mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P()
    )
    np.testing.assert_array_equal(jax.jit(total)(MATRIX), MATRIX)


def test_a_compile_error_names_the_python_line() -> None:
    def unknown(x: jax.Array) -> jax.Array:
        return jax.ffi.ffi_call("no_such_target", x)(x)

    line = f"test_programs.py:{unknown.__code__.co_firstlineno + 1}"
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"(?s)no_such_target.*{line}"):
        jax.jit(unknown)(MATRIX)


def test_what_is_meant_for_the_cpu_is_taken() -> None:
    assert jax.jit(lambda: lax.platform_dependent(cpu=lambda: 1, default=lambda: 2))() == 1
    assert jax.export.export(jax.jit(jnp.square), platforms=["cpu"])(1.0).call(3.0) == 9


def test_an_export_for_the_old_platform_can_be_renamed() -> None:
    old = jax.export.export(jax.jit(jnp.square), platforms=["downhaul"])(1.0)
    assert dataclasses.replace(old, platforms=("cpu",)).call(3.0) == 9


@pytest.mark.parametrize("aggregate", [False, True])
def test_the_approximate_top_k_is_exact(agrees: Agrees, aggregate: bool) -> None:
    x = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
    for first in (lax.approx_max_k, lax.approx_min_k):
        agrees(lambda x, first=first: first(x, 5, 0, aggregate_to_topk=aggregate), x)


def test_a_lack_of_memory_has_its_own_code() -> None:
    def huge(x: jax.Array) -> jax.Array:
        square = jnp.sin(jnp.outer(x, x))
        return (square @ square).sum()

    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jax.jit(huge)(jnp.ones(1 << 18))
