"""Runs one program on one peer, behind the same `run` and `bench` commands as downhaul."""

import argparse
import json
import statistics
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import tensors

WARM_UP_SECONDS, MEASURE_SECONDS, MIN_RUNS = 0.2, 1.0, 3
Inputs = Iterable[tuple[str, np.ndarray]]


class Peer(Protocol):
    def __init__(self, inputs: Inputs, threads: int) -> None:
        """Imports the runtime and hands it the inputs. Not timed."""

    def compile(self, program: Path) -> None: ...

    def run(self) -> Any:
        """Returns once every output is complete."""

    def to_host(self, outputs: Any) -> dict[str, np.ndarray]: ...


def in_order(arguments: dict[str, Any]) -> list[Any]:
    return [arguments[f"arg{i}"] for i in range(len(arguments))]


class Xla:
    """XLA:CPU sizes its thread pool from the CPU affinity, which launch.py sets."""

    def __init__(self, inputs: Inputs, threads: int) -> None:
        import jax
        from jax.extend import backend

        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", True)  # or f64 inputs would be narrowed
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # saves a thread hand-off
        self.client = backend.get_backend()
        self.options = backend.get_compile_options(num_replicas=1, num_partitions=1)
        self.arguments = in_order({name: jax.device_put(x) for name, x in inputs})
        jax.block_until_ready(self.arguments)

    def compile(self, program: Path) -> None:
        devices = self.client.devices()[:1]
        self.executable = self.client.compile_and_load(program.read_text(), devices, self.options)

    def run(self) -> Any:
        return [x.block_until_ready() for x in self.executable.execute(self.arguments)]

    def to_host(self, outputs: Any) -> dict[str, np.ndarray]:
        return tensors.numbered("result", outputs)


class Iree:
    """Loads a module that iree-compile built, and calls it without the Python conveniences."""

    def __init__(self, inputs: Inputs, threads: int) -> None:
        import iree.runtime as rt

        self.rt = rt
        rt.flags.parse_flags(
            f"--task_topology_group_count={threads}", "--task_worker_stack_size=1048576"
        )
        self.device = rt.get_driver("local-task").create_default_device(allocators=["caching"])
        arrays = in_order({name: rt.asdevicearray(self.device, x) for name, x in inputs})
        self.views = [array._buffer_view for array in arrays]

    def compile(self, program: Path) -> None:
        instance = self.rt.VmInstance()
        module = self.rt.VmModule.mmap(instance, str(program))
        hal = self.rt.create_hal_module(instance, self.device)
        self.context = self.rt.VmContext(instance, modules=[hal, module])
        self.function = module.lookup_function("main")

    def run(self) -> Any:
        arguments, outputs = self.rt.VmVariantList(len(self.views)), self.rt.VmVariantList(1)
        for view in self.views:  # a call empties its argument list
            arguments.push_ref(view)
        self.context.invoke(self.function, arguments, outputs)
        return outputs

    def to_host(self, outputs: Any) -> dict[str, np.ndarray]:
        views = [outputs.get_as_object(i, self.rt.HalBufferView) for i in range(len(outputs))]
        arrays = [np.array(self.rt.DeviceArray(self.device, view).to_host()) for view in views]
        return tensors.numbered("result", arrays)


class Ort:
    def __init__(self, inputs: Inputs, threads: int) -> None:
        import onnxruntime

        self.ort = onnxruntime
        self.options = onnxruntime.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.feeds = dict(inputs)

    def compile(self, program: Path) -> None:
        self.model = self.ort.InferenceSession(program, self.options, ["CPUExecutionProvider"])
        self.names = [output.name for output in self.model.get_outputs()]

    def run(self) -> Any:
        return self.model.run(self.names, self.feeds)

    def to_host(self, outputs: Any) -> dict[str, np.ndarray]:
        return tensors.numbered("result", outputs)


PEERS: dict[str, type[Peer]] = {"xla": Xla, "iree": Iree, "ort": Ort}


def sample(peer: Peer, seconds: float, least: int) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        peer.run()
        times.append((time.perf_counter() - start) * 1e3)
    return times


def bench(peer: Peer, program: Path) -> dict[str, float]:
    start = time.perf_counter()
    peer.compile(program)
    compiled = time.perf_counter()
    peer.run()
    first_result = time.perf_counter()
    sample(peer, WARM_UP_SECONDS, 1)
    times = sample(peer, MEASURE_SECONDS, MIN_RUNS)
    return {
        "compile_ms": (compiled - start) * 1e3,
        "first_result_ms": (first_result - start) * 1e3,
        "median_ms": statistics.median(times),
        "min_ms": min(times),
        "runs": len(times),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("command", choices=["run", "bench"])
    parser.add_argument("program", type=Path)
    parser.add_argument("--inputs", type=Path, required=True)
    parser.add_argument("--outputs", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--format", choices=["json"])
    args = parser.parse_args()

    peer = PEERS[args.peer](tensors.stream(args.inputs), args.threads)
    if args.command == "bench":
        print(json.dumps(bench(peer, args.program)))
    else:
        peer.compile(args.program)
        tensors.save(args.outputs, peer.to_host(peer.run()))


if __name__ == "__main__":
    main()
