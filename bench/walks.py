"""The programs of the sweep. Each walk varies one size of one kind of op and holds the others."""

import math
from collections.abc import Callable
from dataclasses import dataclass

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Program:
    text: str
    inputs: list[Shape]
    work: int


@dataclass(frozen=True)
class Walk:
    name: str
    unit: str
    program: Callable[[int], Program]


def tensor(shape: Shape) -> str:
    return "tensor<" + "".join(f"{size}x" for size in shape) + "f32>"


def function(inputs: list[Shape], result: Shape, body: list[str], work: int) -> Program:
    """`body` reads %arg0, %arg1, ... and defines %result."""
    arguments = ", ".join(f"%arg{index}: {tensor(shape)}" for index, shape in enumerate(inputs))
    lines = [
        f"func.func @main({arguments}) -> {tensor(result)} {{",
        "%zero = stablehlo.constant dense<0.0> : tensor<f32>",
        *body,
        f"return %result : {tensor(result)}",
        "}",
    ]
    return Program("\n".join(lines), inputs, work)


def signature(operands: list[Shape], result: Shape) -> str:
    return f"({', '.join(map(tensor, operands))}) -> {tensor(result)}"


def product(layout: str, m: int, k: int, n: int) -> Program:
    """`layout` names the axes of both operands, as in "mk,kn"."""
    sizes, operands = {"m": m, "k": k, "n": n}, layout.split(",")
    inputs = [tuple(sizes[axis] for axis in axes) for axes in operands]
    left, right = (axes.index("k") for axes in operands)
    dot = (
        f"%result = stablehlo.dot_general %arg0, %arg1, contracting_dims = [{left}] x [{right}]"
        f" : {signature(inputs, (m, n))}"
    )
    return function(inputs, (m, n), [dot], m * k * n)


def convolution(width: int, channels: int, features: int, step: int = 1) -> Program:
    """A 3 x 3 window gives 16 rows of `width` pixels, with channels last."""
    height = 16
    image = (1, (height - 1) * step + 3, (width - 1) * step + 3, channels)
    inputs: list[Shape] = [image, (3, 3, channels, features)]
    result = (1, height, width, features)
    convolve = (
        "%result = stablehlo.convolution(%arg0, %arg1)"
        " dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],"
        f" window = {{stride = [{step}, {step}]}}"
        " {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
        f" : {signature(inputs, result)}"
    )
    return function(inputs, result, [convolve], math.prod(result) * 9 * channels)


def reduce(name: str, operand: str, start: str, op: str, shape: Shape, axis: int) -> str:
    return (
        f"{name} = stablehlo.reduce({operand} init: {start}) applies stablehlo.{op}"
        f" across dimensions = [{axis}] : {signature([shape, ()], (shape[1 - axis],))}"
    )


def summation(rows: int, columns: int, axis: int) -> Program:
    shape = (rows, columns)
    body = [reduce("%result", "%arg0", "%zero", "add", shape, axis)]
    return function([shape], (shape[1 - axis],), body, rows * columns)


def transposition(rows: int, columns: int) -> Program:
    shape, result = (rows, columns), (columns, rows)
    body = [f"%result = stablehlo.transpose %arg0, dims = [1, 0] : {signature([shape], result)}"]
    return function([shape], result, body, rows * columns)


def attention(queries: int, keys: int, head: int) -> Program:
    q, k, scores = (queries, head), (keys, head), (queries, keys)
    spread = f"dims = [0] : {signature([(queries,)], scores)}"
    body = [
        "%lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>",
        f"%scale = stablehlo.constant dense<{head**-0.5:e}> : {tensor(scores)}",
        (
            "%raw = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [1]"
            f" : {signature([q, k], scores)}"
        ),
        f"%scores = stablehlo.multiply %raw, %scale : {tensor(scores)}",
        reduce("%top", "%scores", "%lowest", "maximum", scores, 1),
        f"%tops = stablehlo.broadcast_in_dim %top, {spread}",
        f"%shifted = stablehlo.subtract %scores, %tops : {tensor(scores)}",
        f"%weights = stablehlo.exponential %shifted : {tensor(scores)}",
        reduce("%sum", "%weights", "%zero", "add", scores, 1),
        f"%sums = stablehlo.broadcast_in_dim %sum, {spread}",
        f"%shares = stablehlo.divide %weights, %sums : {tensor(scores)}",
        (
            "%result = stablehlo.dot_general %shares, %arg2, contracting_dims = [1] x [0]"
            f" : {signature([scores, k], q)}"
        ),
    ]
    return function([q, k, k], q, body, 2 * queries * keys * head)


def products(name: str, layout: str) -> list[Walk]:
    return [
        Walk(f"{name} rows", "multiply-add", lambda size: product(layout, size, 256, 256)),
        Walk(f"{name} depth", "multiply-add", lambda size: product(layout, 256, size, 256)),
        Walk(f"{name} columns", "multiply-add", lambda size: product(layout, 256, 256, size)),
    ]


WALKS = [
    *products("product", "mk,kn"),
    *products("product, lhs transposed,", "km,kn"),
    *products("product, rhs transposed,", "mk,nk"),
    Walk("product of a row, depth", "multiply-add", lambda size: product("mk,kn", 1, size, 512)),
    Walk("product of a row, columns", "multiply-add", lambda size: product("mk,kn", 1, 512, size)),
    Walk("product of a column, rows", "multiply-add", lambda size: product("mk,kn", size, 512, 1)),
    Walk("product of a column, depth", "multiply-add", lambda size: product("mk,kn", 512, size, 1)),
    Walk("convolution width", "multiply-add", lambda size: convolution(size, 32, 32)),
    Walk("convolution channels", "multiply-add", lambda size: convolution(16, size, 64)),
    Walk("convolution features", "multiply-add", lambda size: convolution(16, 64, size)),
    Walk("strided convolution width", "multiply-add", lambda size: convolution(size, 16, 32, 2)),
    Walk("strided convolution channels", "multiply-add", lambda size: convolution(8, size, 32, 2)),
    Walk("strided convolution features", "multiply-add", lambda size: convolution(8, 32, size, 2)),
    Walk("reduction along rows, rows", "element", lambda size: summation(size, 512, 1)),
    Walk("reduction along rows, columns", "element", lambda size: summation(512, size, 1)),
    Walk("reduction down columns, rows", "element", lambda size: summation(size, 512, 0)),
    Walk("reduction down columns, columns", "element", lambda size: summation(512, size, 0)),
    Walk("transpose rows", "element", lambda size: transposition(size, 500)),
    Walk("transpose columns", "element", lambda size: transposition(500, size)),
    Walk("attention queries", "multiply-add", lambda size: attention(size, 512, 64)),
    Walk("attention keys", "multiply-add", lambda size: attention(512, size, 64)),
    Walk("attention head size", "multiply-add", lambda size: attention(256, 256, size)),
]
