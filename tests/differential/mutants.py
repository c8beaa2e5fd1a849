"""Random edits of the valid examples in crates/dialects/tests/dialects/cases.

The format of those files is described in cases.rs beside them.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

CASES = Path(__file__).resolve().parents[2] / "crates/dialects/tests/dialects/cases"

ELEMENTS = [
    *("i1", "i4", "i8", "i32", "i64", "ui8", "ui32", "si32", "i7", "index"),
    *("f8E5M2", "bf16", "f16", "f32", "f64", "complex<f32>", "complex<f64>"),
    *("!quant.uniform<i8:f32, 0.5>", "!quant.uniform<u8:f32, 0.25:1>"),
    "!quant.uniform<i8:f32:0, {0.5, 0.25}>",
]
KEYWORDS = [
    ["true", "false"],
    ["FFT", "IFFT", "RFFT", "IRFFT"],
    ["UNIFORM", "NORMAL"],
    ["THREE_FRY", "PHILOX"],
    ["SIGNED", "UNSIGNED", "FLOAT", "TOTALORDER"],
]
TENSOR = re.compile(r"tensor<((?:[\d?]+x)*)(complex<\w+>|!quant.uniform<[^>]*>|\w+)>")


@dataclass(frozen=True)
class Example:
    op: str
    body: str

    def program(self) -> str:
        head, _, signature = self.body.rpartition(": (")
        operands, _, results = signature.partition(") ->")
        arguments, constants, types = [], "", []
        for index, operand in enumerate(split_list(operands)):
            ty, _, value = operand.partition(" = ")
            if value:
                constants += f"%v{index} = stablehlo.constant dense<{value}> : {ty}\n"
            else:
                arguments.append(f"%v{index}: {ty}")
            types.append(ty)
        names = ", ".join(f"%v{index}" for index in range(len(types)))
        return (
            "func.func private @callee(tensor<2xf32>) -> tensor<3xf32>\n"
            f"func.func @main({', '.join(arguments)}) {{\n{constants}"
            f'"{self.op}"({names}) {head}: ({", ".join(types)}) ->{results}\nreturn\n}}\n'
        )


def split_list(text: str) -> Iterator[str]:
    """Splits at the commas that are inside no bracket."""
    depth = start = 0
    for at, character in enumerate(text + ","):
        depth += (character in "<[") - (character in ">]")
        if character == "," and depth == 0:
            if item := text[start:at].strip():
                yield item
            start = at + 1


def examples() -> Iterator[list[Example]]:
    """The valid examples, each for all the ops that share it."""
    text = "".join(path.read_text() for path in sorted(CASES.iterdir()))
    while definition := re.search(r"^let (\w+) = (.*)$", text, re.MULTILINE):
        text = text.replace(definition[0], "", 1).replace(f"${definition[1]}", definition[2])
    for block in text.split("\nop ")[1:]:
        ops, *lines = (line.strip() for line in block.splitlines())
        body = " ".join(line for line in lines if not line.startswith(("- ", "# ")))
        variants = [body]
        for line in (line for line in lines if line.startswith("- ok: ")):
            variants.append(body)
            for replacement in line.removeprefix("- ok: ").split(" ; "):
                old, _, new = replacement.partition(" =>")
                variants[-1] = variants[-1].replace(old, new.lstrip())
        yield from ([Example(op, variant) for op in ops.split()] for variant in variants)


def mutate(example: Example, rng: random.Random) -> Example:
    body = example.body
    for _ in range(rng.choice([1, 1, 2])):
        body = rng.choice(EDITS)(body, rng)
    return Example(example.op, body)


def replace(
    pattern: str | re.Pattern[str],
    text: str,
    rng: random.Random,
    change: Callable[[re.Match[str]], str],
) -> str:
    """Changes one match of `pattern`, and sometimes every copy of it."""
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    match = rng.choice(matches)
    if len(match[0]) > 3 and rng.random() < 0.4:
        return text.replace(match[0], change(match))
    return text[: match.start()] + change(match) + text[match.end() :]


def edited(items: list[str], new: str, rng: random.Random) -> list[str]:
    """The list with one item added, removed, replaced or swapped."""
    at, kind = rng.randrange(len(items) + 1), rng.randrange(5)
    if kind == 0 or at == len(items):
        return [*items[:at], new, *items[at:]]
    if kind == 1:
        return items[:at] + items[at + 1 :]
    if kind == 2:
        return [items[at], *items[:at], *items[at + 1 :]]
    return [*items[:at], new, *items[at + 1 :]]


def edit_shape(text: str, rng: random.Random) -> str:
    def change(match: re.Match[str]) -> str:
        sizes = edited(match[1].split("x")[:-1], rng.choice("???01123456"), rng)
        bounds = [rng.choice("248") if size == "?" else "?" for size in sizes]
        is_bounded = "?" in sizes and rng.random() < 0.3
        encoding = f", #stablehlo.bounds<{', '.join(bounds)}>" if is_bounded else ""
        return f"tensor<{''.join(size + 'x' for size in sizes)}{match[2]}{encoding}>"

    return replace(TENSOR, text, rng, change)


def edit_element(text: str, rng: random.Random) -> str:
    element = rng.choice(ELEMENTS)
    if rng.random() < 0.3:
        return re.sub(r"(?<=[x<])f32(?=>)", element, text)
    return replace(TENSOR, text, rng, lambda match: f"tensor<{match[1]}{element}>")


def edit_number(text: str, rng: random.Random) -> str:
    return replace(r"(?<=[ \[])-?\d+(?=[,\]>} ])", text, rng, lambda _: str(rng.randint(-2, 6)))


def edit_list(text: str, rng: random.Random) -> str:
    def change(match: re.Match[str]) -> str:
        return ", ".join(edited(match[0].split(", "), str(rng.randint(-1, 4)), rng))

    return replace(r"(?:(?<=i64: )|(?<=\[))-?\d+(?:, -?\d+)*(?=[\]>])", text, rng, change)


def edit_keyword(text: str, rng: random.Random) -> str:
    for choices in KEYWORDS:
        text = replace(rf"\b(?:{'|'.join(choices)})\b", text, rng, pick_from(choices, rng))
    return text


def pick_from(choices: list[str], rng: random.Random) -> Callable[[re.Match[str]], str]:
    return lambda _: rng.choice(choices)


def drop_attribute(text: str, rng: random.Random) -> str:
    return replace(r"\b\w+ = (?:array<[^>]*>|\[[^\[\]]*\]|-?\w+), ", text, rng, lambda _: "")


EDITS = [
    *(edit_shape, edit_shape, edit_shape, edit_element, edit_element),
    *(edit_number, edit_number, edit_list, edit_list, edit_keyword, drop_attribute),
]
