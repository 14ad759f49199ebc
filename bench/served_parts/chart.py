"""Latency against throughput, as SVG."""

import math
from typing import Any

LEFT, RIGHT, TOP, BOTTOM = 60, 620, 40, 320
COLOURS = ("#2a6fb0", "#c8502e")


def latency_chart(sweeps: dict[str, list[dict[str, Any]]]) -> str:
    """A solid line for p50 and a dashed one for p99, through each server's `tenon bench` runs."""
    runs = [run for sweep in sweeps.values() for run in sweep]
    fastest = max(run["throughput"] for run in runs)
    step = 10 ** math.floor(math.log10(fastest))
    steps = math.ceil(fastest / step)
    low = math.floor(math.log10(min(run["latency_ms"]["p50"] for run in runs)))
    high = math.ceil(math.log10(max(run["latency_ms"]["p99"] for run in runs)))

    def x(rate: float) -> int:
        return round(LEFT + (RIGHT - LEFT) * rate / (step * steps))

    def y(ms: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * (math.log10(ms) - low) / (high - low))

    def text(left: float, top: float, words: str, anchor: str = "middle", ink: str = "#222") -> str:
        return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{ink}">{words}</text>'

    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        text(10, 20, "Latency in ms: p50 solid, p99 dashed", "start"),
        text((LEFT + RIGHT) / 2, BOTTOM + 36, "Replies a second"),
    ]
    for rate in range(0, steps * step + 1, step):
        parts.append(f'<path d="M{x(rate)} {TOP}V{BOTTOM}" stroke="#ddd"/>')
        parts.append(text(x(rate), BOTTOM + 16, f"{rate:,}"))
    for ms in (10.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{LEFT} {y(ms)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 6, y(ms) + 4, f"{ms:g}", "end"))
    for place, (name, colour) in enumerate(zip(sweeps, COLOURS, strict=True)):
        parts.append(text(RIGHT - 70 + 70 * place, 20, f"&#9679; {name}", "end", colour))
        for percentile, dashes in [("p50", "none"), ("p99", "5 4")]:
            points = [(x(r["throughput"]), y(r["latency_ms"][percentile])) for r in sweeps[name]]
            line = " ".join(f"{left},{top}" for left, top in points)
            style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
            parts.append(f'<polyline points="{line}" {style}/>')
            parts += [f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points]
    size = f'width="{RIGHT + 40}" height="{BOTTOM + 48}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
