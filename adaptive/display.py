"""Results as short tables in a notebook."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd

from adaptive.phrases import figure

_ROWS, _NOTICES = 10, 5


def short_table(title: str, figures: dict[str, Any], table: pd.DataFrame | None = None, notices: Any = ()) -> str:
    known = {name: _shown(value) for name, value in figures.items() if value is not None}
    parts = [f"<p><strong>{escape(title)}</strong></p>"]
    if known:
        parts.append(pd.DataFrame([known]).to_html(index=False, border=0))
    if table is not None and len(table):
        parts.append(table.head(_ROWS).to_html(index=False, border=0, na_rep="", float_format=_shown))
        parts.append(f"<p>The first {_ROWS} of {len(table):,} rows.</p>" * (len(table) > _ROWS))
    parts += [f"<p>{escape(notice)}</p>" for notice in notices[:_NOTICES]]
    parts.append(f"<p>{len(notices) - _NOTICES} more are in <code>.notices</code>.</p>" * (len(notices) > _NOTICES))
    return f"<div>{''.join(parts)}</div>"


def shows(title: str, *figures: str, table: str | None = None) -> Callable[[Any], str]:
    """A `_repr_html_` that shows these attributes under their own names, and any notices."""

    def as_html(result: Any) -> str:
        values = {name: getattr(result, name) for name in figures}
        return short_table(title, values, getattr(result, table) if table else None, getattr(result, "notices", ()))

    return as_html


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return " to ".join(map(_shown, value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return figure(value)
    return str(value)
