"""Draws each workload's speed against its fastest peer, on a logarithmic axis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 720, 150, 110, 56, 22
AHEAD, BEHIND = "#2a6fb0", "#c8553d"


@dataclass(frozen=True)
class Bar:
    workload: str
    ratio: float
    peer: str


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
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}"'
            f' width="{WIDTH}" font-family="sans-serif" font-size="13" fill="#222">'
        ),
        '<rect width="100%" height="100%" fill="#fff"/>',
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
