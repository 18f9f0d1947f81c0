"""The four kinds of chart. Lines differ by their dashes and bars by their lightness, never by hue alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from textwrap import wrap
from typing import Any

import numpy as np

from adaptive.reports.layout import wording
from adaptive.reports.layout.canvas import (
    INK,
    LETTER,
    SOFT,
    TONES,
    WIDTH,
    Canvas,
    Figure,
    Scale,
    clipped,
    day_ticks,
    ticks,
)
from adaptive.reports.layout.wording import Format

_DASHES = {"solid": "none", "dashed": "6 4", "dotted": "1.5 3.5"}
_RIGHT = WIDTH - 28.0
_ROW = 24


@dataclass(frozen=True)
class Line:
    """`x` holds numbers or dates. Missing values are passed over, and a line without a label is not in the legend."""

    label: str
    x: Any
    y: Any
    tone: str = "main"  # main, second or quiet
    dash: str = "solid"  # solid, dashed or dotted


@dataclass(frozen=True)
class Band:
    label: str
    x: Any
    lower: Any
    upper: Any
    tone: str = "main"
    opacity: float = 0.18


@dataclass(frozen=True)
class Point:
    label: str
    x: Any
    y: float
    tone: str = "main"
    hollow: bool = False


def line_chart(
    title: str,
    description: str,
    marks: Sequence[Line | Band | Point],
    *,
    x_label: str = "",
    x_percent: bool = False,
    y_percent: bool = False,
    from_zero: bool = False,
    height: int = 170,
) -> Figure:
    """Lines, bands and points over numbers or dates, drawn in the order given."""
    canvas = Canvas(title, description)
    drawn = [(mark, values) for mark in marks if (values := _coordinates(mark)).size]
    if not drawn:
        return _nothing(canvas)
    top = _legend(canvas, [mark for mark, _ in drawn])
    xs, ys = np.concatenate([v[0] for _, v in drawn]), np.concatenate([v[1:].ravel() for _, v in drawn])
    y, left = _y_axis(canvas, np.append(ys, 0) if from_zero else ys, y_percent, top, top + height)
    if isinstance(np.ravel(drawn[0][0].x)[0], date):
        x = Scale(xs.min(), max(xs.max(), xs.min() + 1), left, _RIGHT)
        labels = day_ticks(x.low, x.high)
    else:
        labels = _labelled_ticks(xs, x_percent, 4)
        x = Scale(min(labels), max(labels), left, _RIGHT)
    for value, label in labels.items():
        canvas.rule(x(value), y.start, x(value), y.start + 4, SOFT)
        canvas.text(x(value), y.start + 18, label, "middle")
    for mark, values in drawn:
        _draw(canvas, mark, x(values[0]), y(values[1:]))
    canvas.text((left + _RIGHT) / 2, y.start + 36, x_label, "middle")
    return canvas.figure(y.start + (42 if x_label else 24))


def bar_chart(
    title: str,
    description: str,
    labels: Sequence[str],
    values: Sequence[float | None],
    *,
    groups: Sequence[str] = (),
    percent: bool = False,
    x_label: str = "",
) -> Figure:
    """Upright bars. Neighbours in one of `groups` share a tone, and the group's name stands under them."""
    canvas, heights = Canvas(title, description), np.array(values, float)
    if not np.isfinite(heights).any():
        return _nothing(canvas)
    y, left = _y_axis(canvas, np.append(heights[np.isfinite(heights)], 0), percent, 34, 184)
    width = (WIDTH - left) / max(len(heights), 4)
    every = int(np.ceil((LETTER * max(map(len, labels)) + 4) / width))
    place = 0
    for turn, (group, members) in enumerate(groupby(groups or [""] * len(heights))):
        count, tone = len(list(members)), list(TONES.values())[turn % len(TONES)]
        for bar in range(place, place + count):
            middle, value = left + (bar + 0.5) * width, heights[bar]
            if np.isfinite(value):
                tip = f"{group} {labels[bar]}: {(wording.percent if percent else wording.number)(value)}".strip()
                box = {"y": y(max(value, 0)), "width": 0.72 * width, "height": abs(y(value) - y(0))}
                canvas.add("rect", x=middle - 0.36 * width, fill=tone, rx=1.5, tip=tip, **box)
            if (bar - place) % every == 0:
                canvas.text(middle, y.start + 16, labels[bar], "middle")
        if group:
            begin, end = left + place * width + 3, left + (place + count) * width - 3
            canvas.rule(begin, y.start + 23, end, y.start + 23, tone)
            name = clipped(group, max(int((end - begin) / LETTER), 6))
            canvas.text((begin + end) / 2, y.start + 37, name, "middle", fill=INK)
        place += count
    bottom = y.start + (42 if groups else 22)
    canvas.text((left + WIDTH) / 2, bottom + 13, x_label, "middle")
    return canvas.figure(bottom + (18 if x_label else 0))


def interval_chart(
    title: str,
    description: str,
    labels: Sequence[str],
    values: Any,
    lower: Any = None,
    upper: Any = None,
    *,
    reference: tuple[str, float] | None = None,
    show: Format = wording.number,
    percent: bool = False,
) -> Figure:
    """A row for each label: a dot, its interval if there is one, and its value in figures."""
    canvas = Canvas(title, description)
    rows = np.array([values, values if lower is None else lower, values if upper is None else upper], float)
    known = rows[np.isfinite(rows)]
    if not known.size:
        return _nothing(canvas)
    names = [
        wrap(clipped(label, 46), 26, max_lines=2, placeholder="\N{HORIZONTAL ELLIPSIS}") or [""] for label in labels
    ]
    figures, pitch = [show(value) for value in rows[0]], _ROW + 6 * (max(map(len, names)) - 1)
    left, right = (
        LETTER * max(len(line) for name in names for line in name) + 14,
        WIDTH - LETTER * max(map(len, figures)) - 22,
    )
    marks = _labelled_ticks(np.append(known, reference[1:] if reference else ()), percent, int((right - left) / 70))
    x, top = Scale(min(marks), max(marks), left, right), 44 if reference else 28
    bottom = top + pitch * len(names)
    for value, label in marks.items():
        canvas.rule(x(value), top, x(value), bottom)
        canvas.text(x(value), bottom + 15, label, "middle")
    if reference:
        canvas.rule(x(reference[1]), top - 3, x(reference[1]), bottom, INK, stroke_dasharray="4 3")
        canvas.text(min(x(reference[1]), WIDTH - LETTER * len(reference[0]) / 2), top - 8, reference[0], "middle")
    for place, (value, low, high) in enumerate(rows.T):
        y = top + pitch * (place + 0.5)
        for k, line in enumerate(names[place]):
            canvas.text(0, y + 10.5 + 13 * k - 6.5 * len(names[place]), line, fill=INK, tip=labels[place])
        canvas.text(WIDTH, y + 4, figures[place], "end", fill=INK)
        if np.isfinite(low + high):
            canvas.rule(x(low), y, x(high), y, TONES["main"], stroke_width=2, stroke_opacity=0.55)
        if np.isfinite(value):
            canvas.add("circle", cx=x(value), cy=y, r=4, fill=TONES["main"])
    return canvas.figure(bottom + 21)


def heat_chart(title: str, description: str, rows: Sequence[str], columns: Sequence[str], shares: Any) -> Figure:
    """A grid of percentages, darker where they are higher. A missing one leaves its cell empty."""
    canvas, shares = Canvas(title, description), np.array(shares, float)
    if not np.isfinite(shares).any():
        return _nothing(canvas)
    left, top = LETTER * max(map(len, rows)) + 12, 30
    width, low = (WIDTH - left) / len(columns), np.nanmin(shares)
    depth = 0.1 + 0.9 * (shares - low) / max(np.nanmax(shares) - low, 0.1)
    for (row, column), share in np.ndenumerate(shares):
        x, y = left + column * width, top + row * _ROW
        box = {"x": x, "y": y, "width": width - 2, "height": _ROW - 2, "rx": 2}
        if np.isfinite(share):
            dark = depth[row, column] > 0.68
            canvas.add("rect", fill=TONES["main"], fill_opacity=depth[row, column], tip="", **box)
            canvas.text(x + width / 2 - 1, y + 15, f"{share:.0%}", "middle", fill="#fff" if dark else "#000")
        else:
            canvas.add("rect", fill="none", stroke="#eceff2", tip="", **box)
    for row, name in enumerate(rows):
        canvas.text(0, top + row * _ROW + 15, name, fill=INK)
    for column, name in enumerate(columns):
        canvas.text(left + (column + 0.5) * width - 1, top + len(rows) * _ROW + 13, name, "middle")
    return canvas.figure(top + len(rows) * _ROW + 19)


def _nothing(canvas: Canvas) -> Figure:
    canvas.text(0, 38, "Nothing to draw yet.")
    return canvas.figure(46)


def _coordinates(mark: Line | Band | Point) -> np.ndarray:
    """A row of x, then one or two of y, without the places where any is missing."""
    x = [value.toordinal() if isinstance(value, date) else value for value in np.ravel(mark.x)]
    ys = (mark.lower, mark.upper) if isinstance(mark, Band) else (mark.y,)
    values = np.array([x, *map(np.ravel, ys)], float)
    return values[:, np.isfinite(values).all(0)]


def _labelled_ticks(values: np.ndarray, percent: bool, about: int) -> dict[float, str]:
    at = ticks(values.min(), values.max(), max(about, 2))
    places = max(-int(np.floor(np.log10((at[1] - at[0]) * (100 if percent else 1)) + 1e-6)), 0)
    return {value: (wording.percent if percent else wording.fixed)(value, places) for value in at}


def _y_axis(canvas: Canvas, values: np.ndarray, percent: bool, top: float, bottom: float) -> tuple[Scale, float]:
    labels = _labelled_ticks(values, percent, 4)
    high = min(max(labels), values.max() + 0.06 * (max(labels) - min(labels)))
    high = high if sum(value <= high for value in labels) > 2 else max(labels)
    labels = {value: label for value, label in labels.items() if value <= high}
    y, left = Scale(min(labels), high, bottom, top), LETTER * max(map(len, labels.values())) + 16
    for value, label in labels.items():
        canvas.rule(left, y(value), WIDTH, y(value))
        canvas.text(left - 8, y(value) + 4, label, "end")
    canvas.rule(left, bottom, WIDTH, bottom, SOFT)
    return y, left


def _draw(canvas: Canvas, mark: Line | Band | Point, x: np.ndarray, y: np.ndarray) -> None:
    def path(xs: np.ndarray, ys: np.ndarray) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(xs.tolist(), ys.tolist(), strict=True))

    tone = TONES[mark.tone]
    if isinstance(mark, Band):
        x, y = (x + np.array([-4, 4]), y.repeat(2, axis=1)) if len(x) == 1 else (x, y)
        outline = path(np.append(x, x[::-1]), np.append(y[0], y[1][::-1]))
        canvas.add("polygon", points=outline, fill=tone, fill_opacity=mark.opacity)
    elif isinstance(mark, Line) and len(x) > 1:
        style = {"stroke_dasharray": _DASHES[mark.dash], "stroke_linejoin": "round", "stroke_linecap": "round"}
        canvas.add("polyline", points=path(x, y[0]), fill="none", stroke=tone, stroke_width=2, **style)
    else:
        fill = "#fff" if isinstance(mark, Point) and mark.hollow else tone
        canvas.add("circle", cx=x[0], cy=y[0, 0], r=4, fill=fill, stroke=tone, stroke_width=2)


def _legend(canvas: Canvas, marks: Sequence[Line | Band | Point]) -> float:
    """Returns where the plot may begin."""
    x, y = 0.0, 15.0
    for mark in sorted((mark for mark in marks if mark.label), key=lambda mark: isinstance(mark, Band)):
        label, key = clipped(mark.label, 40), 10 if isinstance(mark, Point) else 18
        width = key + 5 + (LETTER - 0.5) * len(label)
        if not x or x + width > WIDTH:
            x, y = 0.0, y + 18
        heights = [[y - 9] * 2, [y + 1] * 2] if isinstance(mark, Band) else [[y - 4] * 2]
        _draw(canvas, mark, x + np.array([5, 5] if isinstance(mark, Point) else [1, key]), np.array(heights))
        canvas.text(x + key + 5, y, label)
        x += width + 13
    return y + 18
