"""The one error that users are expected to meet."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. The message says where, what was found and what to do."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Point to the nearest known name, or list them all."""
    names = list(known)
    if nearest := get_close_matches(word, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(names[:30]) or 'none'}{', ...' if len(names) > 30 else ''}."
