"""The suite runs on the installed package, with JAX's own CPU backend as the oracle."""

import os
import subprocess
import sys
import textwrap
from collections.abc import Callable
from typing import Any

os.environ["JAX_PLATFORMS"] = "downhaul"

import downhaul
import jax
import numpy as np
import pytest
from jaxlib import xla_client

jax.config.update("jax_num_cpu_devices", 8)


@pytest.fixture(scope="session")
def xla() -> jax.Device:
    """A device of XLA's, whose place downhaul has taken."""
    jax.devices()
    return xla_client.make_cpu_client().devices()[0]


@pytest.fixture
def agrees(xla: jax.Device) -> Callable[..., None]:
    """Checks that downhaul runs a function, with the results that the CPU backend gives."""

    def check(function: Callable[..., Any], *arguments: Any, tolerance: float = 1e-5) -> None:
        runs = downhaul.statistics().runs
        found = jax.jit(function)(*arguments)
        assert downhaul.statistics().runs > runs
        with jax.default_device(xla):
            expected = jax.jit(function)(*arguments)
        for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
            assert (ours.device, theirs.device) == (jax.devices("downhaul")[0], xla)
            np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)

    return check


@pytest.fixture
def python(tmp_path: os.PathLike[str]) -> Callable[..., subprocess.CompletedProcess[str]]:
    """Runs a script in a new process. A variable given as None is unset."""

    def run(script: str, **variables: str | None) -> subprocess.CompletedProcess[str]:
        merged = {**os.environ, **variables}
        environment = {name: value for name, value in merged.items() if value is not None}
        header = "import downhaul, jax, jax.numpy as jnp, numpy as np\n"
        command = [sys.executable, "-c", header + textwrap.dedent(script)]
        return subprocess.run(
            command,
            env=environment,
            cwd=tmp_path,
            text=True,
            capture_output=True,
            check=False,
            timeout=120,
        )

    return run
