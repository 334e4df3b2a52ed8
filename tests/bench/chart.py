"""Draws the chart of docs/internals/benchmarks.md from that page's table: chart.py PAGE > SVG"""

import math
import sys
from pathlib import Path
from typing import NamedTuple

WIDTH, ROW = 760, 20
RATE_X, RATE_WIDTH = 150, 190
WAIT_X, DECADE = 410, 72
SHORTEST_WAIT = 0.1


class Row(NamedTuple):
    load: str
    lock: str
    rate: float
    median: float
    tail: float


def read_rows(page: Path) -> list[Row]:
    rows: list[Row] = []
    for line in page.read_text(encoding="utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 8 and cells[2].isdigit():
            rate, median, tail = map(float, cells[2:5])
            rows.append(Row(cells[0] or rows[-1].load, cells[1], rate, median, tail))
    return rows


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4:.0f}" {style}>{words}</text>'


def wait_x(milliseconds: float) -> int:
    return round(WAIT_X + DECADE * math.log10(max(milliseconds / SHORTEST_WAIT, 1)))


def draw_row(row: Row, y: int, best_rate: float) -> list[str]:
    colour = "#c2410c" if row.lock == "redlock" else "#8b95a1"
    bar = round(RATE_WIDTH * row.rate / best_rate)
    left, right = wait_x(row.median), wait_x(row.tail)
    return [
        text(RATE_X - 8, y, row.lock, 'text-anchor="end"'),
        f'<rect x="{RATE_X}" y="{y - 6}" width="{bar}" height="12" fill="{colour}"/>',
        text(RATE_X + bar + 5, y, f"{row.rate:.0f}"),
        f'<path d="M{left} {y}H{right}" stroke="{colour}" stroke-width="2"/>',
        f'<circle cx="{left}" cy="{y}" r="4" fill="white" stroke="{colour}" stroke-width="2"/>',
        f'<circle cx="{right}" cy="{y}" r="5" fill="{colour}"/>',
        text(right + 9, y, f"{row.tail:.0f}"),
    ]


def draw(rows: list[Row]) -> str:
    bold = 'font-weight="bold"'
    shapes = [
        text(RATE_X, 16, "Holds a second", bold),
        text(WAIT_X, 16, "Wait, ms: median ○ to 99th percentile ●", bold),
    ]
    y = 22
    for load in dict.fromkeys(row.load for row in rows):
        y += ROW + 6
        shapes.append(text(8, y, load, bold))
        group = [row for row in rows if row.load == load]
        best_rate = max(row.rate for row in group)
        for row in group:
            y += ROW
            shapes += draw_row(row, y, best_rate)
    grid: list[str] = []
    for tick in (0.1, 1, 10, 100, 1000):
        grid.append(f'<path d="M{wait_x(tick)} 34V{y + 12}" stroke="#e5e7eb"/>')
        grid.append(text(wait_x(tick), y + 24, str(tick), 'text-anchor="middle"'))
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 40}"'
            ' font-family="sans-serif" font-size="12" fill="#1f2937">',
            '<rect width="100%" height="100%" fill="white"/>',
            *grid,
            *shapes,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(draw(read_rows(Path(sys.argv[1]))))
