"""Every version of every record of one table.

The store holds batches of rows in Arrow's format, each with only what a revision changed. A row is in force until its
source gives its key again or withdraws it.
"""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.intake.batch import Batch
from adaptive.intake.keys import among, combined, largest_by, summed_by, unmatched
from adaptive.store import blobs
from adaptive.store.database import Store

_SCHEMA = pa.schema(
    {
        "case_id": pa.string(),
        "key": pa.uint64(),
        "digest": pa.uint64(),
        "row_digest": pa.uint64(),
        "source": pa.int32(),
        "revision": pa.int64(),
        "taken_in": pa.int64(),  # Unix time
        "came": pa.int64(),  # see `arrival`
        "withdrawn": pa.bool_(),
    }
)
_NO_ROWS, _STAMPS = _SCHEMA.empty_table(), ("source", "revision", "taken_in", "came", "withdrawn")
NO_KEYS = np.zeros(0, np.uint64)
_TURNS = 2**20
_BLOB_ROWS = 200_000  # keeps a blob far below SQLite's limit
_SMALL, _MANY = 2_000, 50  # this many batches of fewer rows than that are merged, so that single pushes load quickly


def concatenated(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


def only(rows: pa.Table, keep: np.ndarray) -> pa.Table:
    """As `Table.filter`, which copies the rows even if it keeps them all."""
    return rows if keep.all() else rows.filter(keep)


@dataclass(frozen=True)
class _Part:
    """A batch, with the columns by which rows are looked up."""

    rows: pa.Table
    key: np.ndarray
    digest: np.ndarray
    source: np.ndarray
    in_force: np.ndarray
    revision: int  # the latest

    @classmethod
    def of(cls, rows: pa.Table, in_force: np.ndarray) -> _Part:
        key, digest, source = (rows[name].to_numpy() for name in ("key", "digest", "source"))
        return cls(rows, key, digest, source, in_force, pc.max(rows["revision"]).as_py())

    def slots(self, at: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A hash of each row's key and source, which its later versions share."""
        return combined([self.key[at], self.source[at].astype(np.uint64)])


@dataclass(frozen=True)
class Difference:
    """How a batch differs from what its source holds. Rows that share a key are here together or not at all."""

    stale: pa.Table  # held, and not as the batch has them
    fresh: pa.Table  # in the batch, and not as they are held
    held: int  # rows that the source has; of the batch's keys only, unless the batch is whole

    def versions(self, kept: np.ndarray, renewed: np.ndarray = NO_KEYS) -> pa.Table:
        """What must be saved so that the fresh rows hold, and of the stale ones those `kept`.

        The `renewed` keys are saved even if nothing in them has changed.
        """
        keys, fresh = self.stale["key"].to_numpy(), self.fresh
        rewritten = among(keys, np.concatenate([fresh["key"].to_numpy(), keys[~kept]]))
        if (kept & rewritten).any():
            carried = self.stale.filter(kept & rewritten)
            fresh = concatenated([fresh, carried.drop_columns([n for n in _STAMPS if n in carried.column_names])])
            digests = summed_by(fresh["key"].to_numpy(), fresh["row_digest"].to_numpy())
            fresh = fresh.set_column(fresh.column_names.index("digest"), "digest", pa.array(digests))
        gone = rewritten & ~among(keys, fresh["key"].to_numpy())
        same = among(fresh["digest"].to_numpy(), self.stale["digest"].to_numpy())
        fresh = fresh.filter(~same | among(fresh["key"].to_numpy(), renewed)) if same.any() else fresh
        versions = [fresh.append_column("withdrawn", pa.array(np.zeros(fresh.num_rows, bool)))]
        if gone.any():
            zero = np.zeros(gone.sum(), np.uint64)
            marks = {"case_id": self.stale["case_id"].filter(gone), "key": keys[gone], "digest": zero}
            versions.append(pa.table(marks | {"row_digest": zero, "withdrawn": np.ones(gone.sum(), bool)}))
        return concatenated(versions)


class Ledger:
    def __init__(self, store: Store, kind: str) -> None:
        self._store, self.kind = store, kind
        self._parts: list[_Part] = []
        self.revision = 0  # of the last change to this table

    def refresh(self, until: int | None = None) -> None:
        """Load what has been written since the last look."""
        # The ids come first, or SQLite would sort the blobs through a temporary file.
        newer = "select id from batches where kind = ? and revision > ? order by revision, id"
        if found := self._store.rows(newer, self.kind, self.revision):
            read = (self._store.value("select rows from batches where id = ?", number) for (number,) in found)
            rows = concatenated([blobs.unpack(blob) for blob in read])
            new = pc.greater(rows["revision"], self.revision)
            new = new if until is None else pc.and_(new, pc.less_equal(rows["revision"], until))
            self.extend(only(rows, new.to_numpy()))

    def extend(self, rows: pa.Table) -> None:
        """Put saved rows in force, in place of their earlier versions."""
        if not rows.num_rows:
            return
        revision = rows["revision"].to_numpy()
        part = _Part.of(rows, ~rows["withdrawn"].to_numpy())
        if revision[0] != revision[-1]:
            part.in_force[:] &= revision == largest_by(part.slots(), revision)
        for earlier in self._parts:
            if len(hit := np.flatnonzero(among(earlier.key, part.key))):
                earlier.in_force[hit[among(earlier.slots(hit), part.slots())]] = False
        self._parts.append(part)
        self.revision = int(revision.max())
        small = [p for p in self._parts if len(p.key) < 10 * _SMALL]
        if len(small) > 8:
            merged = concatenated([p.rows for p in small]).combine_chunks()
            self._parts = [p for p in self._parts if len(p.key) >= 10 * _SMALL]
            self._parts.append(_Part.of(merged, np.concatenate([p.in_force for p in small])))

    def compare(self, source: int, batch: Batch, *, whole: bool, also: np.ndarray = NO_KEYS) -> Difference:
        """A `whole` batch is compared with all of the source's rows. The keys in `also` count as differing."""
        held = [part.in_force & (part.source == source) for part in self._parts]
        if not whole:
            asked = np.concatenate([batch.keys, also])
            held = [own & among(part.key, asked) for part, own in zip(self._parts, held, strict=True)]
        digests = [part.digest[own] for part, own in zip(self._parts, held, strict=True)]
        stale, fresh = unmatched(np.concatenate([NO_KEYS, *digests]), batch.digests)
        rows, by_part = [_NO_ROWS], np.split(stale, np.cumsum([len(each) for each in digests], dtype=int))
        for part, own, differs in zip(self._parts, held, by_part, strict=False):
            own[own] = differs | among(part.key[own], also) if len(also) else differs
            rows += [part.rows.filter(own)] if own.any() else []
        fresh |= among(batch.keys, also)
        return Difference(concatenated(rows), batch.table(slice(None) if fresh.all() else fresh), len(stale))

    def save(self, rows: pa.Table, source: int, revision: int, came: int) -> pa.Table:
        """Write versions within the caller's transaction. Once that is committed, pass the result to `extend`."""
        stamps = {"source": source, "revision": revision, "taken_in": int(time.time()), "came": came}
        for name, stamp in stamps.items():
            rows = rows.append_column(name, pa.repeat(pa.scalar(stamp, _SCHEMA.field(name).type), rows.num_rows))
        self._merge_small_batches()
        self._write(rows, revision)
        return rows

    def _write(self, rows: pa.Table, revision: int) -> None:
        parts = [rows.slice(start, _BLOB_ROWS) for start in range(0, rows.num_rows or 1, _BLOB_ROWS)]
        with ThreadPoolExecutor(1) as beside:  # the next part is compressed while one is stored
            for part, blob in zip(parts, (beside.map if parts[1:] else map)(blobs.pack, parts), strict=True):
                self._store.insert(
                    "batches", {"kind": self.kind, "revision": revision, "size": len(part), "rows": blob}
                )

    def _merge_small_batches(self) -> None:
        """Merge the run of small batches at the end. Every row keeps its own revision."""
        recent = "select id, size, revision from batches where kind = ? order by revision desc limit ?"
        last = self._store.rows(recent, self.kind, _MANY)
        if len(last) == _MANY and all(size < _SMALL for _, size, _ in last):
            ids = [row[0] for row in reversed(last)]
            parts = [self._store.value("delete from batches where id = ? returning rows", id_) for id_ in ids]
            self._write(concatenated([blobs.unpack(blob) for blob in parts]).combine_chunks(), last[0][2])

    def held(self, keys: np.ndarray) -> pa.Table:
        """The rows in force under these keys, from every source."""
        found = ((part, np.flatnonzero(among(part.key, keys))) for part in self._parts)
        return concatenated([_NO_ROWS, *(part.rows.take(at[part.in_force[at]]) for part, at in found if len(at))])

    def since(self, revision: int) -> pa.Table:
        """Every version after a revision, in force or not."""
        rows = concatenated([_NO_ROWS, *(part.rows for part in self._parts if part.revision > revision)])
        return rows.filter(rows["revision"].to_numpy() > revision) if revision else rows

    def keys_until(self, revision: int) -> np.ndarray:
        return np.concatenate([NO_KEYS, *(p.key[p.rows["revision"].to_numpy() <= revision] for p in self._parts)])

    def in_force(self) -> pa.Table:
        """The rows in force from every source, each with the time at which its key was `first_taken` in."""
        rows = concatenated([_NO_ROWS, *(part.rows for part in self._parts)])
        keep = np.concatenate([np.zeros(0, bool), *(part.in_force for part in self._parts)])
        taken = rows["taken_in"]
        if ("time" not in rows.column_names or rows["time"].null_count) and self.kind != "frame":
            taken = pa.array(-largest_by(rows["key"].to_numpy(), -taken.to_numpy()))
        return only(rows.append_column("first_taken", taken), keep)


def arrival(revision: int, turn: int) -> int:
    """When a copy came: its revision, and then its turn among the files of that intake."""
    return revision * _TURNS + turn


def arrivals(rows: pa.Table) -> np.ndarray:
    """Rows of the store's first format know only their revision."""
    came = rows["came"]
    return (pc.coalesce(came, pc.multiply(rows["revision"], _TURNS)) if came.null_count else came).to_numpy()
