"""Registers the backend. JAX imports this module through the `jax_plugins` entry point.

The backend's platform is called `cpu`, so it gets that platform's lowering rules and handlers. If
it is selected, it also answers for the backend of that name. If not, it changes nothing for others.
"""

import atexit
import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import jax
from jax._src import distributed, xla_bridge
from jax.extend.backend import register_backend_factory
from jaxlib import _jax, _xla, xla_client  # type: ignore[attr-defined]

from downhaul import _devices, _native

NAME = "downhaul"
# Below that of JAX's own CPU backend, which therefore stays the default.
PRIORITY = -1
# An array that starts elsewhere is copied.
BORROWED_ALIGNMENT = 64

# If both names are selected they must give one client, or there would be two sets of devices.
_clients: WeakValueDictionary[tuple[int, int], xla_client.Client] = WeakValueDictionary()


def initialize() -> None:
    # Otherwise JAX would print a warning in every process, even those that do not use the backend.
    xla_bridge._nonexperimental_plugins.add(NAME)
    selected = (jax.config.jax_platforms or "").split(",")

    def client() -> xla_client.Client:
        # A program that has not asked for this backend must not need MPI.
        processes = distributed.global_state.num_processes if NAME in selected else 1
        return _make_client(_devices.count(), processes)

    xla_bridge.register_plugin(
        NAME, priority=PRIORITY, library_path=_native.__file__, factory=client
    )
    os.register_at_fork(after_in_child=_refuse_to_compile)
    xla_client.register_custom_call_handler("cpu", _register_target)
    xla_client.register_custom_type_handler("cpu", _register_type)
    if NAME in selected and "cpu" not in selected[: selected.index(NAME)]:
        register_backend_factory("cpu", client, fail_quietly=False)
        xla_bridge._alias_to_platforms[NAME] = ["cpu"]
        _mend_dlpack_copies()
        _xla.register_xla_transform = _refuse_pass
        _start_warming_up()


def _make_client(devices: int, processes: int) -> xla_client.Client:
    if known := _clients.get((devices, processes)):
        return known
    options: dict[str, Any] = {"num_devices": devices, "num_nodes": processes}
    if processes > 1:
        options["node_id"] = distributed.global_state.process_id
        options["mpi_library"] = _devices.mpi_library(processes)
        # This comes before JAX's own handler, which waits for the other processes.
        atexit.register(_native.leave)
    if not xla_client.pjrt_plugin_initialized(NAME):
        xla_client.initialize_pjrt_plugin(NAME)
    # Given JAX's link to the other processes, it would watch that, and complain when it closes.
    client = xla_client.make_c_api_client(NAME, options, None)
    _clients[devices, processes] = client
    return client


def _refuse_to_compile() -> None:
    """jaxlib compiles on threads of the client's, for which a forked child would wait for ever."""
    inherited = list(_clients.values())
    if not inherited:
        return

    def guarded(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(client: xla_client.Client, *args: Any, **kwargs: Any) -> Any:
            if client in inherited:
                raise RuntimeError(
                    "a forked process can run the programs of its parent, but JAX cannot compile "
                    "in it; start processes with the method `spawn` or `forkserver`"
                )
            return method(client, *args, **kwargs)

        return call

    for name in ("compile_and_load", "deserialize_executable"):
        setattr(xla_client.Client, name, guarded(getattr(xla_client.Client, name)))
    # Their destructors would wait for the same threads.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _register_target(
    name: str, handler: Any, platform: str, /, api_version: int = 0, traits: Any = 0
) -> None:
    """JAX tells only one backend of a handler for `cpu`, so this passes it on to XLA's."""
    _jax.register_custom_call_target(name, handler, platform, api_version, traits)
    stages = handler if isinstance(handler, dict) else {"execute": handler}
    _native.register_target(name, stages["execute"], stages.get("instantiate"), api_version)


def _register_type(name: str, registration: Any, /) -> None:
    _jax.register_custom_type(name, registration)
    if "type_info" in registration:
        _native.register_type(registration["type_id"], registration["type_info"])


def _refuse_pass(name: str, *_: Any, **__: Any) -> None:
    """It would go to XLA's compiler, and so silently change nothing."""
    raise NotImplementedError(f"downhaul compiles no HLO, so it cannot run the pass {name!r}")


def _mend_dlpack_copies() -> None:
    """jaxlib 0.10 cannot ask a plugin to copy an array from DLPack, nor tell it not to."""
    original = _jax.dlpack_managed_tensor_to_buffer

    def to_buffer(capsule: Any, device: Any, stream: Any, copy: Any = None, *rest: Any) -> Any:
        if device.platform != "cpu":
            return original(capsule, device, stream, copy, *rest)
        is_shared = _native.dlpack_address(capsule) % BORROWED_ALIGNMENT == 0
        if copy is False and not is_shared:
            # JAX looks for these words.
            raise jax.errors.JaxRuntimeError(f"it is not aligned to {BORROWED_ALIGNMENT} bytes.")
        array = original(capsule, device, stream, False, *rest)
        return array.copy() if copy and is_shared else array

    _jax.dlpack_managed_tensor_to_buffer = to_buffer  # type: ignore[assignment]


def _start_warming_up() -> None:
    """Starts the compiler while Python traces. It is no daemon, since exiting would unload LLVM."""
    if os.environ.get("DOWNHAUL_THREADS", "").strip() != "1":
        thread = threading.Thread(target=_native.warm_up, name="downhaul-warm-up", daemon=False)
        thread.start()
        # A child would wait for ever for what the thread had begun.
        os.register_at_fork(before=thread.join)
