"""What a workload is, and how it is written to disk."""

import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import check
import jax
import numpy as np
import onnx
import tensors
from jax.extend import core

Rng = np.random.Generator
OnnxForm = tuple[onnx.ModelProto, dict[str, np.ndarray]]


@dataclass(frozen=True)
class Workload:
    function: Callable[..., Any]
    args: tuple[Any, ...]  # pytrees, flattened to arg0, arg1, ...
    tolerance: float = 1e-4  # see check.tolerance_for
    outliers: float = 0.0  # non-zero only where some elements are chaotic by nature
    onnx_form: Callable[[], OnnxForm] | None = None  # an equivalent model and its inputs
    x64: bool = False  # whether JAX keeps 64-bit types


Builder = Callable[[Rng], Workload]


def build(builder: Builder) -> Workload:
    """Seeds by name, so that adding a workload changes no other."""
    return builder(np.random.default_rng(zlib.crc32(builder.__name__.encode())))


def shape(variable: Any) -> tuple[int, ...]:
    return variable.aval.shape


def contraction_flops(jaxpr: core.Jaxpr) -> int:
    """Counts matrix products and convolutions only; a while loop counts as one trip."""
    total = 0
    for eqn in jaxpr.eqns:
        if eqn.primitive.name == "dot_general":
            (axes, _), _ = eqn.params["dimension_numbers"]
            depth = math.prod(shape(eqn.invars[0])[axis] for axis in axes)
            total += 2 * math.prod(shape(eqn.outvars[0])) * depth
        elif eqn.primitive.name == "conv_general_dilated":
            kernel = shape(eqn.invars[1])
            depth = math.prod(kernel) // kernel[eqn.params["dimension_numbers"].rhs_spec[0]]
            total += (
                2
                * math.prod(shape(eqn.outvars[0]))
                * depth
                // math.prod(eqn.params["lhs_dilation"])
            )
        trips = eqn.params["length"] if eqn.primitive.name == "scan" else 1
        total += trips * sum(map(contraction_flops, core.jaxprs_in_params(eqn.params)))
    return total


def write(builder: Builder, root: Path) -> None:
    workload = build(builder)
    with jax.enable_x64(workload.x64):
        traced = jax.jit(workload.function, keep_unused=True).trace(*workload.args)
        lowered = traced.lower()
        expected = tensors.numbered("result", jax.tree.leaves(lowered.compile()(*workload.args)))
    if not all(np.isfinite(x.astype(np.float64)).all() for x in expected.values()):
        raise ValueError(f"{builder.__name__}: outputs are not finite")

    directory = root / builder.__name__
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "program.mlir").write_text(lowered.as_text())
    inputs = tensors.numbered("arg", jax.tree.leaves(workload.args))
    tensors.save(directory / "inputs.safetensors", inputs)
    tensors.save(directory / "expected.safetensors", expected)
    meta: dict[str, object] = {
        "description": builder.__doc__,
        "jax": jax.__version__,
        "flops": contraction_flops(traced.jaxpr.jaxpr) or None,
        "tolerances": {
            name: check.tolerance_for(want, workload.tolerance, workload.outliers)
            for name, want in expected.items()
        },
    }
    if workload.onnx_form:
        model, feeds = workload.onnx_form()
        onnx.save(model, directory / "model.onnx")
        tensors.save(directory / "onnx_inputs.safetensors", feeds)
        meta["onnx_outputs"] = [output.name for output in model.graph.output]
    (directory / "meta.json").write_text(json.dumps(meta, indent=1) + "\n")
