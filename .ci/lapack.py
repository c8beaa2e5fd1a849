"""Runs each LAPACK custom call that JAX emits on downhaul and on XLA, and compares the two.

Where LAPACK fixes a result, the results must agree. Where it leaves signs or an order open, what
must agree is facts that do not depend on them, such as the product of the factors.

Usage: lapack.py DOWNHAUL [DTYPE...]
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import linalg

DTYPES = ["float32", "float64", "complex64", "complex128"]
ROUTINES = 15
# A batch, and a matrix that takes more than one block of reflectors.
SQUARE = [(3, 5, 5), (40, 40)]
OBLONG = [(2, 7, 4), (34, 45)]
# Above every order at which a routine changes its method.
HARD_ORDER = 140


class Case(NamedTuple):
    name: str
    function: Callable[..., Any]
    arguments: list[Any]
    # From the first argument and the results, in NumPy.
    facts: Callable[..., Any] = lambda _, *results: results


def adjoint(x: Any) -> Any:
    return x.conj().mT


def qr_parts(a: Any, c: Any) -> Any:
    stored, taus = jnp.linalg.qr(a, mode="raw")
    products = [
        linalg.ormqr(stored.mT, taus, c if left else c.mT, left=left, transpose=transpose)
        for left in (True, False)
        for transpose in (True, False)
    ]
    return stored, taus, products, linalg.householder_product(stored.mT[..., :4], taus[..., :3])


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


def qr_facts(_: Any, q: Any, r: Any) -> Any:
    return q @ r, adjoint(q) @ q


def eigh_facts(_: Any, v: Any, w: Any) -> Any:
    return w, v * w[..., None, :] @ adjoint(v), adjoint(v) @ v


def svd_facts(a: Any, u: Any, s: Any, vh: Any) -> Any:
    return s, adjoint(u) @ a @ adjoint(vh), adjoint(u) @ u, vh @ adjoint(vh)


def eig_facts(a: Any, w: Any, *vectors: Any) -> Any:
    facts = [np.sort(w.real), np.sort(w.imag), *(np.linalg.norm(v, axis=-2) for v in vectors)]
    if vectors:
        left, right = adjoint(vectors[0]), vectors[1]
        # Each residual is added to the matrix, so that it is judged on the matrix's scale.
        facts += [a + a @ right - right * w[..., None, :], a + left @ a - w[..., None] * left]
    return facts


def schur_facts(_: Any, t: Any, z: Any) -> Any:
    diagonal, blocks = np.diagonal(t, 0, -2, -1), np.count_nonzero(np.diagonal(t, -1, -2, -1), -1)
    return z @ t @ adjoint(z), adjoint(z) @ z, np.sort(diagonal.real), np.tril(t, -2), blocks


def relative(facts: Callable[..., Any]) -> Callable[..., Any]:
    """Judges a matrix in proportion to its norm, with which the second result grows."""

    def rescaled(a: Any, first: Any, second: Any, *rest: Any) -> Any:
        size = np.linalg.norm(a, 2)
        return facts(a / size, first, second / size, *rest)

    return rescaled


def hard_cases(random: Callable[..., Any], dtype: str) -> Iterator[Case]:
    """None is a batch: on two cores, XLA hangs on a program with several large ones."""
    n, huge = HARD_ORDER, np.finfo(dtype).max ** 0.78
    basis, rows = np.linalg.qr(random(n, n // 2))[0], np.repeat(random(5, n), n // 5, axis=0)
    for name, matrix in {
        "ones": np.ones((n, n)),
        "blocks": np.kron(np.eye(4), np.ones((n // 4, n // 4))),
        "repeated rows": rows,
        "projector": basis @ adjoint(basis),
        "graded columns": random(n, n) * np.logspace(0, -20, n),
        "tiny": rows / huge,
        "huge": rows * huge,
    }.items():
        a = matrix.astype(dtype)
        yield Case(f"svd of {name}", linalg.svd, [a], relative(svd_facts))
        yield Case(f"eigh of {name}", linalg.eigh, [a], relative(eigh_facts))
        yield Case(f"qr of {name}", linalg.qr, [a], relative(qr_facts))

    rates, order = np.linspace(1, 2, n), np.argsort(random(n).real)
    for name, matrix in {
        "decay chain": np.diag(-rates) + np.diag(rates[:-1], -1),
        "cluster": np.diag(1 + 1e-6 * np.arange(n)) + np.tril(random(n, n), -1),
        "Jordan block": 2 * np.eye(n) + np.eye(n, k=1),
    }.items():
        a = matrix.astype(dtype)
        yield Case(f"eig of {name}", linalg.eig, [a], eig_facts)
        yield Case(f"eig of permuted {name}", linalg.eig, [a[order][:, order]], eig_facts)


def cases(dtype: str) -> Iterator[Case]:
    generator = np.random.default_rng(0)

    def random(*shape: int) -> Any:
        real, imaginary = generator.standard_normal((2, *shape))
        return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)

    thin_svd = partial(linalg.svd, full_matrices=False, algorithm=linalg.SvdAlgorithm.QR)
    singular_values = partial(linalg.svd, compute_uv=False)
    for shape in OBLONG:
        a = random(*shape)
        yield Case("lu", linalg.lu, [a])
        yield Case("qr", qr_parts, [a, random(*shape[:-1], 3)])
        yield Case("pivoted qr", partial(linalg.qr, pivoting=True), [a])
        yield Case("svd", linalg.svd, [a], svd_facts)
        yield Case("thin svd", thin_svd, [a], svd_facts)
    for shape in SQUARE:
        a, identity = random(*shape), np.eye(shape[-1], dtype=dtype)
        yield Case("cholesky", linalg.cholesky, [a @ adjoint(a) + shape[-1] * identity])
        yield Case("triangular", solves, [a / shape[-1] + identity, random(*shape[:-1], 3)])
        yield Case("eig", linalg.eig, [a], eig_facts)
        yield Case("schur", linalg.schur, [a], schur_facts)
        for lower in (True, False):
            eigh = partial(linalg.eigh, lower=lower, symmetrize_input=False)
            yield Case(f"eigh, lower={lower}", eigh, [a], eigh_facts)

    # Rounding errors grow quickly along these, so their matrices are small.
    a = random(3, 6, 6)
    yield Case("hessenberg", linalg.hessenberg, [a])
    yield Case("lower tridiagonal", linalg.tridiagonal, [a])
    yield Case("upper tridiagonal", partial(linalg.tridiagonal, lower=False), [a])
    yield Case("gtsv", linalg.tridiagonal_solve, [*random(3, 3, 6), random(3, 6, 2)])
    yield Case("eigenvalues", lambda a: [jnp.linalg.eigvals(a)], [a], eig_facts)

    singular = np.array([[0, 1, 2], [0, 2, 4], [0, 4, 8]], dtype)
    cycle, zeros = np.roll(np.eye(3, dtype=dtype), 1, axis=0), np.zeros((3, 3), dtype)
    awkward = np.stack([singular, cycle, zeros])
    yield Case("awkward lu", linalg.lu, [awkward])
    yield Case("awkward qr", linalg.qr, [awkward])
    yield Case("awkward cholesky", linalg.cholesky, [awkward])
    yield Case("awkward schur", linalg.schur, [awkward], schur_facts)
    yield Case("awkward eig", linalg.eig, [awkward], eig_facts)
    yield Case("awkward eigh", linalg.eigh, [awkward], eigh_facts)
    yield Case("awkward svd", linalg.svd, [awkward], svd_facts)
    yield Case("tiny eig", linalg.eig, [random(1, 1)], eig_facts)
    yield Case("tiny eigh", linalg.eigh, [random(1, 1)], eigh_facts)
    yield Case("svd of NaN", lambda a: [singular_values(a)], [zeros + np.nan])
    huge = random(3, 3) * np.finfo(dtype).max ** 0.9
    yield Case("svd of huge numbers", lambda a: [singular_values(a)], [huge])
    yield from hard_cases(random, dtype)


def failures(binary: str, dtype: str, directory: Path) -> Iterator[str]:
    """All cases of one type make one program, which spares XLA most of its compile time."""
    every = list(cases(dtype))
    arguments = [case.arguments for case in every]
    lowered = jax.jit(
        lambda given: [case.function(*each) for case, each in zip(every, given, strict=True)]
    ).lower(arguments)
    if len(set(re.findall(r"lapack_\w+_ffi", lowered.as_text()))) != ROUTINES:
        yield f"{dtype}: the cases do not call all {ROUTINES} routines"

    text, inputs, outputs = (directory / name for name in ("p.mlir", "in.npz", "out.npz"))
    text.write_text(lowered.as_text())
    np.savez(inputs, *jax.tree.leaves(arguments))
    subprocess.run([binary, "run", text, "--inputs", inputs, "--outputs", outputs], check=True)
    xla = lowered.compile({"xla_backend_optimization_level": 0})
    expected = jax.tree.map(np.asarray, xla(arguments))
    found = jax.tree.unflatten(jax.tree.structure(expected), np.load(outputs).values())

    for case, *results in zip(every, found, expected, strict=True):
        a = case.arguments[0]
        facts = [jax.tree.leaves(case.facts(a, *jax.tree.leaves(each))) for each in results]
        for number, (ours, theirs) in enumerate(zip(*facts, strict=True)):
            scale = np.max(np.abs(np.nan_to_num(theirs)), initial=1)
            tolerance = 500 * np.finfo(dtype).eps * scale
            if not np.allclose(ours, theirs, rtol=0, atol=tolerance, equal_nan=True):
                distance = np.max(np.abs(ours - theirs))
                yield f"{dtype} {case.name} {a.shape}: fact {number} differs by {distance:.2g}"


def main(binary: str, *dtypes: str) -> int:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    count = 0
    for dtype in dtypes or DTYPES:
        with tempfile.TemporaryDirectory() as directory:
            found = list(failures(binary, dtype, Path(directory)))
        print(*found, f"{dtype}: {len(found)} differences", sep="\n", flush=True)
        count += len(found)
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
