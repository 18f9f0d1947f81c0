"""A page as one HTML file that needs no network."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from adaptive import __version__
from adaptive.reports.layout.blocks import Block, Section, tables_in
from adaptive.store.outputs import write_excel, write_text

_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Page:
    title: str
    kind: str  # above the title, such as "Morning review"
    subtitle: str
    opening: Sequence[str]  # the few sentences that a reader in a hurry needs
    blocks: Sequence[Block]
    footer: str = ""

    def html(self) -> str:
        script = (_TEMPLATES / "page.js").read_text("utf-8")
        blocks = [block for block in self.blocks if block]
        template = _environment().get_template("page.html")
        return template.render(
            page=self,
            front=[block for block in blocks if not isinstance(block, Section)],
            sections=[block for block in blocks if isinstance(block, Section)],
            style=Markup((_TEMPLATES / "style.css").read_text("utf-8")),
            script=Markup(script),
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
            version=__version__,
        )

    def write(self, path: Path) -> Path:
        return write_text(path, self.html())

    def write_workbook(self, path: Path) -> Path:
        """Every table of the page, whole and unrounded, a sheet each."""
        return write_excel(path, {table.title: table.frame() for table in tables_in(self.blocks)})


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
