"""A map of area estimates, from GeoJSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from adaptive.errors import InputError
from adaptive.intake.readers import read_bytes
from adaptive.reports.layout import Figure
from adaptive.reports.layout.canvas import SOFT, WIDTH, Canvas
from adaptive.reports.layout.wording import Format

_SHADES = ("#e3edf6", "#aec9e2", "#72a0ca", "#3a73a8", "#123f68")
_TOP, _TALLEST = 26, 380


def outlines(path: Path, areas: set[str]) -> list[tuple[str | None, str]]:
    """Each feature's area, if any, and its SVG path. The property that matches most `areas` names them."""
    try:
        features = [one for one in json.loads(read_bytes(path, path.name))["features"] if one.get("geometry")]
        rings = [[np.array(ring, float)[:, :2] for ring in _rings(one["geometry"]) if ring] for one in features]
        names = [{"": one.get("id")} | (one.get("properties") or {}) for one in features]
        points = np.concatenate([ring for shape in rings for ring in shape])
    except (ValueError, KeyError, TypeError, IndexError, AttributeError):
        raise InputError(f"{path.name} is not a GeoJSON FeatureCollection of polygons. Export it as one.") from None
    keys = dict.fromkeys(key for found in names for key in found)
    matched = {
        key: [name if (name := str(found.get(key)).strip()) in areas else None for found in names] for key in keys
    }
    labels = max(matched.values(), key=lambda found: len(set(found) - {None}))
    if not any(labels):
        raise InputError(
            f"No property in {path.name} holds the areas' names, such as {min(areas)!r}. Add one that does."
        )

    degrees = bool((np.abs(points) <= (180, 90)).all())
    # A country on both sides of the date line is narrower when longitudes run from 0 to 360.
    wrap = degrees and np.ptp(points[:, 0] % 360) < np.ptp(points[:, 0]) - 1
    stretch = np.cos(np.radians(points[:, 1].mean())) if degrees else 1.0

    def projected(ring: np.ndarray) -> np.ndarray:
        return np.column_stack([(ring[:, 0] % 360 if wrap else ring[:, 0]) * stretch, -ring[:, 1]])

    low, extent = projected(points).min(axis=0), np.maximum(np.ptp(projected(points), axis=0), 1e-12)
    scale = ((WIDTH - 2, _TALLEST) / extent).min()
    corner = np.array([(WIDTH - scale * extent[0]) / 2, _TOP + (_TALLEST - scale * extent[1]) / 2])

    def drawn(ring: np.ndarray) -> str:
        # Points closer than half a pixel would only make the page heavy.
        pixels = np.round(2 * (corner + scale * (projected(ring) - low))) / 2
        kept = pixels[np.append(True, np.diff(pixels, axis=0).any(axis=1))]
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in kept.tolist()) + "Z"

    return [(label, "".join(map(drawn, shape))) for label, shape in zip(labels, rings, strict=True)]


def _rings(geometry: dict[str, Any]) -> Iterator[list[list[float]]]:
    for part in geometry.get("geometries", ()):
        yield from _rings(part)
    if geometry["type"] in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]:
            yield from polygon


def area_map(
    title: str, shapes: list[tuple[str | None, str]], values: Mapping[str, float], tips: Mapping[str, str], show: Format
) -> Figure:
    """Shade the areas in up to five classes of about equal number. One with no estimate is white."""
    known = np.array(list(values.values()))
    cuts = np.unique(np.quantile(known, np.linspace(0, 1, len(_SHADES) + 1)[1:-1]))
    edges = [known.min(), *cuts, known.max()]
    description = (
        f"Darker is higher, from {show(edges[0])} to {show(edges[-1])}. "
        "Shades show no uncertainty: areas whose intervals overlap may not really differ."
    )
    canvas = Canvas(title, description)
    for label, path in shapes:
        fill = _SHADES[np.searchsorted(cuts, values[label])] if label and label in values else "#fff"
        canvas.add(
            "path", d=path, fill=fill, fill_rule="evenodd", stroke=SOFT, stroke_width=0.4, tip=tips.get(label or "", "")
        )
    y, width = _TOP + _TALLEST + 12, (WIDTH - 80) / (len(edges) - 1)
    for place, edge in enumerate(edges):
        if place:
            canvas.add("rect", x=40 + (place - 1) * width, y=y, width=width, height=10, fill=_SHADES[place - 1])
        canvas.text(40 + place * width, y + 25, show(edge), "middle")
    return canvas.figure(y + 32)
