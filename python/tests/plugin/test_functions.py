"""Small functions from all over JAX, whose lowering changes from release to release."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax, nn, random
from jax.scipy import special

Agrees = Callable[..., None]
FRACTIONS = np.linspace(0.03, 0.97, 24, dtype=np.float32)
POSITIVE = np.geomspace(0.01, 30, 24, dtype=np.float32)
REALS = np.linspace(-5.9, 6.2, 24, dtype=np.float32)

FAMILIES = {
    "numpy": (jnp, "exp2 expm1 sinc sinh tan arctan arcsinh i0 cbrt cumsum sort spacing", [REALS]),
    "logarithms": (jnp, "log2 log10 log1p sqrt", [POSITIVE]),
    "pairs": (jnp, "logaddexp logaddexp2 hypot power arctan2 remainder", [POSITIVE, REALS]),
    "lax": (lax, "erf erfc lgamma digamma bessel_i0e bessel_i1e logistic cumlogsumexp", [REALS]),
    "nn": (nn, "gelu softplus mish log_sigmoid selu log_softmax standardize", [REALS]),
    "special": (special, "erfinv ndtri logit entr gammaln gamma", [FRACTIONS]),
    "tails": (special, "ndtr log_ndtr expit i1", [REALS]),
    "two": (special, "gammainc gammaincc betaln xlogy", [POSITIVE, POSITIVE[::-1]]),
}

needs_newer_jax = pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="new in JAX 0.12")


@pytest.mark.parametrize("family", FAMILIES)
def test_functions(agrees: Agrees, family: str) -> None:
    module, names, arguments = FAMILIES[family]
    agrees(
        lambda *x: {it: getattr(module, it)(*x) for it in names.split()}, *arguments, tolerance=5e-5
    )


def test_distributions(agrees: Agrees) -> None:
    def samples(seed: jax.Array) -> tuple[object, ...]:
        key, names = (
            random.key(seed),
            ["normal", "exponential", "gumbel", "laplace", "logistic", "cauchy"],
        )
        simple = {name: getattr(random, name)(key, (16,)) for name in names}
        return simple, random.truncated_normal(key, -1, 2, (16,)), random.gamma(key, POSITIVE)

    agrees(samples, 3)


@needs_newer_jax
def test_exact_functions() -> None:
    whole = np.arange(-126, 128, dtype=np.float32)
    # NumPy's own exp2 is not exact with AVX-512.
    powers = np.ldexp(np.float32(1), whole.astype(int))
    np.testing.assert_array_equal(jnp.exp2(whole), powers)
    np.testing.assert_array_equal(jnp.log2(powers), whole)
    assert lax.fma(4097.0, 4097.0, -16785408.0) == 1


@needs_newer_jax
def test_a_product_of_scaled_and_sparse_operands() -> None:
    generator = np.random.default_rng(0)
    x, y = (generator.integers(-9, 9, shape, np.int8) for shape in [(3, 8), (4, 5)])
    scales = generator.integers(1, 5, (3, 2)).astype(np.float32) / 4
    slots = generator.integers(0, 2, (4, 5), np.int32)
    found = lax.dot_general_ext(
        x,
        y,
        (((1,), (0,)), ((), ())),
        preferred_element_type=jnp.float32,
        lhs_block_scaling=lax.BlockScaling(scales),
        rhs_sparsity=lax.StructuredSparsity(slots, n=1, m=2),
    )
    dense = np.stack([y * (slots == 0), y * (slots == 1)], axis=1).reshape(8, 5)
    np.testing.assert_array_equal(found, (x * scales.repeat(4, axis=1)) @ dense)


@pytest.mark.parametrize("engine", ["native", "reference"])
def test_the_command_runs_what_was_exported_for_the_cpu(
    tmp_path: Path, engine: str, xla: jax.Device
) -> None:
    function = jax.jit(
        lambda x: jnp.stack([lax.lgamma(x), lax.digamma(x), lax.erfc(x), jnp.exp2(x)])
    )
    any_length = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    exported = jax.export.export(function, platforms=["cpu"])(any_length)
    (tmp_path / "f.mlirbc").write_bytes(exported.mlir_module_serialized)
    x = np.append(REALS, np.float32([0, -0.0, 1, -2]))
    np.savez(tmp_path / "x.npz", x)
    arguments = f"run f.mlirbc --inputs x.npz --outputs y.npz --engine {engine}".split()
    subprocess.run([sys.executable, "-m", "downhaul", *arguments], cwd=tmp_path, check=True)
    (found,) = np.load(tmp_path / "y.npz").values()
    with jax.default_device(xla):
        np.testing.assert_allclose(found, function(x), rtol=1e-5, atol=1e-5)
