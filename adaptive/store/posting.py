"""Pushed rows beside the records as they stand: answers in parts add up, and the reply says what really changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.intake import copies, stored
from adaptive.intake.batch import Batch
from adaptive.intake.keys import Values, has_repeats, largest_by
from adaptive.intake.table import TextColumn
from adaptive.spelling import fold
from adaptive.store.ledger import concatenated
from adaptive.store.sources import IncomingRows

_BOOKKEEPING = {"key", "digest", "row_digest", "source", "revision", "taken_in", "came", "withdrawn", "precedence",
                "add_only", "in_parts", "place", *stored.IN_UTC.values()}  # fmt: skip
_BLANK = -1


@dataclass(frozen=True)
class Effect:
    """What a push does to the records."""

    counts: Counter[str]  # rows that are added, corrected, unchanged or overruled
    changed: np.ndarray  # the keys under which a record changes


def prepared(delivery: IncomingRows, source: int, standing: pa.Table) -> tuple[IncomingRows, Effect]:
    """The push as it is to be stored, and its effect. `standing` has the rows that count under its keys."""
    batch, stored_as = delivery.batch, delivery.batch
    if delivery.kind == "responses":
        filled = [stored.filled(standing, name) for name in ("result", *stored.answer_columns(standing))]
        standing = standing.filter(np.any([standing["in_parts"].to_numpy(), *filled], axis=0))
        batch = _with_earlier_parts(batch, standing[:0], source)
        stored_as = _with_earlier_parts(batch, standing, source)
    if not standing.num_rows:
        return replace(delivery, batch=stored_as), Effect(Counter(added=len(batch)), batch.keys[:0])
    compare = _calls_beside if delivery.kind == "calls" else _cases_beside
    new, before, blocked = compare(batch, standing, add_only=delivery.add_only)
    known, before = before["case_id"].notna().to_numpy(), before.fillna(_BLANK)
    differs = (new.notna() & (new != before)).to_numpy()
    changes = differs & ~blocked
    replaces = changes & (before != _BLANK).to_numpy() if delivery.kind == "responses" else changes
    effects = {
        "corrected": known & replaces.any(axis=1),
        "overruled": (differs & blocked).any(axis=1),
        "added": changes.any(axis=1),
    }
    counts = Counter(np.select(list(effects.values()), list(effects), "unchanged").tolist())
    return replace(delivery, batch=stored_as), Effect(counts, batch.keys[known & changes.any(axis=1)])


# What the pushed rows say, what the records said before, and the cells that the push may not change.
Beside = tuple[pd.DataFrame, pd.DataFrame, np.ndarray]


def _calls_beside(batch: Batch, standing: pa.Table, *, add_only: bool) -> Beside:
    """A call is replaced whole, or not at all."""
    rows = batch.table()
    old, pushed = copies.identities(standing), copies.identities(rows)
    partner = copies.partners(
        "calls", old, pushed, spanned=~(old["day"] < pushed["day"].min()).to_numpy(), complete=False
    )
    values = _values(concatenated([rows, standing]))
    new, before = values[: len(batch)].fillna(_BLANK), values[len(batch) :].set_axis(partner)[partner >= 0]
    protected = new.index.isin(partner[~standing["add_only"].to_numpy()])[:, None] & add_only
    blocked = np.broadcast_to(protected, new.shape)
    return new.mask(blocked & (new == _BLANK)), before.reindex(new.index), blocked


def _cases_beside(batch: Batch, standing: pa.Table, *, add_only: bool) -> Beside:
    """Column by column, as the last source that speaks of it has it. A source that may only add fills blanks."""
    standing = standing.sort_by("precedence")
    values, key = _values(concatenated([batch.table(), standing])), standing["key"].to_numpy()
    new, held, yields = values[: len(batch)], values[len(batch) :], standing["add_only"].to_numpy()
    given, filling = (
        held[rows].groupby(key[rows]).last().reindex(batch.keys).set_axis(new.index) for rows in (~yields, yields)
    )
    fixed = given.fillna(_BLANK) != _BLANK
    answered = fixed[stored.answer_columns(standing)].any(axis=1).to_numpy()
    blocked = fixed.to_numpy() | (answered[:, None] & new.columns.isin(["time", "result"]))
    return new, given.where(fixed, filling), blocked & add_only


def _values(rows: pa.Table) -> pd.DataFrame:
    """What the rows say, as numbers that are equal wherever the meaning is: _BLANK, or NaN where they say nothing."""
    columns = {}
    for name in set(rows.column_names) - _BOOKKEEPING:
        text = TextColumn.of(rows[name].cast(pa.string()))
        text = text if name in ("case_id", "call_key", "time", "appointment") else text.map(_plain)
        columns[name] = np.where(stored.given(rows, name), np.where(text.blank, _BLANK, text.codes), np.nan)
    return pd.DataFrame(columns)


def _plain(text: str) -> str:
    try:
        return "" if text == "nan" else repr(float(text))
    except ValueError:
        return fold(text)


def _with_earlier_parts(batch: Batch, standing: pa.Table, source: int) -> Batch:
    """A row for each case's answers: what it omits comes from the rows before it, in this push or the source's last.

    An earlier answer that another source has since replaced is not brought back.
    """
    own = standing["source"].to_numpy() == source
    if not own.any() and not has_repeats(batch.keys):
        return batch
    key, precedence = standing["key"].to_numpy(), standing["precedence"].to_numpy()
    names = [name for name in standing.column_names if name not in _BOOKKEEPING - set(stored.IN_UTC.values())]
    earlier, yields = {"key": standing["key"]}, standing["add_only"].to_numpy()
    for name in names:
        last = largest_by(key, np.where(stored.given(standing, name), precedence, -1))
        earlier[name] = pc.if_else((last == precedence) | yields, standing[name], None)
    parts = concatenated([pa.table(earlier).filter(own), batch.table().drop_columns(["digest", "row_digest"])])
    named = [name for name in parts.column_names if name != "key" and parts[name].null_count < parts.num_rows]
    joined = parts.group_by("key", use_threads=False).aggregate([(name, "last") for name in named])
    joined = joined.rename_columns({f"{name}_last": name for name in named})
    texts = [name for name in named if not pa.types.is_timestamp(joined[name].type)]
    columns: dict[str, Values] = {n: stored.text(joined, n) if n in texts else stored.times(joined, n) for n in named}
    return Batch(columns, joined["key"].to_numpy(), omitted={name: ~stored.given(joined, name) for name in texts})
