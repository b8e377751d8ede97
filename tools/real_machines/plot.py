"""Draws each case's error as a dot, with a row for each machine."""

import math
import statistics
from html import escape

LEFT, WIDTH, TOP, ROW = 190, 540, 50, 54
# The axis runs from this many times too fast to this many times too slow.
REACH = 4
TICKS = (-0.75, -0.5, -0.15, 0, 0.15, 0.5, 1, 3)


def across(error: float) -> int:
    share = max(-1.0, min(1.0, math.log(1 + error, REACH)))
    return round(LEFT + WIDTH * (1 + share) / 2)


def draw(errors: dict[str, dict[str, float]]) -> str:
    bottom = TOP + ROW * len(errors)
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 30}"'
            ' font-family="sans-serif" font-size="12">'
        ),
        '<rect width="100%" height="100%" fill="#fff"/>',
        (
            '<text x="20" y="26" font-size="15" font-weight="bold">'
            "Error of the simulated time: a dot for each case</text>"
        ),
        f'<path d="M{across(-0.15)} {TOP}H{across(0.15)}V{bottom}H{across(-0.15)}" fill="#e6f4ea"/>',
    ]
    for tick in TICKS:
        x = across(tick)
        parts.append(f'<path d="M{x} {TOP}V{bottom}" stroke="#cbd5e0"/>')
        label = f"{tick:+.0%}" if tick else "0"
        parts.append(f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{label}</text>')
    for row, (machine, cases) in enumerate(errors.items()):
        top, median = TOP + ROW * row, statistics.median(map(abs, cases.values()))
        parts.append(f'<text x="20" y="{top + 24}" font-weight="bold">{escape(machine)}</text>')
        parts.append(f'<text x="20" y="{top + 40}">median {median:.0%}</text>')
        for index, (case, error) in enumerate(cases.items()):
            parts.append(
                f'<circle cx="{across(error)}" cy="{top + 14 + index % 5 * 6}" r="3.5"'
                f' fill="#2b6cb0" opacity="0.7"><title>{escape(case)}: {error:+.0%}</title></circle>'
            )
    return "\n".join([*parts, "</svg>\n"])
