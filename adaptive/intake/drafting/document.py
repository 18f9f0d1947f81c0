"""A commented TOML file. The user's text goes in as quoted values or comments, and never as syntax."""

import re
import textwrap
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

from adaptive.settings.load import UNSETTLED

_WIDTH = 110
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


@dataclass
class Document:
    lines: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)  # one for each "?"
    heading: str = ""

    def section(self, *names: str) -> None:
        self.heading = f"[{'.'.join(map(_key, names))}]"
        self.lines += ["", self.heading]

    def note(self, text: str) -> None:
        self.lines += [f"# {line}" for line in textwrap.wrap(_plain(text), _WIDTH)]

    def set(self, key: str, value: Any, remark: str = "") -> None:
        line = f"{_key(key)} = {_value(value)}"
        if len(line) > _WIDTH and isinstance(value, list):
            self.listing(key, [(item, "") for item in value])
        else:
            self.lines.append(_remarked(line, remark))

    def offer(self, key: str, value: Any, remark: str = "") -> None:
        """Write a line that takes effect once the user removes its #."""
        self.lines.append(_remarked(f"# {_key(key)} = {_value(value)}", remark))

    def ask(self, key: str, question: str, value: Any = UNSETTLED) -> None:
        self.note(question)
        self.set(key, value)
        self.questions.append(f"{self.heading} {key}: {_plain(question)}".strip())

    def listing(self, key: str, items: list[tuple[Any, str]]) -> None:
        """Write a list with a line and a remark for each item."""
        self.lines += [f"{_key(key)} = [", *(_remarked(f"  {_value(item)},", remark) for item, remark in items), "]"]

    def text(self) -> str:
        return "\n".join(self.lines) + "\n"


def some(names: list[str], limit: int = 12) -> str:
    """List names in a sentence."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(name[:60] for name in names[:limit]) + more


def _plain(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def _remarked(line: str, remark: str) -> str:
    return f"{line}  # {_plain(remark)}" if remark else line


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    match value:
        case str():
            escaped = value.replace("\\", "\\\\").replace('"', '\\"')
            return '"' + _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04X}", escaped) + '"'
        case bool():
            return str(value).lower()
        case date() | time():
            return value.isoformat()
        case dict():
            return "{ " + ", ".join(f"{_key(key)} = {_value(inner)}" for key, inner in value.items()) + " }"
        case list() | tuple():
            return "[" + ", ".join(map(_value, value)) + "]"
    return str(value)
