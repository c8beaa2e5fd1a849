"""Upstream's parser and verifier, as jaxlib ships them."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, stablehlo

CRASHED = "crashed"


def context() -> ir.Context:
    """A single-threaded context that knows StableHLO, CHLO and quantized types."""
    dialects = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(dialects)
    made = ir.Context()
    made.enable_multithreading(False)
    made.append_dialect_registry(dialects)
    made.load_all_available_dialects()
    for dialect in (stablehlo, chlo):
        dialect.register_dialect(made)
    # The `quant` dialect has no binding of its own, but this pass loads it.
    stablehlo.register_stablehlo_passes()
    loader = passmanager.PassManager.parse("builtin.module(vhlo-legalize-to-stablehlo)", made)
    loader.run(ir.Module.parse("", made).operation)
    return made


def verdicts(programs: Sequence[str]) -> Iterator[str]:
    """For each program: an empty string if it is valid, else the error, or CRASHED."""
    known, done = context(), 0
    forking = multiprocessing.get_context("fork")
    while done < len(programs):
        receiver, sender = forking.Pipe(duplex=False)
        worker = forking.Process(target=_judge, args=(known, programs[done:], sender))
        worker.start()
        sender.close()
        try:
            while done < len(programs):
                yield receiver.recv()
                done += 1
        except EOFError:
            yield CRASHED
            done += 1
        worker.join()


def _judge(known: ir.Context, programs: Sequence[str], sender: Connection) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    for program in programs:
        try:
            ir.Module.parse(program, known)
            sender.send("")
        except ir.MLIRError as error:
            sender.send(error.error_diagnostics[0].message)
