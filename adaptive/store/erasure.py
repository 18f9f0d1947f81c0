"""Removing a person from every version of everything in the store."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake.batch import combined
from adaptive.intake.table import Column
from adaptive.store import blobs
from adaptive.store.database import Store

# Each blob that names cases, and the column that counts its rows.
_BLOBS = [("batches", "rows", "size"), ("decisions", "rows", "size"), ("reviews", "proposals", "proposed"),
          ("reviews", "actions", None)]  # fmt: skip
_MASK = "[erased]"


def case_hashes(ids: Sequence[str]) -> list[str]:
    return [str(value) for value in combined([Column.of(pa.array(ids, pa.string()))]).tolist()]


def erase(store: Store, ids: Sequence[str], *, user: str | None = None) -> int:
    """Returns how many stored rows named the cases. A hash of each id remains, to keep later exports of them out."""
    unwanted, removed = pa.array(ids, pa.string()), 0
    hashes = dict(zip(ids, case_hashes(ids), strict=True))
    with store.writing():
        unknown = {case for case in ids if not store.rows("select 1 from erased where case_hash = ?", hashes[case])}
        for table, column, size in _BLOBS:
            for (number,) in store.rows(f"select id from {table}"):
                rows = blobs.unpack(store.value(f"select {column} from {table} where id = ?", number))
                kept = _without(rows, unwanted)
                if kept.num_rows < rows.num_rows:
                    unknown -= set(rows["case_id"].unique().to_pylist()) if unknown else set()
                    removed += rows.num_rows - kept.num_rows
                    store.rows(f"update {table} set {column} = ? where id = ?", blobs.pack(kept), number)
                    if size:
                        store.rows(f"update {table} set {size} = ? where id = ?", kept.num_rows, number)
        if unknown:
            raise InputError(
                f"The store has no case {', '.join(map(repr, sorted(unknown)))}, so nothing was erased. "
                "Ids must match exactly; if its records are new, run `adaptive intake` first."
            )
        _drop_posteriors(store, ids)
        masked = _masking(ids)
        for table, column in (("reviews", "summary"), ("events", "detail"), ("state", "value")):
            for row, text in store.rows(f"select rowid, {column} from {table}"):
                if (clean := json.dumps(masked(json.loads(text)))) != text:
                    store.rows(f"update {table} set {column} = ? where rowid = ?", clean, row)
        for case, hashed in hashes.items():
            store.rows("delete from state where ? in (key, case_id)", case)
            store.rows("update sources set last_key = null where last_key = ?", hashed)
            store.insert("erased", {"case_hash": hashed})
        store.log("erase", {"cases": len(ids), "rows": removed}, revision=store.revision + 1, user=user)
    return removed


def _without(rows: pa.Table, ids: pa.Array) -> pa.Table:
    if "case_id" not in rows.column_names:
        return rows
    kept = rows.filter(pc.invert(pc.is_in(rows["case_id"].cast(pa.string()), ids)))
    # A dictionary would still hold the values of the rows that have gone.
    plain = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in kept.columns]
    return pa.table(plain, names=kept.column_names)


def _mention(ids: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.-])({'|'.join(map(re.escape, ids))})(?![\w-]|\.\d)")


def _drop_posteriors(store: Store, ids: Sequence[str]) -> None:
    """A cluster of one can bear its case's id. Posteriors only save time, so one that names it may go."""
    for (number,) in store.rows("select id from reviews"):
        arrays = blobs.unpack_arrays(store.value("select posterior from reviews where id = ?", number))
        names = "\n".join(str(name) for array in arrays.values() if array.dtype.kind == "U" for name in array.flat)
        if _mention(ids).search(names):
            store.rows("update reviews set posterior = ? where id = ?", blobs.pack_arrays({}), number)


def _masking(ids: Sequence[str]) -> Callable[[Any], Any]:
    """Mask ids where they stand alone or as examples in brackets. In running text, `12` may as well be a count."""
    one, distinctive = _mention(ids), all(len(case) >= 6 for case in ids)

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: masked(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [masked(inner) for inner in value]
        if not isinstance(value, str):
            return value
        if distinctive or value in ids:
            return one.sub(_MASK, value)
        return re.sub(r"\([^()]*\)", lambda brackets: one.sub(_MASK, brackets[0]), value)

    return masked
