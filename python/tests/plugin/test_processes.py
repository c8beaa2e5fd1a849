"""Two processes of two devices each, under the MPI that is installed beside this Python."""

import os
import socket
import subprocess
import sys
import sysconfig
import textwrap
from collections.abc import Callable
from pathlib import Path

import pytest

SCRIPTS = sysconfig.get_path("scripts")
START = """
import os, signal, sys, time
import jax, jax.numpy as jnp, numpy as np

names = "RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"
rank = next(int(os.environ[name]) for name in names if name in os.environ)
jax.config.update("jax_num_cpu_devices", 2)
options = {"coordinator_bind_address": sys.argv[1], "cluster_detection_method": "deactivate"}
jax.distributed.initialize(sys.argv[1], 2, rank, **options)
total = jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")
assert total(np.arange(2) + 2 * rank).tolist() == [6, 6]

def say(*words):
    with open(f"{rank}.txt", "a") as file:
        print(*words, file=file)
"""
Job = Callable[..., tuple[int, list[str]]]


@pytest.fixture
def job(tmp_path: Path) -> Job:
    """Gives the exit status, and what each process has said. A job that hangs fails the test."""

    def run(script: str, launcher: bool = True, **variables: str) -> tuple[int, list[str]]:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = "{}:{}".format(*probe.getsockname())
        (tmp_path / "job.py").write_text(START + textwrap.dedent(script))
        command = [sys.executable, "job.py", address]
        environment = os.environ | variables
        environment["PATH"] = SCRIPTS + os.pathsep + environment["PATH"]
        environment |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        environment["PRTE_MCA_rmaps_default_mapping_policy"] = ":oversubscribe"
        starts = [(["mpiexec", "-n", "2", *command], {})]
        if not launcher:
            starts = [(command, {"RANK": rank}) for rank in "01"]
        with (tmp_path / "log.txt").open("w") as log:
            started = [
                subprocess.Popen(words, env=environment | own, cwd=tmp_path, stdout=log, stderr=log)
                for words, own in starts
            ]
        try:
            status = max(abs(process.wait(90)) for process in started)
        finally:
            for process in started:
                process.terminate()
        said = [tmp_path / f"{name}.txt" for name in (0, 1, "log")]
        return status, [path.read_text() if path.exists() else "" for path in said]

    return run


def test_collectives_cross_the_processes(job: Job) -> None:
    status, said = job("""
        x = np.arange(4 * 40_000, dtype=np.float32).reshape(4, -1) % 11
        own = slice(2 * rank, 2 * rank + 2)
        for collective, expected in [
            (lambda x: jax.lax.psum(x, "i"), np.broadcast_to(x.sum(0), x.shape)),
            (lambda x: jax.lax.pmax(x[:3], "i"), np.broadcast_to(x.max(0)[:3], (4, 3))),
            (lambda x: jax.lax.all_gather(x, "i"), np.stack([x] * 4)),
            (lambda x: jax.lax.all_to_all(x[:4], "i", 0, 0), x[:, :4].T),
            (lambda x: jax.lax.psum_scatter(x, "i", tiled=True), x.sum(0).reshape(4, -1)),
            (lambda x: jax.lax.pshuffle(x, "i", [1, 2, 3, 0]), np.roll(x, -1, 0)),
        ]:
            np.testing.assert_array_equal(jax.pmap(collective, "i")(x[own]), expected[own])
        say([device.process_index for device in jax.devices()], jnp.ones(3).sum())
    """)
    assert (status, said) == (0, ["[0, 0, 1, 1] 3.0\n"] * 2 + [""])


@pytest.mark.parametrize("victim", [0, 1])
def test_a_process_that_is_killed_ends_the_other(job: Job, victim: int) -> None:
    status, said = job(f"""
        say(os.getpid())
        total(np.ones(2))
        if rank == {victim}:
            time.sleep(0.5)
            os.kill(os.getpid(), signal.SIGKILL)
        total(np.ones(2))
        say("went on")
    """)
    assert status != 0
    assert not Path(f"/proc/{int(said[1 - victim])}/exe").exists()


@pytest.mark.parametrize(
    ("leaving", "cause"),
    [
        ("raise KeyError", "rank 1 has ended without joining this collective"),
        ("sys.exit(0)", "rank 1 has ended without joining this collective"),
        ("jax.pmap(broken, 'i')(np.ones(2))", "rank 1 has failed"),
        ("total(np.ones((2, 9)))", "in different collectives|rank 1 has failed"),
    ],
)
def test_a_process_that_does_not_join_is_an_error(job: Job, leaving: str, cause: str) -> None:
    status, said = job(f"""
        broken = lambda x: jax.lax.psum(jax.pure_callback(lambda _: 1 / 0, x, x), "i")
        if rank == 1:
            {leaving}
        try:
            total(np.ones(2))
        except jax.errors.JaxRuntimeError as error:
            say(error)
            raise
    """)
    assert status != 0
    assert any(words in said[0] for words in cause.split("|")), said


def test_outside_a_launcher_the_error_names_one(job: Job) -> None:
    status, said = job("", launcher=False)
    assert status == 1
    assert "no MPI launcher has started this one; use `mpiexec -n 2 python" in said[2]


def test_a_library_that_is_no_mpi_is_named(job: Job) -> None:
    status, said = job("", DOWNHAUL_MPI="libm.so.6")
    assert status != 0
    assert 'cannot use "libm.so.6" as MPI' in said[2]
