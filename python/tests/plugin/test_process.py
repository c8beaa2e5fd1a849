"""The backend in its process: selection, threads, memory, caches and the command."""

import gzip
import platform
import re
import resource
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import downhaul
import jax
import jax.numpy as jnp
import numpy as np
import pytest

Python = Callable[..., subprocess.CompletedProcess[str]]


@pytest.mark.parametrize("platforms", [None, "cpu,downhaul"])
def test_installing_does_not_change_the_default(python: Python, platforms: str | None) -> None:
    script = """
        print(repr(jnp.ones(2).device), jax.devices("cpu"), downhaul.statistics().runs)
        x = jax.device_put(2 * jnp.eye(2), *jax.devices("downhaul"))
        y = jax.jit(lambda x: jax.pure_callback(np.negative, x, jnp.linalg.inv(x)))(x)
        print(repr(y.device), np.asarray(y)[0, 0], downhaul.statistics().runs)
    """
    done = python(script, JAX_PLATFORMS=platforms)
    expected = "CpuDevice(id=0) [CpuDevice(id=0)] 0\nDownhaulDevice(id=0) -0.5 1\n"
    assert (done.stdout, done.stderr) == (expected, "")


@pytest.mark.parametrize("platforms", ["downhaul", "downhaul,cpu"])
def test_once_selected_it_is_the_cpu(python: Python, platforms: str) -> None:
    script = "print(jax.default_backend(), jax.devices(), jax.devices('cpu') == jax.devices())"
    done = python(script, JAX_PLATFORMS=platforms)
    assert (done.stdout, done.stderr) == ("cpu [DownhaulDevice(id=0)] True\n", "")


@pytest.mark.parametrize("threads", [1, 3])
def test_the_thread_limit_holds_for_all_programs_together(python: Python, threads: int) -> None:
    script = """
        import pathlib
        for size in range(300, 304):
            jnp.ones((size, size)) @ jnp.ones((size, size))
        names = [path.read_text() for path in pathlib.Path("/proc/self/task").glob("*/comm")]
        print(1 + sum(name.removeprefix("downhaul-").strip().isdigit() for name in names))
    """
    assert python(script, DOWNHAUL_THREADS=str(threads)).stdout == f"{threads}\n"


def test_a_pass_for_xla_is_refused(python: Python) -> None:
    script = """
        from jax.extend import xla
        jax.devices()
        xla.register_hlo_module_transformation(lambda module: None, name="mine")
    """
    assert "cannot run the pass 'mine'" in python(script).stderr


def test_a_bad_setting_is_named(python: Python) -> None:
    done = python("jax.devices()", DOWNHAUL_THREADS="0")
    assert 'DOWNHAUL_THREADS: expected a positive number of threads, found "0"' in done.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors go through LLVM")
def test_no_llvm_is_loaded(python: Python) -> None:
    done = python("print(jnp.arange(3) + 1, 'libLLVM' in open('/proc/self/maps').read())")
    assert done.stdout == "[1 2 3] False\n"


def test_a_missing_llvm_is_explained(python: Python) -> None:
    done = python("jnp.arange(3) + 1", DOWNHAUL_CODEGEN="llvm", DOWNHAUL_LLVM="/nowhere/libLLVM.so")
    assert done.returncode == 1 and "apt install libllvm" in done.stderr


def test_python_threads_compile_and_run_at_once() -> None:
    shared = jax.jit(lambda x: (x @ x).sum(axis=0)[0])

    def work(number: int) -> list[float]:
        own = jax.jit(lambda x: x + number)
        return [float(own(shared(np.full((200, 200), n, np.float32)))) for n in [1, 2] * 20]

    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(work, range(8)))
    assert found == [[40_000 + number, 160_000 + number] * 20 for number in range(8)]


def test_calls_leak_nothing() -> None:
    def resident_bytes_after(calls: int) -> int:
        for _ in range(calls):
            np.asarray(step(host, jnp.asarray(host)))
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    step, host = jax.jit(jnp.add), np.ones(4, np.float32)
    before = resident_bytes_after(5_000)
    # The allocator's smallest block is 32 bytes.
    assert resident_bytes_after(100_000) - before < 100_000 * 8


def test_an_equal_program_is_not_compiled_again() -> None:
    x = np.arange(3.0)
    first = jax.jit(lambda x: x * 17 - 5)
    second = jax.jit(lambda y: y * 17 - 5)
    first(x)
    before = downhaul.statistics()
    assert second(x).tolist() == [-5, 12, 29]
    assert downhaul.statistics().compilations == before.compilations
    assert jax.jit(lambda x: x * 17 - 6)(x).tolist() == [-6, 11, 28]


def test_the_disk_cache_is_shared_and_survives_corruption(python: Python, tmp_path: Path) -> None:
    def run(_: int = 0) -> str:
        script = """
            total = jax.jit(lambda x: (x @ x).sum())(np.ones((40, 40)))
            print(total, downhaul.statistics().disk_hits)
        """
        done = python(script, DOWNHAUL_CACHE="cäche")
        return done.stdout + done.stderr

    with ThreadPoolExecutor(2) as threads:
        assert all(re.fullmatch(r"64000.0 [01]\n", it) for it in threads.map(run, range(2)))
    (entry,) = (tmp_path / "cäche").iterdir()
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    assert [run(), run()] == ["64000.0 0\n", "64000.0 1\n"]


def test_the_cache_of_jax_is_used(python: Python) -> None:
    script = """
        jax.config.update("jax_compilation_cache_dir", "cache")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        print(jax.jit(lambda x: (x @ x).sum())(np.ones((40, 40))), downhaul.statistics()[:3])
    """
    assert [python(script).stdout for _ in range(2)] == [
        "64000.0 (1, 0, 0)\n",
        "64000.0 (0, 0, 1)\n",
    ]


def test_an_executable_from_another_processor_is_compiled_again(python: Python) -> None:
    header = "import pickle\nfrom jax.experimental import serialize_executable as saved\n"
    save = "pickle.dump(saved.serialize(jax.jit(jnp.square).lower(1.0).compile()), open('f', 'wb'))"
    load = "loaded = saved.deserialize_and_load(*pickle.load(open('f', 'rb'))); "
    load += "print(loaded(3.0), downhaul.statistics()[:3])"
    assert python(header + save).returncode == 0
    assert python(header + load).stdout == "9.0 (0, 0, 1)\n"
    assert python(header + load, DOWNHAUL_ISA="portable").stdout == "9.0 (1, 0, 0)\n"


LOOP = """
    import os, signal, threading

    step = lambda x: jnp.sin(x) * 0 + x + 1
    count = jax.jit(lambda n: jax.lax.while_loop(lambda x: x < n, step, 0.0))
    count(1.0)
"""


def test_ctrl_c_stops_a_loop(python: Python) -> None:
    script = """
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        count(np.inf)
    except KeyboardInterrupt:
        print(count(3.0))
    """
    assert python(LOOP + script).stdout == "3.0\n"


def test_a_handler_of_the_users_lets_the_run_finish(python: Python) -> None:
    script = """
    signal.signal(signal.SIGINT, lambda *_: print("noted"))

    @jax.jit
    def signalled(n):
        jax.debug.callback(lambda: signal.raise_signal(signal.SIGINT))
        return count(n)

    print(signalled(5.0))
    """
    assert python(LOOP + script).stdout == "noted\n5.0\n"


def test_a_forked_child_runs_but_does_not_compile(python: Python) -> None:
    script = """
        import os

        x = jnp.ones((300, 300))
        x @ x
        if os.fork() == 0:
            print(np.asarray(x @ x)[0, 0], flush=True)
            jnp.cumsum(x)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    done = python(script)
    assert done.stdout == "300.0\n1\n" and "JAX cannot compile in it" in done.stderr


def test_a_child_that_was_forked_during_a_run_says_so(python: Python) -> None:
    script = """
        import os, threading

        started, forked = threading.Event(), threading.Event()
        wait = jax.jit(lambda: jax.debug.callback(lambda: (started.set(), forked.wait())))
        ones = jax.jit(lambda: jnp.ones(3)).lower().compile()
        threading.Thread(target=wait).start()
        started.wait()
        if os.fork() == 0:
            ones()
        forked.set()
        os.wait()
    """
    assert "forked while another thread was using downhaul" in python(script).stderr


def test_another_build_does_not_use_the_disk_cache(python: Python, tmp_path: Path) -> None:
    def disk_hits() -> str:
        script = "jax.jit(jnp.sin)(1.0); print(downhaul.statistics().disk_hits)"
        return python(script, DOWNHAUL_CACHE="cache").stdout

    assert disk_hits() == "0\n"
    # A package in the working directory is found first.
    shutil.copytree(Path(downhaul.__file__).parent, tmp_path / "downhaul")
    assert disk_hits() == "1\n"
    (library,) = (tmp_path / "downhaul").glob("_native*.so")
    with library.open("r+b") as file:
        start, note = file.read(1 << 16), b"\3\0\0\0GNU\0"
        build_id = start.index(note) + len(note)
        file.seek(build_id)
        file.write(bytes([start[build_id] ^ 1]))
    assert disk_hits() == "0\n"


def test_draws_are_new_unless_a_seed_repeats_them(python: Python) -> None:
    def draws(seed: str | None) -> list[str]:
        script = """
            for size in [1, 2]:
                draw = jax.jit(lambda: jax.lax.rng_uniform(0, 2**31 - 1, (size,))[0])
                print(draw(), draw())
        """
        return python(script, DOWNHAUL_SEED=seed, DOWNHAUL_CACHE="cache").stdout.split()

    first, second, seeded, again = (draws(seed) for seed in [None, None, "7", "7"])
    assert len({*first, *second, *seeded}) == 12
    assert seeded == again


def test_a_memory_profile_counts_the_code() -> None:
    compiled = jax.jit(jnp.tanh).lower(np.ones(100, np.float32)).compile()
    assert compiled.runtime_executable().size_of_generated_code_in_bytes() > 100
    assert b"executable" in gzip.decompress(jax.profiler.device_memory_profile())


def test_no_question_ends_the_process(python: Python) -> None:
    """XLA's client aborts if certain calls of the plugin fail. Other failures are exceptions."""
    script = """
        import contextlib

        x = jnp.ones((2, 3))
        compiled = jax.jit(lambda x: (x @ x.T, x)).lower(x).compile()
        device, executable, asked = x.device, compiled.runtime_executable(), 0
        for subject in [device.client, device, device.default_memory(), compiled, executable, x]:
            for name in sorted(dir(subject), key=lambda name: name == "delete"):
                with contextlib.suppress(Exception):
                    if not name.startswith("_"):
                        answer = getattr(subject, name)
                        repr(answer() if callable(answer) else answer)
                        asked += 1
        print(asked)
    """
    done = python(script)
    assert done.returncode == 0 and int(done.stdout) > 100, done.stderr


def test_the_command_is_installed(tmp_path: Path) -> None:
    def check(text: str) -> subprocess.CompletedProcess[str]:
        (tmp_path / "é.mlir").write_text(text)
        command = [Path(sysconfig.get_path("scripts"), "downhaul"), "check", "é.mlir"]
        return subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, check=False)

    text = jax.jit(jnp.sin).lower(1.0).as_text()
    assert check(text).returncode == 0
    refused = check(text.replace("sine", "sign_of"))
    assert refused.returncode == 1 and "é.mlir:3" in refused.stderr
