"""Every version of every record of one table.

The store holds batches of rows in Arrow's format, each with only what a revision changed. A row is in force until its
source gives its key again or withdraws it.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from adaptive.intake.batch import Batch, combined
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
        "withdrawn": pa.bool_(),
    }
)
_BLOB_ROWS = 500_000  # keeps a blob far below SQLite's limit
_SMALL, _MANY = 2_000, 50  # this many batches of fewer rows than that are merged, so that single pushes load quickly


def among(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.isin(values, wanted) if len(wanted) < 10 else pd.Index(values, copy=False).isin(wanted)


def concatenated(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="default")


@dataclass(frozen=True)
class _Part:
    """A batch, with the columns by which rows are looked up."""

    rows: pa.Table
    key: np.ndarray
    digest: np.ndarray
    source: np.ndarray
    in_force: np.ndarray

    @classmethod
    def of(cls, rows: pa.Table, in_force: np.ndarray) -> _Part:
        return cls(rows, rows["key"].to_numpy(), rows["digest"].to_numpy(), rows["source"].to_numpy(), in_force)


@dataclass(frozen=True)
class Change:
    """How a batch differs from what its source held before."""

    rows: pa.Table  # new versions, and marks of withdrawal
    added: int
    corrected: np.ndarray  # keys
    withdrawn: np.ndarray  # keys
    before: int  # rows that the source had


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
            revision = rows["revision"].to_numpy()
            new = (revision > self.revision) & (revision <= (np.inf if until is None else until))
            self.extend(rows if new.all() else rows.filter(new))

    def extend(self, rows: pa.Table) -> None:
        """Put saved rows in force, in place of their earlier versions."""
        if not rows.num_rows:
            return
        revision = rows["revision"].to_numpy()
        part = _Part.of(rows, ~rows["withdrawn"].to_numpy())
        slots = combined([part.key, part.source.astype(np.uint64)])
        if revision[0] != revision[-1]:
            part.in_force[:] &= revision == _largest_by(slots, revision)
        for earlier in self._parts:
            if len(hit := np.flatnonzero(among(earlier.key, part.key))):
                replaced = among(combined([earlier.key[hit], earlier.source[hit].astype(np.uint64)]), slots)
                earlier.in_force[hit[replaced]] = False
        self._parts.append(part)
        self.revision = int(revision.max())
        small = [p for p in self._parts if len(p.key) < 10 * _SMALL]
        if len(small) > 8:
            merged = concatenated([p.rows for p in small]).combine_chunks()
            self._parts = [p for p in self._parts if len(p.key) >= 10 * _SMALL]
            self._parts.append(_Part.of(merged, np.concatenate([p.in_force for p in small])))

    def compare(self, source: int, batch: Batch, *, whole: bool, withdraw: np.ndarray | None = None) -> Change:
        """What must be saved for `batch` to hold. A `whole` batch withdraws the source's other rows."""
        asked = batch.keys if withdraw is None else np.concatenate([batch.keys, withdraw])
        held = []
        for part in self._parts:
            at = np.flatnonzero(part.in_force if whole else among(part.key, asked))
            held.append((part, at[part.in_force[at] & (part.source[at] == source)]))
        none = np.zeros(0, np.uint64)
        keys = np.concatenate([none, *(part.key[at] for part, at in held)])
        digests = np.concatenate([none, *(part.digest[at] for part, at in held)])

        group, distinct = pd.factorize(np.concatenate([digests, batch.digests]))
        old, new = group[: len(keys)], group[len(keys) :]
        fresh = np.flatnonzero(np.bincount(old, minlength=len(distinct))[new] == 0)
        stale = np.bincount(new, minlength=len(distinct))[old] == 0
        corrected = batch.keys[fresh][among(batch.keys[fresh], keys[stale])]
        gone = stale.copy()
        gone[stale] = ~among(keys[stale], batch.keys[fresh])

        versions = []
        if len(fresh):
            hashes = {"key": batch.keys, "digest": batch.digests, "row_digest": batch.row_digests}
            columns = batch.arrays(fresh) | {name: values[fresh] for name, values in hashes.items()}
            versions.append(pa.table(columns | {"withdrawn": np.zeros(len(fresh), bool)}))
        if gone.any():
            ids = pa.chunked_array([c for part, at in held for c in part.rows["case_id"].take(at).chunks], pa.string())
            zero = np.zeros(gone.sum(), np.uint64)
            marks = {"case_id": ids.filter(gone), "key": keys[gone], "digest": zero, "row_digest": zero}
            versions.append(pa.table(marks | {"withdrawn": np.ones(gone.sum(), bool)}))
        rows = concatenated(versions) if versions else pa.table({})
        return Change(rows, len(fresh) - len(corrected), corrected, keys[gone], len(keys))

    def save(self, change: Change, source: int, revision: int) -> pa.Table:
        """Write a change within the caller's transaction. Once that is committed, pass the result to `extend`."""
        rows = change.rows
        stamps = {"source": np.int32(source), "revision": np.int64(revision), "taken_in": np.int64(time.time())}
        for name, stamp in stamps.items():
            rows = rows.append_column(name, pa.array(np.full(rows.num_rows, stamp)))
        self._merge_small_batches()
        for start in range(0, rows.num_rows, _BLOB_ROWS):
            self._write(rows.slice(start, _BLOB_ROWS), revision)
        return rows

    def _write(self, rows: pa.Table, revision: int) -> None:
        row = {"kind": self.kind, "revision": revision, "size": rows.num_rows, "rows": blobs.pack(rows)}
        self._store.insert("batches", row)

    def _merge_small_batches(self) -> None:
        """Merge the run of small batches at the end. Every row keeps its own revision."""
        recent = "select id, size, revision from batches where kind = ? order by revision desc limit ?"
        last = self._store.rows(recent, self.kind, _MANY)
        if len(last) == _MANY and all(size < _SMALL for _, size, _ in last):
            ids = [row[0] for row in reversed(last)]
            parts = [self._store.value("delete from batches where id = ? returning rows", id_) for id_ in ids]
            self._write(concatenated([blobs.unpack(blob) for blob in parts]).combine_chunks(), last[0][2])

    def keys_of_others(self, sources: list[int]) -> list[np.ndarray]:
        return [part.key[part.in_force & ~np.isin(part.source, sources)] for part in self._parts]

    def sources_in_force(self) -> set[int]:
        return {int(s) for part in self._parts for s in np.flatnonzero(np.bincount(part.source[part.in_force]))}

    def current(self, files: list[int]) -> pa.Table:
        """The rows in force, with each one's `precedence` and the time at which its key was `first_taken` in.

        Where sources share a key, the later in `files` prevails among files, whenever they came; between a file and
        pushed rows, the later change does. Responses are all returned, as their sources may hold different columns.
        """
        if not self._parts:
            return pa.schema([*_SCHEMA, ("precedence", pa.int64()), ("first_taken", pa.int64())]).empty_table()
        rows = concatenated([part.rows for part in self._parts])
        keep = np.concatenate([part.in_force for part in self._parts])
        key, source, taken = (rows[name].to_numpy() for name in ("key", "source", "taken_in"))
        precedence = np.zeros(len(key), np.int64)
        if len(self.sources_in_force()) > 1:
            place = np.zeros(max([source.max(), *files]) + 1, np.int64)
            place[files] = np.arange(1, len(files) + 1)
            from_file, revision = place[source] > 0, rows["revision"].to_numpy()
            changed = np.where(from_file, _largest_by(key, revision * (from_file & keep)), revision)
            precedence = (changed * (len(files) + 1) + place[source]) * keep
            if self.kind != "responses":
                keep &= precedence == _largest_by(key, precedence)
        if not keep.all() and ("time" not in rows.column_names or rows["time"].null_count) and self.kind != "frame":
            taken = -_largest_by(key, -taken)
        rows = rows.append_column("precedence", pa.array(precedence)).append_column("first_taken", pa.array(taken))
        return rows if keep.all() else rows.filter(keep)


def _largest_by(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the largest value among the rows with its key."""
    group, distinct = pd.factorize(keys)
    largest = np.full(len(distinct), np.iinfo(np.int64).min)
    np.maximum.at(largest, group, values)
    return largest[group]
