"""Honouring a person's request to be forgotten."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from adaptive.errors import InputError
from adaptive.store import erasure
from adaptive.store.database import Store

BACKUPS = "backups"


@dataclass(frozen=True)
class Erasure:
    rows: int  # stored rows that named the cases, in all versions
    deleted: list[Path]  # files of out/ that named them
    backups: list[Path]  # left as they are, so they still hold the cases


def erase(store: Store, out: Path, cases: Sequence[str], user: str | None) -> Erasure:
    ids = list(dict.fromkeys(str(case).strip() for case in cases))
    if not ids or not all(ids):
        raise InputError("Name the id of each case to erase.")
    rows = erasure.erase(store, ids, user=user)
    spellings = {re.escape(spelling) for case in ids for spelling in (case, html.escape(case))}
    named = re.compile(rf"(?<![\w.])({'|'.join(spellings)})(?!\w|\.\d)".encode())
    files = [path for path in sorted(out.rglob("*")) if path.is_file()]
    backups = [path for path in files if path.suffix == ".db"]
    # Workbooks and archives are compressed, so that there is no looking into them.
    packed = (".xlsx", ".zip", ".gz", ".parquet", ".sav")
    deleted = [p for p in files if p not in backups and (p.suffix in packed or named.search(p.read_bytes()))]
    for path in deleted:
        try:
            path.unlink()
        except OSError as error:
            raise InputError(
                f"The store is erased, but {path} remains: {error.strerror}. Close it, and erase again."
            ) from None
    return Erasure(rows, deleted, backups)
