"""Drawing in SVG. A plotting library takes longer to import than a whole page may take to write."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup, escape

from adaptive.errors import InputError
from adaptive.store.outputs import write_text

WIDTH = 440  # half a desktop page, and still legible when shrunk to a phone's width
LETTER = 6.9  # the width to allow for one character
INK, SOFT, GRID = "#1c2630", "#56626e", "#e4e8ec"
# Blue and orange differ for every kind of colour blindness; these three also differ in lightness, for a grey printer.
TONES = {"main": "#17548a", "second": "#d9831f", "quiet": "#75808b"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True)
class Figure:
    """A chart. `description` says in words what it shows: it is the caption and the text alternative."""

    title: str
    description: str
    svg: Markup = field(repr=False)

    def _repr_svg_(self) -> str:
        return str(self.svg)

    def save(self, path: Path | str) -> Path:
        if Path(path).suffix.lower() != ".svg":
            raise InputError(f"{path}: a chart is saved as SVG. End the name in .svg.")
        return write_text(Path(path), self.svg)


@dataclass(frozen=True)
class Scale:
    """From data to the canvas."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)


class Canvas:
    def __init__(self, title: str, description: str) -> None:
        self.title, self.description = title, description
        self.shapes: list[str] = []
        self.text(0, 14, clipped(title, 56), font_size=14, font_weight=600, fill=INK)

    def add(self, tag: str, content: str = "", *, tip: str = "", **attributes: object) -> None:
        shown = {name: round(value, 2) if isinstance(value, float) else value for name, value in attributes.items()}
        written = "".join(f' {name.replace("_", "-")}="{value}"' for name, value in shown.items())
        inner = _safe(content) + (tip and f"<title>{_safe(tip)}</title>")
        self.shapes.append(f"<{tag}{written}>{inner}</{tag}>")

    def text(self, x: float, y: float, words: str, anchor: str = "start", **attributes: Any) -> None:
        self.add("text", words, x=x, y=y, text_anchor=anchor, **attributes)

    def rule(self, x1: float, y1: float, x2: float, y2: float, stroke: str = GRID, **attributes: Any) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **attributes)

    def figure(self, height: float) -> Figure:
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" width="{WIDTH}" '
            f'height="{height:.0f}" role="img" aria-label="{_safe(f"{self.title}. {self.description}")}" '
            f'font-family="Inter, system-ui, Arial, sans-serif" font-size="12" fill="{SOFT}">'
            f'<rect width="100%" height="100%" fill="#fff"/>{"".join(self.shapes)}</svg>'
        )
        return Figure(self.title, self.description, Markup(svg))


def clipped(label: str, most: int) -> str:
    """Shortened in the middle, since labels often differ only at their end."""
    return (
        label if len(label) <= most else f"{label[: most * 2 // 3]}\N{HORIZONTAL ELLIPSIS}{label[-(most // 3 - 1) :]}"
    )


def ticks(low: float, high: float, about: int = 4) -> np.ndarray:
    """Round values that span a range."""
    if high - low <= 1e-6 * max(abs(low), abs(high), 0.01):
        low, high = (low - abs(low) / 10, high + abs(high) / 10) if abs(low) > 1e-6 else (0.0, 1.0)
    rough = (high - low) / about
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[np.argmax(steps >= 0.75 * rough)]
    return step * np.arange(np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9) + 1)


def day_ticks(low: float, high: float) -> dict[float, str]:
    """Labels for up to seven ordinal days: evenly spaced, or firsts of months in a long period."""
    days = range(int(low), int(high) + 1)
    if len(days) > 150:
        firsts = [day for day in map(date.fromordinal, days) if day.day == 1]
        return {day.toordinal(): f"{day:%b %Y}" for day in firsts[:: 1 + (len(firsts) - 1) // 5]}
    step = next(step for step in (1, 2, 3, 7, 14, 21, 28) if len(days) <= 7 * step)
    return {day.toordinal(): f"{day.day} {day:%b}" for day in map(date.fromordinal, days[::step])}


def _safe(words: str) -> str:
    return str(escape(_NOT_XML.sub(" ", words)))
