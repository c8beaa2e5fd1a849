"""Several devices in one process. NumPy, or the same function on one device, is the oracle."""

import re
import subprocess
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import downhaul
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax.experimental import io_callback, serialize_executable
from jax.sharding import Mesh, NamedSharding

Python = Callable[..., subprocess.CompletedProcess[str]]
GRID = np.arange(16 * 24, dtype=np.float32).reshape(16, 24) % 13 - 6


@pytest.fixture
def mesh() -> Mesh:
    return Mesh(np.reshape(jax.devices(), (4, 2)), ("x", "y"))


def put(array: Any, mesh: Mesh, *axes: Any) -> jax.Array:
    return jax.device_put(array, NamedSharding(mesh, P(*axes)))


def collectives(function: Callable[..., Any], *arguments: Any) -> list[str]:
    text = jax.jit(function).lower(*arguments).compile().as_text()
    return re.findall(r" (all-\w+(?:-all)?|reduce-scatter|collective-\w+)\(", text)


@pytest.mark.parametrize(
    "setting",
    [{"JAX_NUM_CPU_DEVICES": "100"}, {"XLA_FLAGS": "--xla_force_host_platform_device_count=100"}],
)
def test_more_devices_than_threads(python: Python, setting: dict[str, str]) -> None:
    script = "print(jax.pmap(lambda x: jax.lax.psum(x, 'i'), 'i')(np.arange(100))[-1])"
    done = python(script, DOWNHAUL_THREADS="1", **setting)
    assert (done.stdout, done.stderr) == ("4950\n", "")


def test_arrays_move_between_devices(mesh: Mesh) -> None:
    last = jax.devices()[-1]
    moved = jax.device_put(jnp.asarray(GRID), last) + 1
    assert moved.device == last
    spread = put(put(moved, mesh, "x", "y"), mesh, None, ("y", "x"))
    assert {shard.data.shape for shard in spread.addressable_shards} == {(16, 3)}
    np.testing.assert_array_equal(spread, GRID + 1)


@pytest.mark.parametrize("dtype", [bool, jnp.int4, jnp.int8, jnp.bfloat16, jnp.complex64])
def test_collectives_move_any_element_type(dtype: Any) -> None:
    x = (np.arange(8 * 8).reshape(8, 8) % 7).astype(dtype)
    ring = [(at, (at + 1) % 8) for at in range(8)]

    def exchange(row: jax.Array) -> tuple[jax.Array, ...]:
        return (
            lax.all_gather(row, "i"),
            lax.all_to_all(row, "i", 0, 0),
            lax.ppermute(row, "i", ring),
        )

    gathered, turned, shifted = jax.pmap(exchange, "i")(x)
    np.testing.assert_array_equal(gathered, np.broadcast_to(x, (8, 8, 8)), strict=True)
    np.testing.assert_array_equal(turned, x.T, strict=True)
    np.testing.assert_array_equal(shifted, np.roll(x, 1, 0), strict=True)


@pytest.mark.parametrize("size", [5, 40_000])
def test_a_sum_is_the_same_everywhere_and_every_time(size: int) -> None:
    x = np.random.default_rng(0).normal(size=(8, size)).astype(np.float32)
    total = jax.pmap(lambda x: lax.psum(x, "i"), "i")
    first = np.asarray(total(x))
    np.testing.assert_allclose(first[0], x.sum(0), atol=1e-5)
    for _ in range(20):
        np.testing.assert_array_equal(total(x), np.broadcast_to(first[0], x.shape))


def test_shard_map_and_its_gradient(mesh: Mesh) -> None:
    @partial(jax.shard_map, mesh=mesh, in_specs=(P("x", "y"), P("y")), out_specs=P("x", "y"))
    def product(a: jax.Array, b: jax.Array) -> jax.Array:
        return lax.psum_scatter(a @ b, "y", scatter_dimension=1, tiled=True)

    np.testing.assert_array_equal(jax.jit(product)(GRID, GRID.T), GRID @ GRID.T)
    slope = jax.jit(jax.grad(lambda a: product(a, GRID.T).sum()))(GRID)
    np.testing.assert_array_equal(slope, np.ones((16, 16)) @ GRID)


def convolved(x: jax.Array) -> jax.Array:
    return lax.conv(x[None, None], jnp.arange(9.0).reshape(1, 1, 3, 3), (1, 1), "SAME")


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: jnp.maximum(x.T * 2, 1), []),
        (lambda x: x.reshape(4, 4, 24).sum((1, 2)), []),
        (lambda x: lax.fori_loop(0, 3, lambda _, x: x @ GRID.T @ GRID / 1024, x), []),
        (lambda x: x.T @ x, ["all-reduce"]),
        (lambda x: x.max(), ["all-reduce"]),
        (lambda x: jnp.roll(x, 1, 0), ["collective-permute"]),
        (convolved, ["collective-permute"] * 2),
        (lambda x: jnp.sort(x[:, 0]), ["all-gather"]),
    ],
)
def test_a_sharded_op_needs_only_these_collectives(
    mesh: Mesh, function: Callable[..., Any], expected: list[str]
) -> None:
    rows = put(GRID, mesh, "x")
    np.testing.assert_allclose(jax.jit(function)(rows), jax.jit(function)(GRID), rtol=1e-5)
    assert collectives(function, rows) == expected


def test_explain_shows_each_devices_part_and_each_collective(mesh: Mesh) -> None:
    def layers(x: jax.Array, up: jax.Array, down: jax.Array) -> jax.Array:
        return jax.nn.relu(x @ up) @ down

    up, down = np.ones((24, 64), np.float32), np.ones((64, 10), np.float32)
    arguments = put(GRID, mesh, "x"), put(up, mesh, None, "y"), put(down, mesh, "y")
    table = downhaul.explain(layers, *arguments).table
    assert re.search(r"all_reduce .* 160 B", table), table
    for part in ("4x24xf32", "24x32xf32", "32x10xf32", "4x10xf32"):
        assert part in table


def test_an_effect_happens_once_unless_each_device_has_its_own(mesh: Mesh) -> None:
    seen: list[Any] = []
    jax.jit(lambda x: io_callback(seen.append, None, x))(put(GRID, mesh, "x", "y"))
    jax.effects_barrier()
    np.testing.assert_array_equal(seen, [GRID])
    seen.clear()
    jax.pmap(lambda x: jax.debug.callback(lambda x: seen.append(int(x)), x))(np.arange(8))
    jax.effects_barrier()
    assert sorted(seen) == list(range(8))


def test_a_callback_computes_outside_the_mesh(mesh: Mesh) -> None:
    @partial(jax.shard_map, in_specs=P("x"), out_specs=P("x"))
    def doubled(x: jax.Array) -> jax.Array:
        return jax.pure_callback(lambda x: jnp.add(x, x), jax.ShapeDtypeStruct.like(x), x)

    with jax.set_mesh(mesh):
        for function in (doubled, jax.jit(doubled)):
            np.testing.assert_array_equal(function(put(GRID, mesh, "x")), 2 * GRID)


def test_a_failing_device_ends_those_that_wait_for_it() -> None:
    def picky(x: np.ndarray) -> np.ndarray:
        if x == 5:
            raise ValueError("not five")
        return x

    total = jax.pmap(lambda x: lax.psum(jax.pure_callback(picky, x, x), "i"), "i")
    with pytest.raises(jax.errors.JaxRuntimeError, match="not five"):
        total(np.arange(8))
    assert total(np.ones(8, np.int32))[0] == 8


def test_sharded_programs_run_from_several_threads(mesh: Mesh) -> None:
    gram = jax.jit(lambda x: x.T @ x)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda scale: gram(put(GRID * scale, mesh, "x", "y")), range(40))
    for scale, result in enumerate(found):
        np.testing.assert_array_equal(result, GRID.T @ GRID * scale**2)


def test_a_stored_executable_keeps_its_shardings(mesh: Mesh) -> None:
    rows = put(GRID, mesh, "x")
    compiled = jax.jit(lambda x: x - x.sum(0)).lower(rows).compile()
    result = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))(
        rows
    )
    assert result.sharding.is_equivalent_to(rows.sharding, 2)
    np.testing.assert_array_equal(result, GRID - GRID.sum(0))


@pytest.mark.parametrize("shape", ["16, 24", "4 * b, 24"])
def test_an_export_runs_without_jax(mesh: Mesh, tmp_path: Path, shape: str) -> None:
    @partial(jax.shard_map, mesh=mesh, in_specs=P("x", "y"), out_specs=P("x", "y"))
    def centred(x: jax.Array) -> jax.Array:
        twice = lax.psum_scatter(lax.all_gather(x, "y", tiled=True), "y", tiled=True)
        return twice - lax.pmax(x.max(0), "x") + lax.axis_index("y")

    given = jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape), GRID.dtype)
    path = tmp_path / "centred.mlirbc"
    path.write_bytes(jax.export.export(jax.jit(centred))(given).mlir_module_serialized)
    np.savez(tmp_path / "x.npz", arg0=GRID)
    program = Path(sysconfig.get_path("scripts"), "downhaul")
    command = [program, "run", path, "--inputs", "x.npz", "--outputs", "y.npz"]
    subprocess.run(command, cwd=tmp_path, check=True)
    (found,) = np.load(tmp_path / "y.npz").values()
    np.testing.assert_array_equal(found, centred(GRID))
