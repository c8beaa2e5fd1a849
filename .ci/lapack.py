"""Runs each LAPACK custom call that JAX emits on downhaul and on XLA, and compares the two.

Where LAPACK fixes a result, the results must agree. Where it leaves signs or an order open, a case
returns what does not depend on them, such as the product of the factors.

Usage: lapack.py DOWNHAUL
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

Case = tuple[str, Callable[..., Any], list[Any]]
# Matrices of these shapes: a batch, one that takes several blocks, and the smallest.
SQUARE = [(3, 5, 5), (70, 70), (1, 1)]
OBLONG = [(2, 7, 4), (45, 80)]


def adjoint(x: Any) -> Any:
    return jnp.swapaxes(x, -1, -2).conj()


def qr_parts(a: Any, c: Any) -> Any:
    stored, taus = jnp.linalg.qr(a, mode="raw")
    stored = stored.mT
    products = [
        linalg.ormqr(stored, taus, c if left else c.mT, left=left, transpose=transpose)
        for left in (True, False)
        for transpose in (True, False)
    ]
    return stored, taus, products, jnp.linalg.qr(a, mode="complete")


def eigh_facts(a: Any, lower: bool) -> Any:
    v, w = linalg.eigh(a, lower=lower, symmetrize_input=False)
    return w, v * w[..., None, :] @ adjoint(v), adjoint(v) @ v


def svd_facts(a: Any) -> Any:
    u, s, vh = linalg.svd(a, full_matrices=False, algorithm=linalg.SvdAlgorithm.QR)
    full_u, _, full_vh = linalg.svd(a)
    diagonal = adjoint(full_u) @ a @ adjoint(full_vh)
    values = linalg.svd(a, compute_uv=False)
    return s, values, u * s[..., None, :] @ vh, diagonal, adjoint(full_u) @ full_u


def eig_facts(a: Any) -> Any:
    w, left, right = linalg.eig(a)
    alone = jnp.linalg.eigvals(a)
    values = [jnp.sort(part) for each in (w, alone) for part in (each.real, each.imag)]
    lengths = [jnp.linalg.norm(vectors, axis=-2) for vectors in (left, right)]
    # Each residual is added to the matrix, so that it is judged on the matrix's scale.
    residuals = [
        a + (a @ right - right * w[..., None, :]),
        a + (adjoint(left) @ a - w[..., None] * adjoint(left)),
    ]
    return values, lengths, residuals


def schur_facts(a: Any) -> Any:
    t, z = linalg.schur(a)
    diagonal = jnp.diagonal(t, axis1=-2, axis2=-1)
    blocks = jnp.sum(jnp.diagonal(t, -1, -2, -1) != 0, axis=-1)
    return z @ t @ adjoint(z), adjoint(z) @ z, jnp.sort(diagonal.real), jnp.tril(t, -2), blocks


def solves(a: Any, b: Any) -> Any:
    return [
        linalg.triangular_solve(
            a,
            b if left else b.mT,
            left_side=left,
            lower=lower,
            transpose_a=transpose,
            conjugate_a=conjugate,
            unit_diagonal=lower == conjugate,
        )
        for left in (True, False)
        for lower in (True, False)
        for transpose, conjugate in [(False, False), (True, False), (True, True)]
    ]


def cases(dtype: Any) -> Iterator[Case]:
    generator = np.random.default_rng(0)

    def random(*shape: int) -> Any:
        real, imaginary = generator.standard_normal((2, *shape))
        return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)

    for shape in SQUARE + OBLONG:
        a = random(*shape)
        yield f"lu {shape}", linalg.lu, [a]
        yield f"qr {shape}", qr_parts, [a, random(*shape[:-1], 3)]
        yield f"pivoted qr {shape}", partial(linalg.qr, pivoting=True), [a]
        yield f"svd {shape}", svd_facts, [a]
    for shape in SQUARE:
        a, b, n = random(*shape), random(*shape[:-1], 3), shape[-1]
        identity = np.eye(n, dtype=dtype)
        yield f"cholesky {shape}", linalg.cholesky, [a @ a.conj().mT + n * identity]
        yield f"triangular {shape}", solves, [a / n + identity, b]
        yield f"eig {shape}", eig_facts, [a]
        yield f"schur {shape}", schur_facts, [a]
        for lower in (True, False):
            yield f"eigh {shape} {lower}", partial(eigh_facts, lower=lower), [a]
    # Rounding errors grow quickly along these reductions, so their matrices are small.
    for shape in [(3, 5, 5), (12, 12), (2, 2)]:
        a = random(*shape)
        yield f"hessenberg {shape}", linalg.hessenberg, [a]
        for lower in (True, False):
            yield f"tridiagonal {shape} {lower}", partial(linalg.tridiagonal, lower=lower), [a]
        diagonals = [random(*shape[:-1]) for _ in range(3)]
        yield f"gtsv {shape}", linalg.tridiagonal_solve, [*diagonals, random(*shape[:-1], 2)]

    singular = np.array([[0, 1, 2], [0, 2, 4], [0, 4, 8]], dtype)
    cycle = np.roll(np.eye(4, dtype=dtype), 1, axis=0)
    not_a_number = np.full((3, 3), np.nan, dtype)
    yield "lu of a singular matrix", linalg.lu, [singular]
    yield "qr of zeros", jnp.linalg.qr, [np.zeros((3, 2), dtype)]
    yield "cholesky of an indefinite matrix", linalg.cholesky, [cycle]
    yield "schur of a cycle", schur_facts, [cycle]
    yield "eig of a cycle", eig_facts, [cycle]
    yield "eigh of zeros", partial(eigh_facts, lower=True), [np.zeros((3, 3), dtype)]
    yield "svd of a singular matrix", svd_facts, [singular]
    yield "svd of NaN", jnp.linalg.svdvals, [not_a_number]
    yield "svd of huge numbers", jnp.linalg.svdvals, [random(4, 4) * np.finfo(dtype).max ** 0.9]


def failures(binary: str, dtype: Any, directory: Path, called: set[str]) -> Iterator[str]:
    """All cases of one type make one program, which spares XLA most of its compile time."""
    names, functions, arguments = zip(*cases(dtype), strict=True)

    def everything(arguments: Any) -> Any:
        return [function(*each) for function, each in zip(functions, arguments, strict=True)]

    lowered = jax.jit(everything, keep_unused=True).lower(arguments)
    text, inputs, outputs = (directory / name for name in ("p.mlir", "in.npz", "out.npz"))
    text.write_text(lowered.as_text())
    called.update(re.findall(r"lapack_\w+_ffi", lowered.as_text()))
    np.savez(inputs, *jax.tree.leaves(arguments))
    subprocess.run([binary, "run", text, "--inputs", inputs, "--outputs", outputs], check=True)

    ours = iter(np.load(outputs).values())
    expected = lowered.compile({"xla_backend_optimization_level": 0})(arguments)
    for name, results in zip(names, expected, strict=True):
        for number, result in enumerate(map(np.asarray, jax.tree.leaves(results))):
            scale = np.max(np.abs(np.nan_to_num(result)), initial=1)
            tolerance = 500 * np.finfo(dtype).eps * scale
            if not np.allclose(next(ours), result, rtol=0, atol=tolerance, equal_nan=True):
                yield f"{np.dtype(dtype)} {name}: result {number} differs"


def main(binary: str) -> int:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    called: set[str] = set()
    with tempfile.TemporaryDirectory() as directory:
        found = [
            failure
            for dtype in (np.float32, np.float64, np.complex64, np.complex128)
            for failure in failures(binary, dtype, Path(directory), called)
        ]
    print(*found, f"{len(called)} targets, {len(found)} differences", sep="\n")
    return 1 if found or len(called) < 60 else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
