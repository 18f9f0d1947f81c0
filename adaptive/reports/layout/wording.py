"""Numbers, dates and lists as people read them. A missing number is a dash."""

import math
from collections.abc import Callable, Iterable
from datetime import date
from functools import wraps
from typing import Any

import numpy as np

Format = Callable[[Any], str]
DASH = "\N{EN DASH}"


def missing(value: Any) -> bool:
    return value is None or (isinstance(value, (float, np.floating)) and not math.isfinite(value))


def _or_dash(show: Callable[..., str]) -> Callable[..., str]:
    @wraps(show)
    def shown(value: Any, *options: Any) -> str:
        return DASH if missing(value) else show(value, *options)

    return shown


@_or_dash
def text(value: Any) -> str:
    return str(value)


@_or_dash
def fixed(value: float, places: int = 2) -> str:
    return f"{value:z,.{places}f}".replace("-", "\N{MINUS SIGN}")


def whole(value: float | None) -> str:
    return fixed(value, 0)


@_or_dash
def number(value: float, digits: int = 3) -> str:
    """At least this many significant digits, and never an exponent."""
    return fixed(value, min(max(digits - 1 - math.floor(math.log10(abs(value))), 0), 8) if value else 0)


@_or_dash
def money(value: float) -> str:
    """In the study's own currency, which has no sign."""
    return fixed(value, 0 if abs(value) >= 10 or value == round(value) else 2)


@_or_dash
def percent(share: float, places: int = 1) -> str:
    return f"{fixed(100 * share, places)}%"


def rough_percent(share: float | None) -> str:
    return percent(share, 0)


@_or_dash
def points(difference: float) -> str:
    """A difference between two shares."""
    return f"{fixed(100 * difference, 1)} points"


def signed(show: Format) -> Format:
    return lambda value: ("+" if not missing(value) and value > 0 else "") + show(value)


@_or_dash
def chance(probability: float) -> str:
    """No forecast is certain, so this never says 0% or 100%."""
    return "under 1%" if probability < 0.01 else "over 99%" if probability > 0.99 else percent(probability, 0)


def likelihood(probability: float) -> str:
    scale = {0.9: "very likely", 0.66: "likely", 0.33: "about as likely as not", 0.1: "unlikely"}
    return next((words for least, words in scale.items() if probability >= least), "very unlikely")


@_or_dash
def short_day(value: date | str) -> str:
    when = date.fromisoformat(value[:10]) if isinstance(value, str) else value
    return f"{when.day} {when:%b}"


@_or_dash
def day(value: date | str) -> str:
    when = date.fromisoformat(value[:10]) if isinstance(value, str) else value
    return f"{when.day} {when:%B %Y}"


def span(lower: Any, upper: Any, show: Format = number) -> str:
    return DASH if missing(lower) or missing(upper) else f"{show(lower).removesuffix(' points')} to {show(upper)}"


def listed(items: Iterable[str], most: int = 6) -> str:
    names = list(items)
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def quoted(label: str) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{label}\N{RIGHT DOUBLE QUOTATION MARK}"


def capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def sentences(*parts: object) -> str:
    """Join those of the parts that are text, so that `condition and "..."` may be one."""
    return " ".join(part for part in parts if part and isinstance(part, str))
