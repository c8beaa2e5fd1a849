"""`InferenceSession`: a model that is compiled once, and run on inputs of any size."""

import copy
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from downhaul import _native, _options
from downhaul._errors import InvalidArgument, listed
from downhaul._options import CPU, Providers, RunOptions, SessionOptions

if TYPE_CHECKING:
    import numpy as np


class NodeArg(NamedTuple):
    """An input or an output."""

    name: str
    type: str
    """As ONNX spells it, such as `tensor(float)`."""
    shape: list[int | str | None]
    """For each dimension its size, or if it is open its name, or None if it has no name."""


class ModelMetadata(NamedTuple):
    """What an ONNX model says about itself."""

    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A compiled model. Any number of threads may run it at once."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        *,
        threads: int | None = None,
        seed: int | None = None,
        entry: str | None = None,
        weights: str | os.PathLike[str] | None = None,
        append_in_place: bool = False,
        disabled_optimizers: Sequence[str] | set[str] | None = None,
        enable_fallback: bool | int = True,
    ) -> None:
        """Compiles an ONNX or StableHLO model, or loads a path that ends in `.dhl`.

        A `.dhl` file is native code: trust it as you would a shared library.

        Args:
            threads: the most that a run uses, in place of `intra_op_num_threads`.
            seed: makes the sequence of runs draw the same random numbers each time.
            entry: the function of a StableHLO module to run.
            weights: a `.safetensors` or `.npz` file with the weights that the model only names.
            append_in_place: makes a decoder return its caches as longer views of the same memory.
        """
        # The command line has no use for NumPy, and starts sooner without it.
        from downhaul import _arrays, _caches

        self._options = _options.own_copy(sess_options)
        settings = _options.settle(self._options, threads, seed, entry, weights, append_in_place)
        _options.check_providers(providers)
        self._source = source = _source(path_or_bytes)
        self._native = _interruptibly(lambda: _native.Session(source, settings, _arrays.dtype_of))
        self._caches = caches = _caches.Caches(self._native) if append_in_place else None
        inputs = caches.inputs if caches else self._native.inputs()
        made_up = {f"{name}.{axis}" for name, _, sizes in inputs for axis in range(len(sizes))}
        self._inputs, self._outputs = (
            [
                NodeArg(name, _arrays.onnx_type(ty), _shape(sizes, made_up))
                for name, ty, sizes in all
            ]
            for all in (inputs, caches.outputs if caches else self._native.outputs())
        )
        self._input_names = [value.name for value in self._inputs]
        self._input_count = len(set(self._input_names))
        self._positions = {value.name: at for at, value in enumerate(self._outputs)}
        self._convert = _arrays.convert

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> "list[np.ndarray]":
        """Returns the named outputs, or all of them, as new arrays.

        A contiguous input is read where it lies, so no other thread may change it meanwhile.
        """
        wanted = self._find(output_names) if output_names is not None else []
        try:
            values = [input_feed[name] for name in self._input_names]
        except (KeyError, IndexError, TypeError):
            raise self._wrong_feed(input_feed) from None
        if len(input_feed) != self._input_count:
            raise self._wrong_feed(input_feed)
        if not (run_options is None or isinstance(run_options, RunOptions)):
            found = type(run_options).__name__
            raise TypeError(f"`run_options`: expected a downhaul.RunOptions, found a {found}")
        stop = run_options._stop if run_options else None

        def run(values: Sequence[object]) -> "list[np.ndarray]":
            return self._native.run(values, self._convert, stop)

        outputs = self._caches.run(values, run) if self._caches else run(values)
        return [outputs[position] for position in wanted] if wanted else outputs

    def get_inputs(self) -> list[NodeArg]:
        return [value._replace(shape=list(value.shape)) for value in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [value._replace(shape=list(value.shape)) for value in self._outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """There are none, since every initializer is compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """Reads the model again. Only ONNX has metadata; that of any other model is empty."""
        source = self._source
        model = source if isinstance(source, bytes) else Path(source).read_bytes()
        return ModelMetadata(**_native.metadata(model))

    def get_session_options(self) -> SessionOptions:
        return copy.copy(self._options)

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
    ) -> None:
        _options.check_providers(providers)

    def _find(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"`output_names`: expected a list, such as [{names!r}], found a string")
        try:
            return [self._positions[name] for name in names]
        except KeyError as unknown:
            message = f"there is no output `{unknown.args[0]}`; the model returns"
            raise InvalidArgument(f"{message} {listed(self._positions)}", "output") from None

    def _wrong_feed(self, feed: object) -> Exception:
        if not isinstance(feed, Mapping):
            return TypeError(f"`input_feed`: expected a dict, found a {type(feed).__name__}")
        unknown = [name for name in feed if name not in self._input_names]
        missing = [name for name in self._input_names if name not in feed]
        problems = [f"there is no input {listed(unknown)}"] if unknown else []
        problems += [f"the feed lacks {listed(missing)}"] if missing else []
        expected = f"the model takes {listed(self._input_names)}"
        return InvalidArgument("; ".join([*problems, expected]), "input")


def _source(model: object) -> bytes | str:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if not isinstance(model, str | os.PathLike):
        raise TypeError(
            f"expected the path or the bytes of a model, found a {type(model).__name__}"
        )
    path = os.fsdecode(model)
    # A missing file raises what it does everywhere else in Python.
    os.stat(path)
    return path


def _shape(sizes: list[int | str], made_up: set[str]) -> list[int | str | None]:
    """Without the names that the compiler has made up. Those of sizes from data have a `$`."""
    return [None if size in made_up or "$" in str(size) else size for size in sizes]


def _interruptibly(make: Callable[[], _native.Session]) -> _native.Session:
    """Compiling cannot be stopped, so Ctrl-C leaves it to finish on a thread of its own."""
    if threading.get_ident() != threading.main_thread().ident:
        return make()
    from concurrent.futures import ThreadPoolExecutor

    compiler = ThreadPoolExecutor(1, "downhaul-compile")
    made = compiler.submit(make)
    compiler.shutdown(wait=False)
    return made.result()
