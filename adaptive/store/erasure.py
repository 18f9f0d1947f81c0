"""Removing a person from every version of everything in the store."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake.keys import combined
from adaptive.intake.table import TextColumn
from adaptive.store import blobs, household_members, opt_outs
from adaptive.store.database import Store
from adaptive.store.decisions import decision_rows

# Each blob that names cases, and the column that counts its rows.
_BLOBS = [("batches", "rows", "size"), ("decisions", "rows", "size"), ("reviews", "proposals", "proposed"),
          ("reviews", "actions", None), ("findings", "next_attempts", None)]  # fmt: skip
MASK = "[erased]"
_DISTINCTIVE = 6  # characters; in running text, a shorter id may as well be a count
_LONGEST_ID = 80


@dataclass(frozen=True)
class Erased:
    rows: int  # stored rows that named the cases, in all versions
    reasons: list[str]  # of overrides, as they were before
    ids: Sequence[str]  # those asked for, and the persons or households that go with them


def case_hashes(ids: Sequence[str] | pa.Array) -> np.ndarray:
    return combined([TextColumn.of(pa.array(ids, pa.string()))])


def erased_hashes(store: Store) -> np.ndarray:
    return np.array([int(hashed) for (hashed,) in store.rows("select case_hash from erased")], np.uint64)


def erase(store: Store, ids: Sequence[str], *, user: str | None = None) -> Erased:
    """A hash of each id remains, to keep later exports of the cases out."""
    ids = household_members.with_members(store, ids)
    unwanted, removed = pa.array(ids, pa.string()), 0
    hashes = dict(zip(ids, map(str, case_hashes(ids).tolist()), strict=True))
    with store.writing():
        unknown = {case for case in ids if not store.rows("select 1 from erased where case_hash = ?", hashes[case])}
        for table, column, size in _BLOBS:
            for (number,) in store.rows(f"select id from {table}"):
                rows = blobs.unpack(store.value(f"select {column} from {table} where id = ?", number))
                named = pc.is_in(rows["case_id"].cast(pa.string()), unwanted)
                if count := pc.sum(named, min_count=0).as_py():
                    unknown -= set(rows["case_id"].filter(named).to_pylist())
                    removed += count
                    kept = blobs.pack(rows.filter(pc.invert(named)))
                    store.rows(f"update {table} set {column} = ? where id = ?", kept, number)
                    if size:
                        store.rows(f"update {table} set {size} = ? where id = ?", rows.num_rows - count, number)
        if unknown:
            raise InputError(
                f"The store has no case {', '.join(map(repr, sorted(unknown)))}, so nothing was erased. "
                "Ids must match exactly; if its records are new, run `adaptive intake` first."
            )
        opt_outs.forget(store, ids)
        household_members.unlist(store, ids)
        for case, hashed in hashes.items():
            store.rows("delete from state where ? in (key, case_id)", case)
            store.rows("update sources set last_key = null where last_key = ?", hashed)
            store.insert("erased", {"case_hash": hashed})
        reasons = _erase_reasons(store, ids)
        _drop_posteriors(store, ids)
        _mask_ids(store, ids)
        store.begin_generation()
        store.log("erase", {"cases": len(ids), "rows": removed}, revision=store.revision + 1, user=user)
    store.mark()
    return Erased(removed, reasons, ids)


def erase_again(store: Store, hashes: Collection[str]) -> int:
    """Erase, in a backup, the cases that have been erased since it was made. Gives their number."""
    wanted, ids = np.setdiff1d(np.array([int(each) for each in hashes], np.uint64), erased_hashes(store)), set()
    for (number,) in store.rows("select id from batches") if len(wanted) else ():
        named = blobs.unpack(store.value("select rows from batches where id = ?", number))["case_id"].unique()
        ids |= set(named.filter(np.isin(case_hashes(named), wanted)).to_pylist())
    if ids:
        erase(store, sorted(ids))
    with store.writing():
        for hashed in hashes:
            store.insert("erased", {"case_hash": hashed})
    return len(ids)


def without_erased_ids(store: Store, text: str) -> str:
    """What someone has typed, with the id of any erased case masked."""
    if not len(erased := erased_hashes(store)):
        return text
    starts = [found.start() for found in re.finditer(r"(?<![\w.-])\S", text)]
    ends = [found.end() for found in re.finditer(r"\S(?![\w-]|\.\d)", text)]
    words = list({text[a:b] for a in starts for b in ends if a < b <= a + _LONGEST_ID})
    spellings = [*words, *map(str.upper, words), *map(str.lower, words)]
    named = list(compress(words * 3, np.isin(case_hashes(spellings), erased)))
    return _mention(named).sub(MASK, text) if named else text


def _mention(ids: Sequence[str], flags: int = 0) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.-])({'|'.join(map(re.escape, ids))})(?![\w-]|\.\d)", flags)


def _erase_reasons(store: Store, ids: Sequence[str]) -> list[str]:
    """A reason is about a person if its override named their case, or if it holds their id. Such reasons go whole."""
    mention, former = _mention(ids, re.IGNORECASE), []
    changes: list[tuple[str, str, pa.Array]] = []  # a reason, what it becomes, and the cases that still bear it
    for number, text, size in store.rows(
        "select id, detail, size from events join decisions using (id) where review is null"
    ):
        detail, rows = json.loads(text), decision_rows(store, number)
        reason, named = detail["reason"], mention.findall(detail["reason"])
        # A short number may as well be a count, so it is masked and its sentence stays.
        about = any(len(case) >= _DISTINCTIVE or not case.isdecimal() for case in named)
        clean = (
            MASK
            if about or (size < detail["cases"] and not (detail.get("group") and size))
            else mention.sub(MASK, reason)
        )
        if clean != reason:
            store.rows("update events set detail = ? where id = ?", json.dumps(detail | {"reason": clean}), number)
            rows = rows.set_column(rows.column_names.index("reason"), "reason", pa.array([clean] * size, pa.string()))
            store.rows("update decisions set rows = ? where id = ?", blobs.pack(rows), number)
            changes.append((f"Override: {reason}", f"Override: {clean}", rows["case_id"].combine_chunks()))
            former.append(reason)
    for (number,) in store.rows("select id from reviews") if changes else ():
        actions = blobs.unpack(store.value("select actions from reviews where id = ?", number))
        reasons = actions["reason"].cast(pa.string())
        for old, new, cases in changes:
            bears = pc.and_(pc.equal(reasons, old), pc.is_in(actions["case_id"].cast(pa.string()), cases))
            reasons = pc.if_else(bears, new, reasons)
        # Encoded afresh, since a dictionary would still hold the reasons of rows that have gone.
        actions = actions.set_column(actions.column_names.index("reason"), "reason", reasons.dictionary_encode())
        store.rows("update reviews set actions = ? where id = ?", blobs.pack(actions), number)
    for old, new, cases in changes:
        # A push's journal holds what it sent, as JSON within JSON.
        sent, masked = (json.dumps(json.dumps(each)[1:-1])[1:-1] for each in (old, new))
        which = "case_id in (select value from json_each(?))"
        store.rows(
            f"update state set value = replace(value, ?, ?) where {which}", sent, masked, json.dumps(cases.to_pylist())
        )
    return former


def _drop_posteriors(store: Store, ids: Sequence[str]) -> None:
    """A cluster of one can bear its case's id. Posteriors only save time, so one that names it may go."""
    for (number,) in store.rows("select id from reviews"):
        arrays = blobs.unpack_arrays(store.value("select posterior from reviews where id = ?", number))
        names = "\n".join(str(name) for array in arrays.values() if array.dtype.kind == "U" for name in array.flat)
        if _mention(ids).search(names):
            store.rows("update reviews set posterior = ? where id = ?", blobs.pack_arrays({}), number)


def _mask_ids(store: Store, ids: Sequence[str]) -> None:
    """A short id is masked only where the engine or a program may have put one: `12` may be a group's name too."""
    short, long = ([case for case in ids if (len(case) >= _DISTINCTIVE) == side] for side in (False, True))

    def anywhere(text: str) -> str:
        return _mention(long).sub(MASK, text) if long else text

    def alone(text: str) -> str:
        return MASK if text in short else anywhere(text)

    def among_examples(text: str) -> str:
        return re.sub(r"\([^()]*\)", lambda brackets: _mention(ids).sub(MASK, brackets[0]), text)

    def summary(value: dict[str, Any]) -> Any:
        return _masked(value | {"notices": list(map(among_examples, value["notices"]))}, anywhere, alone)

    def event(value: dict[str, Any]) -> Any:
        return {key: _masked(inner, anywhere if key in ("group", "sources") else alone) for key, inner in value.items()}

    columns = [
        ("reviews", "summary", summary),
        ("findings", "findings", summary),
        ("events", "detail", event),
        ("state", "value", lambda v: _masked(v, alone)),
    ]
    for table, column, clean in columns:
        for row, text in store.rows(f"select rowid, {column} from {table}"):
            if (cleaned := json.dumps(clean(json.loads(text)))) != text:
                store.rows(f"update {table} set {column} = ? where rowid = ?", cleaned, row)


def _masked(value: Any, mask: Callable[[str], str], mask_id: Callable[[str], str] | None = None) -> Any:
    """`mask_id` is for what stands under the key case_id."""
    if isinstance(value, dict):
        masks = {"case_id": mask_id or mask}
        return {key: _masked(inner, masks.get(key, mask), mask_id) for key, inner in value.items()}
    if isinstance(value, list):
        return [_masked(inner, mask, mask_id) for inner in value]
    return mask(value) if isinstance(value, str) else value
