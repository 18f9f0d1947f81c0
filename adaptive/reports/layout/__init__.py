"""What every page is made of: blocks, SVG charts and the wording of numbers. Nothing here knows about surveys."""

from adaptive.reports.layout.blocks import (
    Block,
    Bullets,
    Callout,
    Column,
    Command,
    Details,
    Facts,
    Link,
    Row,
    Section,
    Table,
    Tile,
    Tiles,
)
from adaptive.reports.layout.canvas import Figure
from adaptive.reports.layout.charts import Band, Line, Point, bar_chart, heat_chart, interval_chart, line_chart
from adaptive.reports.layout.page import Page

__all__ = [
    "Band",
    "Block",
    "Bullets",
    "Callout",
    "Column",
    "Command",
    "Details",
    "Facts",
    "Figure",
    "Line",
    "Link",
    "Page",
    "Point",
    "Row",
    "Section",
    "Table",
    "Tile",
    "Tiles",
    "bar_chart",
    "heat_chart",
    "interval_chart",
    "line_chart",
]
