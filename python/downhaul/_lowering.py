"""Gives the backend those of JAX's CPU lowering rules that it needs.

JAX's portable rules serve for the rest. Its other CPU rules work around XLA:CPU.
"""

import importlib

from jax._src.interpreters import mlir
from jax._src.lax import linalg
from jax.extend.core import Primitive


def register(platform: str) -> None:
    # These define primitives, and `import jax` need not have imported them.
    importlib.import_module("jax._src.checkify")
    importlib.import_module("jax._src.debugging")
    # On a CPU these become the `lapack_*_ffi` custom calls, which downhaul has built in.
    lapack = {value for value in vars(linalg).values() if isinstance(value, Primitive)}
    rules = mlir._platform_specific_lowerings
    for primitive, rule in rules["cpu"].items():
        if primitive in lapack or primitive not in mlir._lowerings:
            rules[platform].setdefault(primitive, rule)
