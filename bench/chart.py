"""A bar chart of speed ratios, as SVG."""

import math
from xml.sax.saxutils import escape

ROW = 18
LABELS = 210
DOUBLING = 90  # Pixels from 1x to 2x.


def speed_chart(title: str, speeds: dict[str, float]) -> str:
    """Bars run right from 1x for a gain and left for a loss, on a logarithmic scale."""
    lowest = math.floor(math.log2(min(*speeds.values(), 0.99)))
    highest = math.ceil(math.log2(max(*speeds.values(), 1.01)))

    def x(speed: float) -> float:
        return round(LABELS + DOUBLING * (math.log2(speed) - lowest), 1)

    def text(left: float, top: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}">{escape(words)}</text>'

    bottom = ROW * (len(speeds) + 2)
    parts = ['<rect width="100%" height="100%" fill="white"/>', text(10, ROW, title)]
    for tick in (2.0**power for power in range(lowest, highest + 1)):
        parts.append(f'<path d="M{x(tick)} {1.7 * ROW}V{bottom}" stroke="#ccc"/>')
        parts.append(text(x(tick), bottom + 14, f"{tick:g}x", "middle"))
    for row, (name, speed) in enumerate(sorted(speeds.items(), key=lambda item: -item[1]), 2):
        colour = "#2a6fb0" if speed >= 1 else "#c8502e"
        middle = ROW * row + ROW // 2
        parts.append(f'<path d="M{x(1)} {middle}H{x(speed)}" stroke="{colour}" stroke-width="12"/>')
        parts.append(text(LABELS - 8, middle + 4, name, "end"))
        parts.append(text(x(max(speed, 1)) + 5, middle + 4, f"{speed:.2f}"))
    size = f'width="{x(2.0**highest) + 50}" height="{bottom + 24}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *parts, "</svg>\n"])
