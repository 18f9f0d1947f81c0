"""The ledgers of a study's three tables, and the one way in which records enter them."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field

import numpy as np
import pyarrow as pa

from adaptive.errors import InputError
from adaptive.intake.batch import Batch
from adaptive.intake.layouts import TABLES
from adaptive.intake.stored import natural_order
from adaptive.store.database import Store
from adaptive.store.ledger import Change, Ledger, among, concatenated

SHRINK_SHARE = 0.1
_FEW, _TAIL = 2, 5  # withdrawing a few rows is routine; so is losing fewer than _TAIL from the end


class UnconfirmedWithdrawal(InputError):
    """A new copy lacks so much of the last one that it may be incomplete."""


@dataclass(frozen=True)
class Source:
    id: int
    kind: str
    name: str
    is_file: bool
    fingerprint: str | None
    settings: str
    last_key: str | None
    ends_cleanly: bool
    may_be_cut: bool  # this copy lacks the final line break that the one before had


@dataclass(frozen=True)
class Delivery:
    """Checked rows from one source."""

    kind: str
    name: str
    batch: Batch
    is_file: bool
    whole: bool
    confirmed: bool = False
    fingerprint: str | None = None
    withdraw: np.ndarray | None = None


@dataclass(frozen=True)
class SourceChange:
    table: str
    source: str
    added: int
    corrected: int
    withdrawn: int
    unchanged: int


@dataclass(frozen=True)
class Intake:
    """What an intake changed, and the data revision after it."""

    revision: int
    sources: list[SourceChange] = field(default_factory=list)

    @property
    def added(self) -> int:
        return sum(change.added for change in self.sources)

    @property
    def corrected(self) -> int:
        return sum(change.corrected for change in self.sources)

    @property
    def withdrawn(self) -> int:
        return sum(change.withdrawn for change in self.sources)

    @property
    def unchanged(self) -> int:
        return sum(change.unchanged for change in self.sources)


class Archive:
    def __init__(self, store: Store, *, until: int | None = None) -> None:
        """With `until`, the records as they were at that revision."""
        self._store, self._until = store, until
        self._erased = np.zeros(0, np.uint64)
        self._ledgers = {kind: Ledger(store, kind) for kind in TABLES}

    def ledger(self, kind: str) -> Ledger:
        """A table's ledger, up to date. Call it within a transaction."""
        if self._store.value("select count(*) from erased") != len(self._erased):  # history has been rewritten
            self._erased = np.array([int(h) for (h,) in self._store.rows("select case_hash from erased")], np.uint64)
            self._ledgers = {name: Ledger(self._store, name) for name in TABLES}
        self._ledgers[kind].refresh(self._until)
        return self._ledgers[kind]

    def version(self, kind: str) -> tuple[int, int]:
        return self.ledger(kind).revision, len(self._erased)

    def sources(self) -> list[Source]:
        return [Source(*row) for row in self._store.rows("select * from sources")]

    def current(self, kind: str) -> pa.Table:
        files = sorted((s for s in self.sources() if s.is_file and s.kind == kind), key=lambda s: natural_order(s.name))
        return self.ledger(kind).current([source.id for source in files])

    def accept(self, deliveries: list[Delivery], settings: str, *, user: str | None = None) -> Intake:
        """Save all the deliveries in one transaction, or none. `settings` is a digest of those that read them."""
        store, saved, report = self._store, dict[str, list[pa.Table]](), []
        with store.lock:
            with store.writing():
                known = {(s.kind, s.name, bool(s.is_file)): s for s in self.sources()}
                revision = store.revision + 1
                ledgers = {delivery.kind: self.ledger(delivery.kind) for delivery in deliveries}
                for delivery in deliveries:
                    ledger, batch = ledgers[delivery.kind], delivery.batch
                    if len(self._erased) and len(batch):
                        batch = batch.take(~among(batch.case_hashes(), self._erased))
                    before = known.get((delivery.kind, delivery.name, delivery.is_file))
                    source = self._note_source(delivery, before, settings)
                    change = ledger.compare(source, batch, whole=delivery.whole, withdraw=delivery.withdraw)
                    if before and delivery.whole and len(change.withdrawn) and not delivery.confirmed:
                        _require_complete(delivery, _staying(ledger, deliveries, known), change, before, settings)
                    if before and before.settings == settings and _lost_line_break(delivery, before):
                        _require_same_last_row(delivery, change)
                    if change.rows.num_rows:
                        saved.setdefault(delivery.kind, []).append(ledger.save(change, source, revision))
                    counts = (change.added, len(change.corrected), len(change.withdrawn))
                    report.append(SourceChange(delivery.kind, delivery.name, *counts, len(batch) - sum(counts[:2])))
                if saved:
                    changed = [asdict(c) for c in report if c.added or c.corrected or c.withdrawn]
                    store.log("intake", {"sources": changed}, revision=revision, user=user)
            for kind, tables in saved.items():
                ledgers[kind].extend(concatenated(tables))
        return Intake(revision - (not saved), report)

    def _note_source(self, delivery: Delivery, before: Source | None, settings: str) -> int:
        if before and not delivery.is_file and not delivery.whole:
            return before.id
        batch = delivery.batch
        row = {
            "id": before.id if before else None,
            "kind": delivery.kind,
            "name": delivery.name,
            "is_file": delivery.is_file,
            "fingerprint": delivery.fingerprint,
            "settings": settings,
            "last_key": str(batch.keys[-1]) if len(batch) and delivery.is_file else None,
            "ends_cleanly": batch.ends_cleanly,
            "may_be_cut": _lost_line_break(delivery, before),
        }
        return self._store.insert("sources", row)


def _lost_line_break(delivery: Delivery, before: Source | None) -> bool:
    """A cut within a file's last value leaves no other trace. Some systems never end with a line break, though."""
    if not before or delivery.confirmed or delivery.batch.ends_cleanly or not len(delivery.batch):
        return False
    return bool(before.may_be_cut if before.fingerprint == delivery.fingerprint else before.ends_cleanly)


def _require_same_last_row(delivery: Delivery, change: Change) -> None:
    if delivery.batch.keys[-1] in change.corrected:
        raise UnconfirmedWithdrawal(
            f"{delivery.name} may be cut short: its last row has changed, and no longer ends with a line break. "
            f"Nothing was taken in. Export it again; or, if that row is right, run {_confirming(delivery)}."
        )


def _confirming(delivery: Delivery) -> str:
    return f'`adaptive intake DIR --confirm "{delivery.name}"`' if delivery.is_file else "the option to confirm"


def _staying(ledger: Ledger, deliveries: list[Delivery], known: dict[tuple[str, str, bool], Source]) -> np.ndarray:
    """The keys that some source will hold once these deliveries are in. Withdrawing one of them loses nothing."""
    arriving = [delivery for delivery in deliveries if delivery.kind == ledger.kind]
    replaced = [known[at].id for d in arriving if d.whole and (at := (d.kind, d.name, d.is_file)) in known]
    return np.concatenate([*(delivery.batch.keys for delivery in arriving), *ledger.keys_of_others(replaced)])


def _require_complete(delivery: Delivery, staying: np.ndarray, change: Change, before: Source, settings: str) -> None:
    lost_keys = change.withdrawn[~among(change.withdrawn, staying)]
    lost = len(lost_keys)
    if before.settings != settings:  # other settings may give every row another key
        lost = min(lost, change.before - len(staying))
    lost_its_end = before.last_key is not None and np.uint64(before.last_key) in lost_keys
    cut_short = lost_its_end and (lost >= _TAIL or (before.ends_cleanly and not delivery.batch.ends_cleanly))
    if lost > 0 and (cut_short or not len(staying) or lost > max(_FEW, SHRINK_SHARE * change.before)):
        raise UnconfirmedWithdrawal(
            f"{delivery.name} lacks {lost:,} of the {change.before:,} rows that it had before, so it may be cut short "
            "or only part of the record. Nothing was taken in or withdrawn. Export it again in full; or, if those "
            f"rows were meant to go, withdraw them with {_confirming(delivery)}."
        )
