"""When two spellings mean the same code or the same column."""

import re
import unicodedata
from functools import lru_cache

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---", "\u200b\ufeff")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


def fold(code: str) -> str:
    """A code without its letter case, stray spaces, curly punctuation, final full stop, or the `.0` of a float."""
    text = " ".join(unicodedata.normalize("NFKC", code).translate(_PLAIN).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text.rstrip(". ") or text


@lru_cache(maxsize=50_000)
def fold_name(name: str) -> str:
    """A column's name reduced to its letters and digits, so that `Case ID` is `case_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()
