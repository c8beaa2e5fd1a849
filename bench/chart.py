"""Draws, on logarithmic axes, each workload's speed against its fastest peer, and the sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 150, 110, 56, 22
PANEL_WIDTH, PANEL_HEIGHT, PANEL_MARGIN, PANELS_ACROSS = 340, 220, 44, 3
AHEAD, BEHIND = "#2a6fb0", "#c8553d"


@dataclass(frozen=True)
class Bar:
    workload: str
    ratio: float
    peer: str


@dataclass(frozen=True)
class Curve:
    name: str
    unit: str
    times: dict[int, float]
    steps: list[tuple[int, int]]


def canvas(width: int, height: int) -> list[str]:
    return [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"'
            f' width="{width}" font-family="sans-serif" font-size="13" fill="#222">'
        ),
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def svg(bars: Sequence[Bar]) -> str:
    bars = sorted(bars, key=lambda bar: -bar.ratio)
    low = min(math.floor(math.log2(bars[-1].ratio)), 0)
    high = max(math.ceil(math.log2(bars[0].ratio)), 1)
    bottom = TOP + ROW * len(bars)

    def place(ratio: float) -> float:
        return LEFT + (math.log2(ratio) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [
        *canvas(WIDTH, bottom + 10),
        text(WIDTH / 2, 20, "Speed of downhaul, as a multiple of the fastest peer's", "middle"),
    ]
    for power in range(low, high + 1):
        x, colour = place(2**power), "#222" if power == 0 else "#ddd"
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, TOP - 12, f"{2**power:g}", "middle"))
    for row, bar in enumerate(bars):
        y, (start, end) = TOP + ROW * row, sorted((place(1), place(bar.ratio)))
        parts += [
            text(LEFT - 10, y + 13, bar.workload, "end"),
            (
                f'<rect x="{start:.1f}" y="{y}" width="{end - start:.1f}" height="{ROW - 6}"'
                f' fill="{AHEAD if bar.ratio >= 1 else BEHIND}"/>'
            ),
            text(end + 6, y + 13, f"{bar.ratio:.2f} ({bar.peer})"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def panel(curve: Curve) -> list[str]:
    """One curve, with its steps in another colour."""
    left, right = PANEL_MARGIN, PANEL_WIDTH - PANEL_MARGIN / 2
    top, bottom = PANEL_MARGIN, PANEL_HEIGHT - PANEL_MARGIN / 2
    least, most = min(curve.times), max(curve.times)
    low = math.floor(math.log2(min(curve.times.values())))
    high = math.floor(math.log2(max(curve.times.values()))) + 1

    def across(size: int) -> float:
        return left + math.log(size / least) / math.log(most / least) * (right - left)

    def down(time: float) -> float:
        return bottom - (math.log2(time) - low) / (high - low) * (bottom - top)

    def line(sizes: Sequence[int], colour: str, width: int) -> str:
        points = " ".join(f"{across(size):.1f},{down(curve.times[size]):.1f}" for size in sizes)
        return f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>'

    parts = [text(left, 18, curve.name), text(left, 34, curve.unit)]
    for power in range(low, high + 1):
        y = down(2**power)
        parts.append(f'<path d="M{left} {y:.0f}H{right}" stroke="#ddd"/>')
        parts.append(text(left - 4, y + 4, f"{2**power:g}", "end"))
    for size in (4**power for power in range(most.bit_length()) if least <= 4**power <= most):
        parts.append(f'<path d="M{across(size):.0f} {top}V{bottom}" stroke="#ddd"/>')
        parts.append(text(across(size), bottom + 15, str(size), "middle"))
    steps = [line(step, BEHIND, 4) for step in curve.steps]
    return [*parts, line(list(curve.times), AHEAD, 2), *steps]


def curves_svg(curves: Sequence[Curve]) -> str:
    rows = math.ceil(len(curves) / PANELS_ACROSS)
    parts = canvas(PANELS_ACROSS * PANEL_WIDTH, rows * PANEL_HEIGHT)
    for index, curve in enumerate(curves):
        row, column = divmod(index, PANELS_ACROSS)
        corner = f"translate({column * PANEL_WIDTH} {row * PANEL_HEIGHT})"
        parts += [f'<g transform="{corner}">', *panel(curve), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
