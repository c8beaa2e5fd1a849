"""Registers the backend. JAX imports this module through the `jax_plugins` entry point.

A backend that is installed but not selected changes nothing for the others.
"""

import os
import threading

import jax
from jax._src import xla_bridge
from jax._src.interpreters import mlir

from downhaul import _callbacks, _lowering, _native

PLATFORM = "downhaul"
# Below that of JAX's own CPU backend, which therefore stays the default.
PRIORITY = -1


def initialize() -> None:
    selected = (jax.config.jax_platforms or "").split(",")
    if PLATFORM in selected:
        _start_warming_up()
        if "cpu" not in selected:
            # JAX puts the arguments of callbacks on a device of that backend.
            jax.config.update("jax_platforms", ",".join([*selected, "cpu"]))
    # Otherwise JAX would print a warning in every process, even those that do not use the backend.
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    xla_bridge.register_plugin(PLATFORM, priority=PRIORITY, library_path=_native.__file__)
    mlir._platforms_with_donation.append(PLATFORM)
    _lowering.register(PLATFORM)
    _callbacks.register(PLATFORM)


def _start_warming_up() -> None:
    """Loads LLVM while Python traces. The thread is no daemon, since exiting would unload LLVM."""
    if os.environ.get("DOWNHAUL_THREADS", "").strip() != "1":
        threading.Thread(target=_native.warm_up, name="downhaul-warm-up", daemon=False).start()
