"""The parts of a page. A plain string is a paragraph, and wherever blocks are listed, an empty one is left out."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pandas as pd
from markupsafe import Markup

from adaptive.reports.layout import wording
from adaptive.reports.layout.wording import Format

Block = Any  # a string, a Figure, one of the classes below, or trusted HTML as markupsafe.Markup
Tone = Literal["plain", "good", "warning"]


@dataclass(frozen=True)
class Column:
    """`key` is a key of the rows, or the keys of an interval's two ends.

    `show` is a format, or the key under which each row brings its own. `link` gives a row's address, if it has one.
    Where the cells are labels, `name` is the key of what they stand for, which a workbook gets too.
    """

    key: str | tuple[str, str]
    label: str
    show: Format | str = wording.text
    link: Callable[[Mapping[str, Any]], str | None] | None = None
    name: str | None = None
    heads: bool = False  # it names the row; by default the first column does

    @cached_property
    def numeric(self) -> bool:
        return self.show is not wording.text

    def value(self, row: Mapping[str, Any]) -> Any:
        """What a row sorts by; blank if it has nothing here."""
        value = row.get(self.key[0] if isinstance(self.key, tuple) else self.key)
        return "" if wording.missing(value) else f"{value:.8g}" if isinstance(value, float) else value

    def shown(self, row: Mapping[str, Any]) -> str:
        show = row[self.show] if isinstance(self.show, str) else self.show
        if isinstance(self.key, tuple):
            return wording.span(row.get(self.key[0]), row.get(self.key[1]), show)
        return "" if (value := row.get(self.key)) is None and not self.numeric else show(value)

    def kinds_of_cell(self, rows: Sequence[Mapping[str, Any]]) -> Sequence[Hashable]:
        """Equal where the rows' cells are."""
        if self.link or isinstance(self.key, tuple) or isinstance(self.show, str):
            return range(len(rows))
        return [repr(row.get(self.key)) for row in rows]


@dataclass(frozen=True)
class Table:
    """A page shows the first `most` rows and says so; `frame` has them all, unrounded.

    `part` says which rows these are of a longer table. With `ticks`, the id of a form, each row has a box to tick.
    """

    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]
    note: str = ""
    total: Mapping[str, Any] | None = None
    most: int = 5000
    part: str = ""
    ticks: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows)

    @property
    def extent(self) -> str:
        """Blank if the page shows the whole table."""
        cut = len(self.rows) > self.most
        return f"Only the first {self.most:,} of {len(self.rows):,} rows" if cut else self.part

    @property
    def filled(self) -> list[Column]:
        """The columns that hold something."""
        return [column for column in self.columns if any(column.value(row) != "" for row in self.rows)]

    @staticmethod
    def drawn(
        columns: Sequence[Column], rows: Sequence[Mapping[str, Any]], cells: Callable[..., Markup], *options: Any
    ) -> Markup:
        """The rows' HTML. The template's macro `cells` draws each distinct cell once, since a long table has few.

        It ends each with "<>", which no escaped text can hold.
        """
        by_column = []
        for c in columns:
            kinds = c.kinds_of_cell(rows)
            examples = dict(zip(kinds, rows, strict=True))
            parts = [
                (c, c.numeric, c.shown(r), c.numeric and c.value(r), c.link and c.link(r)) for r in examples.values()
            ]
            html = dict(zip(examples, str(cells(parts, *options)).split("<>")[:-1], strict=True))
            by_column.append(map(html.__getitem__, kinds))
        return Markup("".join(f"<tr>{''.join(row)}</tr>\n" for row in zip(*by_column, strict=True)))

    def frame(self) -> pd.DataFrame:
        keys: dict[str, str] = {}
        for column in self.filled:
            if isinstance(column.key, tuple):
                keys |= {column.key[0]: f"{column.label}: from", column.key[1]: f"{column.label}: to"}
            elif column.name:
                keys |= {column.name: column.label, column.key: f"{column.label}: label"}
            else:
                keys[column.key] = column.label
        rows = [*self.rows, self.total] if self.total else self.rows
        return pd.DataFrame([[row.get(key) for key in keys] for row in rows], columns=list(keys.values()))


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str = ""
    share: float | None = None  # fills a meter


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Block]  # of Tile


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]

    def __bool__(self) -> bool:
        return any(self.items)


@dataclass(frozen=True)
class Facts:
    """Terms and what is said of each. Those with nothing said are left out."""

    terms: Mapping[str, Any]


@dataclass(frozen=True)
class Command:
    line: str
    lead: str = ""  # words before it


@dataclass(frozen=True)
class Link:
    """`target` is a relative address, or `#` and a section's anchor."""

    label: str
    target: str
    note: str = ""


@dataclass(frozen=True)
class Row:
    """Side by side in two columns, where the screen is wide enough."""

    blocks: Sequence[Block]

    def __bool__(self) -> bool:
        return any(self.blocks)


@dataclass(frozen=True)
class Callout:
    title: str
    blocks: Sequence[Block]
    tone: Tone = "plain"


@dataclass(frozen=True)
class Details:
    """Folded away on screen, and open in print. Unless it is `printed`, it stays there as the reader left it."""

    title: str
    blocks: Sequence[Block]
    printed: bool = True

    def __bool__(self) -> bool:
        return any(self.blocks)


@dataclass(frozen=True)
class Section:
    """One inside another is a subsection. `short` names it in the page's contents."""

    title: str
    blocks: Sequence[Block]
    short: str = ""
    own_sheet: bool = False  # printed on a new sheet of paper

    def __bool__(self) -> bool:
        return any(self.blocks)

    @property
    def anchor(self) -> str:
        return "-".join("".join(c if c.isalnum() else " " for c in (self.short or self.title).lower()).split())


def tables_in(blocks: Iterable[Block]) -> Iterator[Table]:
    for block in filter(None, blocks):
        if isinstance(block, Table):
            yield block
        yield from tables_in(getattr(block, "blocks", ()))
