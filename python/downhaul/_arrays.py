"""Element types under their three names, and the inputs that are not plain arrays."""

import re
from typing import Any

import numpy as np

from downhaul._errors import Error, InvalidArgument

# From StableHLO's spelling to NumPy's, where no rule gives it.
_NAMES = {
    "i1": "bool",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_KINDS = {"i": "int", "ui": "uint", "f": "float"}


def _numpy_name(element: str) -> str:
    parts = re.fullmatch(r"(i|ui|f)(\d+)(.*)", element)
    if element in _NAMES or not parts:
        return _NAMES.get(element, element)
    kind, bits, variant = parts.groups()
    return f"{_KINDS[kind]}{bits}_{variant.lower()}".rstrip("_")


def dtype_of(element: str) -> np.dtype[Any]:
    name = _numpy_name(element)
    if hasattr(np, name) or name == "bool":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        message = f"the model takes or returns {name}, which needs `pip install ml_dtypes`"
        raise Error(message, "signature") from None
    if not hasattr(ml_dtypes, name):
        raise Error(f"the model takes or returns {name}, which NumPy cannot hold", "signature")
    return np.dtype(getattr(ml_dtypes, name))


def onnx_type(element: str) -> str:
    name = _numpy_name(element)
    special = {"float32": "float", "float64": "double"}
    special |= {"float4_e2m1fn": "float4e2m1", "float8_e8m0fnu": "float8e8m0"}
    return f"tensor({special.get(name, name.replace('_', ''))})"


def convert(name: str, value: object, dtype: np.dtype[Any]) -> np.ndarray:
    """A contiguous array of `dtype`. Python's own numbers take that type; an array must have it."""
    is_plain = isinstance(value, list | tuple | int | float | complex)
    is_plain = is_plain and not isinstance(value, np.generic)

    def refusal(found: object) -> InvalidArgument:
        return InvalidArgument(
            f"input `{name}`: expected an array of {dtype}, found {found}", "input"
        )

    try:
        array = np.asarray(value)
    except (TypeError, ValueError) as cause:
        raise refusal(f"a {type(value).__name__} that is no array: {cause}") from None
    if array.dtype.newbyteorder("=") == dtype:
        return np.require(array, dtype, ["C", "A", "E"])
    if not is_plain or array.dtype.kind not in "biufc":
        is_array = isinstance(value, np.ndarray) or array.dtype.kind in "biufc"
        raise refusal(f"one of {array.dtype}" if is_array else f"a {type(value).__name__}")
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise refusal("complex numbers")
    with np.errstate(invalid="ignore"):
        converted = array.astype(dtype, order="C")
    is_whole = "int" in dtype.name or dtype.kind == "b"
    if is_whole and not np.array_equal(converted, array):
        raise refusal("numbers that it cannot hold")
    return converted
