"""The pages, lists and charts that people read. They hold no statistics."""

from importlib import import_module
from typing import Any

# Names load on first use, so that the morning page does not wait for the report, nor other pages for either.
_HOMES = {
    "explain": "explanation",
    "refresh_work_lists": "work_lists",
    "review_html": "morning",
    "write_morning_files": "morning",
    "write_report": "report",
    "write_review_page": "morning",
    "write_work_lists": "work_lists",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
