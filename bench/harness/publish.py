"""Rewrites the tables and the chart of docs/performance.md."""

import math
import os
import platform
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from pathlib import Path

from .figures import Figure, number, table
from .rig import ROOT

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
CHARTED_SUITES = {
    "sqlite": "SQLite",
    "postgres-submit": "PostgreSQL",
    "postgres-drain": "PostgreSQL",
    "commands": "",
    "warm": "",
}
ROW, TOP, LABELS, BARS, WIDTH = 24, 44, 470, 300, 830


def block(name: str) -> re.Pattern[str]:
    return re.compile(rf"<!-- {name} -->\n\n?(.*?)\n*<!-- end -->", re.DOTALL)


def update(suite: str, figures: list[Figure]) -> None:
    page = PAGE.read_text()
    for name, text in (suite, table(figures)), ("machine", machine()):
        page, places = block(name).subn(f"<!-- {name} -->\n\n{text}\n\n<!-- end -->", page)
        if places != 1:
            raise RuntimeError(f"{PAGE} needs one block from <!-- {name} --> to <!-- end -->")
    PAGE.write_text(page)
    CHART.write_text(chart(bars(page)))


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"Measured on {datetime.now(UTC):%Y-%m-%d}, on Linux with {os.cpu_count()} cores ({processor})."


@dataclass
class Bar:
    label: str
    lead: float
    target: float | None


def bars(page: str) -> list[Bar]:
    """Read from the page, so that the chart agrees with it whichever suites were last run."""
    found = []
    for suite, store in CHARTED_SUITES.items():
        lines = [
            [cell.strip() for cell in line.split("|")]
            for text in block(suite).findall(page)
            for line in text.splitlines()
        ]
        for row in (dict(zip(lines[0], line, strict=True)) for line in lines[2:]):
            peer = re.split("[,:]", row["Beside"])[0]
            if not peer or peer.startswith("bare"):
                continue
            power = -1 if row["Towpath"].endswith("ms") else 1
            label = f"{store}: {row['Figure'][0].lower()}{row['Figure'][1:]}" if store else row["Figure"]
            target = float(row["Target"][2:-1]) ** power if row["Target"] else None
            found.append(
                Bar(label if peer in label else f"{label} ({peer})", float(row["Ratio"][:-1]) ** power, target)
            )
    return found


def chart(bars: list[Bar]) -> str:
    """How many times as fast as its peer Towpath is, on a scale of doublings."""
    doublings = range(-1, math.ceil(math.log2(max([2, *(max(bar.lead, bar.target or 1) for bar in bars)]))) + 1)
    bottom = TOP + ROW * len(bars)

    def x(times: float) -> float:
        return round(LABELS + BARS * (math.log2(max(times, 0.5)) + 1) / (len(doublings) - 1), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 30}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">Times as fast as the best peer. A black mark is the target.</text>',
    ]
    for times in (2.0**doubling for doubling in doublings):
        parts.append(f'<path d="M{x(times)} {TOP - 4}V{bottom}" stroke="{"#555" if times == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x(times)}" y="{bottom + 18}" text-anchor="middle">{times:g}x</text>')
    for index, bar in enumerate(bars):
        y, colour = TOP + ROW * index, "#2a7ab0" if bar.lead >= (bar.target or 1) else "#d9822b"
        parts.append(
            f'<text x="{LABELS - 10}" y="{y + 13}" text-anchor="end">{escape(bar.label.replace("`", ""))}</text>'
        )
        parts.append(f'<path d="M{x(1)} {y + 9}H{x(bar.lead)}" stroke="{colour}" stroke-width="14"/>')
        if bar.target:
            parts.append(f'<path d="M{x(bar.target)} {y}v18" stroke="#000" stroke-width="2"/>')
        parts.append(f'<text x="{x(max(bar.lead, bar.target or 1, 1)) + 6}" y="{y + 13}">{number(bar.lead)}x</text>')
    return "\n".join([*parts, "</svg>\n"])
