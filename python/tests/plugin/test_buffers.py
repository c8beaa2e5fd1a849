"""Arrays on their way to and from NumPy, and their lifetimes."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.layout import Format, Layout

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)]
FLOAT8 = ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
FLOATS = ["float4_e2m1fn", *(f"float8_{it}" for it in FLOAT8), "bfloat16", "float16", "float32"]
NEWER = (
    ["float6_e2m3fn", "float6_e3m2fn", "float8_e5m3fnu"] if jax.__version_info__ >= (0, 12) else []
)
DTYPES = ["bool", *INTEGERS, *FLOATS, *NEWER, "float64", "complex64", "complex128"]

CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
VIEWS = {
    "transposed": CUBE.transpose(2, 0, 1),
    "reversed": CUBE[::-1, :, ::-1],
    "stepped": CUBE[:, ::2],
    "column": CUBE[:, 1:2, 3],
    "broadcast": np.broadcast_to(CUBE[0, 0], (7, 5)),
    "empty": CUBE[:, :0].T,
    "scalar": CUBE[1, 2, 3, ...],
    "misaligned": np.frombuffer(b"\0" + CUBE.tobytes(), np.float32, offset=1),
}


def aligned(count: int) -> np.ndarray:
    memory = np.arange(count + 16, dtype=np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:count]


@pytest.mark.parametrize("name", DTYPES)
def test_every_element_type_passes_through_a_program(name: str) -> None:
    values = np.array([1, 2, -1 if name.startswith("int") else 1, 4]).astype(getattr(jnp, name))
    with jax.enable_x64():
        found = np.asarray(jax.jit(jnp.flip)(values))
    assert found.dtype == values.dtype
    assert found.tolist() == values[::-1].tolist()


@pytest.mark.parametrize("name", VIEWS)
def test_any_strides_are_read(name: str) -> None:
    np.testing.assert_array_equal(jax.device_put(VIEWS[name]), VIEWS[name], strict=True)


def test_spare_bits_of_narrow_elements_are_ignored() -> None:
    raw = np.array([0, 2, 0xFF], np.uint8)
    assert jnp.sum(raw.view(bool)) == 2
    assert jax.device_put(raw.view(jnp.int4)).astype(jnp.int32).tolist() == [0, 2, -1]


def test_an_aligned_array_is_borrowed_until_the_buffer_dies() -> None:
    host = aligned(1000)
    array, alive = jax.device_put(host), weakref.ref(host.base)
    assert array.unsafe_buffer_pointer() == host.ctypes.data
    del host
    gc.collect()
    assert alive() is not None
    del array
    jax.device_put(np.ones(1))  # JAX releases host arrays at its next transfer.
    gc.collect()
    assert alive() is None


def test_a_view_is_not_a_copy_and_outlives_its_array() -> None:
    fill = jax.jit(lambda value: jnp.full(100_000, value))
    array = fill(1.0)
    view = np.asarray(array)
    assert view.ctypes.data == array.unsafe_buffer_pointer()
    array.delete()
    assert fill(2.0)[0] == 2
    assert (view == 1).all()


def test_a_donated_array_is_deleted_and_no_other() -> None:
    donated, kept = jnp.ones(100_000), jnp.ones(100_000)
    total = jax.jit(jnp.add, donate_argnums=0)(donated, kept)
    assert (donated.is_deleted(), kept.is_deleted(), total[7]) == (True, False, 2)
    with pytest.raises(RuntimeError, match="deleted"):
        donated + 1


def test_a_donated_array_is_updated_in_place() -> None:
    update = jax.jit(lambda x, at: x.at[at].add(2), donate_argnums=0)
    array = jnp.ones(100_000)
    address = array.unsafe_buffer_pointer()
    array = update(array, 3)
    assert array.unsafe_buffer_pointer() == address
    array = update(array, np.array([3, 4, 4]))
    assert (array.unsafe_buffer_pointer(), array[2:6].tolist()) == (address, [1, 5, 5, 1])


def test_donation_never_writes_to_memory_that_numpy_sees() -> None:
    update = jax.jit(lambda x: x.at[3].set(-1), donate_argnums=0)
    host, viewed = aligned(100_000), jnp.ones(100_000)
    expected, view = host.copy(), np.asarray(viewed)
    assert update(update(jax.device_put(host)))[3] == update(update(viewed))[3] == -1
    assert (host == expected).all() and (view == 1).all()


def test_arrays_move_between_backends(xla: jax.Device) -> None:
    there = jax.device_put(jnp.arange(3), xla)
    back = jax.device_put(there + 1, jax.devices()[0])
    assert (back.device, back.tolist()) == (jax.devices("downhaul")[0], [1, 2, 3])


def test_dlpack_shares_memory_both_ways() -> None:
    ours = jnp.arange(6.0).reshape(2, 3)
    assert np.from_dlpack(ours).ctypes.data == ours.unsafe_buffer_pointer()
    host = aligned(6).reshape(2, 3)
    host[...] = [[1, 2, 3], [4, 5, 6]]
    shared, copied = jnp.from_dlpack(host), jnp.from_dlpack(host, copy=True)
    assert shared.device == copied.device == jax.devices("downhaul")[0]
    assert shared.unsafe_buffer_pointer() == host.ctypes.data != copied.unsafe_buffer_pointer()
    assert (shared + copied + ours).tolist() == [[2, 5, 8], [11, 14, 17]]


def test_dlpack_copies_what_is_not_aligned() -> None:
    host = aligned(3)[1:]
    host[...] = 1
    array = jnp.from_dlpack(host)
    host[...] = 2
    assert array.tolist() == [1, 1]
    with pytest.raises(ValueError, match="requires a copy"):
        jnp.from_dlpack(host, copy=False)


def test_dlpack_gives_the_memory_back() -> None:
    host = aligned(4)
    alive, array = weakref.ref(host), jnp.from_dlpack(host)
    del host
    assert alive() is not None
    del array
    assert alive() is None


def test_a_transposed_array_keeps_its_meaning_through_dlpack() -> None:
    host = np.arange(24, dtype=np.float32).reshape(2, 3, 4).transpose(2, 0, 1)
    array = jnp.from_dlpack(host)
    for found in [np.asarray(array), np.from_dlpack(array), np.asarray(array + 0)]:
        np.testing.assert_array_equal(found, host)


def test_arguments_and_results_take_the_layouts_asked_for() -> None:
    host = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    here = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    given, wanted = (Format(Layout(order), here) for order in [(2, 0, 1), (1, 2, 0)])
    double = jax.jit(lambda x: 2 * x, in_shardings=given, out_shardings=wanted)
    doubled = double(jax.device_put(host, given))
    assert doubled.format.layout.major_to_minor == (1, 2, 0)
    assert np.from_dlpack(doubled).transpose(1, 2, 0).flags.c_contiguous
    np.testing.assert_array_equal(doubled, 2 * host)


def test_arrays_are_placed_in_pinned_host_memory() -> None:
    pinned = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
    kept = jax.jit(jnp.square, out_shardings=pinned)(jnp.arange(3))
    back = jax.device_put(kept, pinned.with_memory_kind("device"))
    assert (kept.sharding.memory_kind, back.sharding.memory_kind) == ("pinned_host", "device")
    assert back.tolist() == [0, 1, 4]
