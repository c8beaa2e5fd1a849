"""What a user can learn of a compiled function."""

import pickle
from pathlib import Path

import downhaul
import jax
import jax.numpy as jnp
import numpy as np


def layer(x: jax.Array, w: jax.Array) -> jax.Array:
    return jnp.tanh(x @ w)


X, W = np.ones((32, 64), np.float32), np.ones((64, 48), np.float32)


def test_text_cost_and_memory() -> None:
    compiled = jax.jit(layer).lower(X, W).compile()
    assert "f32[32,48]{1,0} tanh(" in compiled.as_text()
    cost, memory = compiled.cost_analysis(), compiled.memory_analysis()
    assert cost["flops"] == 32 * 48 * (2 * 64 + 1)
    assert cost["bytes accessed"] == X.nbytes + W.nbytes + 4 * 32 * 48
    assert memory.argument_size_in_bytes == X.nbytes + W.nbytes
    assert memory.output_size_in_bytes == 4 * 32 * 48


def test_a_checkpoint_saves_memory() -> None:
    def temporaries(wrap) -> int:
        def block(x: jax.Array, w: jax.Array) -> jax.Array:
            return jnp.sin(jnp.sin(jnp.sin(x @ w) @ w) @ w)

        def loss(weights: list[jax.Array], x: jax.Array) -> jax.Array:
            for w in weights:
                x = wrap(block)(x, w)
            return x.sum()

        weights, x = [np.ones((64, 64), np.float32)] * 12, np.ones((1024, 64), np.float32)
        compiled = jax.jit(jax.grad(loss)).lower(weights, x).compile()
        return compiled.memory_analysis().temp_size_in_bytes

    assert temporaries(jax.checkpoint) < temporaries(lambda block: block) / 2


def test_a_trace_shows_the_kernels(tmp_path: Path) -> None:
    with jax.profiler.trace(tmp_path):
        found = [jax.jit(layer)(X, W) for _ in range(2)]
    np.testing.assert_array_equal(found, 1)
    (file,) = tmp_path.rglob("*.xplane.pb")
    plane = jax.profiler.ProfileData.from_file(str(file)).find_plane_with_name("/device:CUSTOM:0")
    (line,) = plane.lines
    runs = [event for event in line.events if event.name == "jit_layer"]
    steps = [event for event in line.events if event.name.startswith("dot 32x64x48")]
    assert len(runs) == 2 and "tanh" in steps[0].name
    for run, step in zip(runs, steps, strict=True):
        assert 0 < run.start_ns <= step.start_ns < step.end_ns <= run.end_ns < 60e9


def test_explain_times_a_function() -> None:
    page = downhaul.explain(layer, X, w=W)
    assert page.startswith("<!") and "32x64x48" in page and "GFLOP/s" in repr(page)
    assert page._repr_html_().count("<") == 2
    assert repr(pickle.loads(pickle.dumps(page))) == repr(page)


def test_explain_runs_a_callback_twice() -> None:
    seen: list[int] = []

    def noisy(x: jax.Array) -> jax.Array:
        jax.debug.callback(lambda total: seen.append(int(jnp.add(total, 1))), x.sum())
        return x + 1

    assert "python_cpu_callback" in repr(downhaul.explain(noisy, jnp.arange(4)))
    assert seen == [7, 7]
