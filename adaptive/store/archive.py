"""The ledgers of a study's three tables, and the one way in which records enter them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.intake import copies
from adaptive.intake.keys import among, largest_by
from adaptive.intake.layouts import TABLES
from adaptive.intake.stored import natural_order
from adaptive.store import erasure, posting, withdrawals
from adaptive.store.database import Store
from adaptive.store.ledger import NO_KEYS, Ledger, arrival, arrivals, concatenated, only
from adaptive.store.sources import IncomingRows, Intake, RecordSource, SourceChange, all_sources, note_labels
from adaptive.store.withdrawals import CopyComparison, UnconfirmedWithdrawal

# Told a table, the ids that lose all their rows in it and the ids that are new to it. It may refuse by raising.
Guard = Callable[[str, pa.Array, pa.Array], None]


@dataclass(frozen=True)
class _Change:
    """What one delivery would save."""

    source: RecordSource
    comparison: CopyComparison
    versions: pa.Table
    counts: SourceChange


class RecordArchive:
    def __init__(self, store: Store, *, until: int | None = None) -> None:
        """With `until`, the records as they were at that revision."""
        self._store, self._until = store, until
        self._generation: str | None = ""
        self._erased, self._ledgers = NO_KEYS, dict[str, Ledger]()

    def ledger(self, kind: str) -> Ledger:
        """A table's ledger, up to date. Call it within a transaction."""
        if (generation := self._store.generation) != self._generation:
            self._generation, self._erased = generation, erasure.erased_hashes(self._store)
            self._ledgers = {name: Ledger(self._store, name) for name in TABLES}
        self._ledgers[kind].refresh(self._until)
        return self._ledgers[kind]

    def release(self) -> None:
        """Free the ledgers' memory. They are loaded again when they are next needed."""
        with self._store.lock:
            self._generation, self._ledgers = "", {}

    def version(self, kind: str) -> tuple[int, str | None]:
        """Changes whenever the table does."""
        latest = self._store.value("select max(revision) from batches where kind = ?", kind) or 0
        return latest if self._until is None else min(latest, self._until), self._store.generation

    def sources(self) -> list[RecordSource]:
        return all_sources(self._store)

    def current(self, kind: str) -> pa.Table:
        """The rows that count, with each one's `precedence`, and whether its source is `add_only` or posts `in_parts`.

        Where sources hold one record, the copy that came later prevails, unless its source may only add. Responses
        are all returned, as their sources may hold different columns.
        """
        return self._prevailing(kind, self.ledger(kind).in_force())

    def _prevailing(self, kind: str, rows: pa.Table) -> pa.Table:
        sources, source = self.sources(), rows["source"].to_numpy()
        files = sorted((s for s in sources if s.is_file and s.kind == kind), key=lambda s: natural_order(s.name))
        place = np.zeros(max([0, *(s.id for s in sources)]) + 1, np.int32)
        place[[s.id for s in files]] = np.arange(1, len(files) + 1)
        add_only = np.isin(source, [s.id for s in sources if s.add_only])
        precedence = arrivals(rows) * (len(files) + 1) + place.take(source)
        precedence[add_only] = 0
        rows = rows.append_column("precedence", pa.array(precedence)).append_column("add_only", pa.array(add_only))
        rows = rows.append_column("in_parts", pa.array(np.isin(source, [s.id for s in sources if not s.settings])))
        if kind == "frame" and (source != source[:1]).any():
            return only(rows, precedence == largest_by(rows["key"].to_numpy(), precedence))
        if kind == "calls" and (source != source[:1]).any():
            rows = only(rows, copies.distinct_calls(rows, precedence, place[source] > 0))
        if kind == "calls" and not copies.keyed_alike(rows):
            rows = rows.filter(copies.under_latest_keys(rows, rows["precedence"].to_numpy()))
        return rows

    def accept(self, deliveries: list[IncomingRows], settings: str, guard: Guard, *, user: str | None = None) -> Intake:
        """Save all the deliveries in one transaction, or none. `settings` is a digest of those that read them."""
        store, saved = self._store, dict[str, list[pa.Table]]()
        with store.lock:
            with store.writing():
                known = {(s.kind, s.name, bool(s.is_file)): s for s in self.sources()}
                revision, ledgers = store.revision + 1, {d.kind: self.ledger(d.kind) for d in deliveries}
                arriving = [
                    (self._without_erased(d), known.get(at := (d.kind, d.name, d.is_file), RecordSource(0, *at)))
                    for d in deliveries
                ]
                changes = [self._change(delivery, before, arriving, settings) for delivery, before in arriving]
                if asked := [(c.comparison.delivery, text) for c in changes if (text := c.comparison.question)]:
                    raise withdrawals.ask(asked)
                for kind in ledgers:
                    self._consult(guard, kind, [change for change in changes if change.source.kind == kind])
                for turn, change in enumerate(changes):
                    source, before = change.source, change.comparison.before
                    number = source.id if source == before and source.id else source.save(store)
                    if (labels := change.comparison.delivery.labels).covariates or labels.outcomes or labels.yes:
                        note_labels(store, labels)
                    if change.versions.num_rows:
                        came, stale = arrival(revision, turn), change.comparison.difference.stale
                        if source.fingerprint and source.fingerprint == before.fingerprint and stale.num_rows:
                            came = int(arrivals(stale).max())  # reading a copy again does not make it a later one
                        rows = ledgers[source.kind].save(change.versions, number, revision, came)
                        saved.setdefault(source.kind, []).append(rows)
                if saved:
                    changed = [asdict(change.counts) for change in changes if change.versions.num_rows]
                    store.log("intake", {"sources": changed}, revision=revision, user=user)
            for kind, tables in saved.items():
                ledgers[kind].extend(concatenated(tables))
            store.mark(irreplaceable=not all(delivery.whole for delivery in deliveries))
        return Intake(revision - (not saved), [change.counts for change in changes])

    def _without_erased(self, delivery: IncomingRows) -> IncomingRows:
        batch = delivery.batch
        if len(self._erased) and len(batch):
            return replace(delivery, batch=batch.take(~batch.naming(self._erased)))
        return delivery

    def _change(
        self,
        delivery: IncomingRows,
        before: RecordSource,
        arriving: list[tuple[IncomingRows, RecordSource]],
        settings: str,
    ) -> _Change:
        kind, ledger, effect, renewed = delivery.kind, self._ledgers[delivery.kind], None, NO_KEYS
        if not delivery.is_file and not delivery.whole:
            standing = ledger.held(delivery.batch.keys)
            own = standing["source"].to_numpy() == before.id
            standing = standing.filter(~(own & among(standing["key"].to_numpy(), delivery.withdraw)))
            delivery, effect = posting.prepared(delivery, before.id, self._prevailing(kind, standing))
            renewed = effect.changed  # the source may have said this before, and been overtaken since
        batch, also = delivery.batch, np.concatenate([delivery.withdraw, renewed])
        difference = ledger.compare(before.id, batch, whole=delivery.whole, also=also)
        elsewhere = partial(self._elsewhere, delivery, arriving)
        found = CopyComparison(delivery, before, difference, before.settings == settings, elsewhere)
        cut = _lost_line_break(delivery, before)
        if cut and found.same_settings and batch.keys[-1] in found.corrected:
            raise UnconfirmedWithdrawal(
                f"{delivery.name} may be cut short: its last row has changed, and no longer ends with a line break. "
                "Nothing was taken in. Export it again; or, if that row is right, run "
                f"{withdrawals.confirming([delivery])}.",
                {delivery.name: f"{delivery.name} may be cut short: its last row has changed, and has no line break."},
            )
        withdrawn, kept = int(found.withdrawn.sum()), int(found.kept.sum()) * delivery.whole
        added, corrected = difference.fresh.num_rows - int((found.partner >= 0).sum()), len(found.corrected)
        overruled = 0
        if effect:
            added, corrected, overruled = (effect.counts[name] for name in ("added", "corrected", "overruled"))
        unchanged = len(batch) - added - corrected - overruled
        counts = SourceChange(kind, delivery.name, added, corrected, withdrawn, unchanged, kept, overruled)
        source = replace(before, add_only=delivery.add_only)
        if delivery.is_file or delivery.whole:
            source = replace(
                source,
                fingerprint=delivery.fingerprint,
                settings=settings,
                last_key=str(batch.keys[-1]) if len(batch) and delivery.is_file else None,
                ends_cleanly=batch.ends_cleanly,
                may_be_cut=cut,
                lacking=kept,
                unconfirmed=0 if delivery.confirmed or delivery.is_file else before.unconfirmed + withdrawn,
            )
        return _Change(source, found, difference.versions(found.kept, renewed), counts)

    def _elsewhere(
        self, delivery: IncomingRows, arriving: list[tuple[IncomingRows, RecordSource]], keys: np.ndarray
    ) -> pa.Table:
        """The rows that other sources will hold under these keys, once the deliveries are in."""
        same_table = [(other, source) for other, source in arriving if other.kind == delivery.kind]
        held = self._ledgers[delivery.kind].held(keys)
        passed_over = [source.id for other, source in same_table if other.whole]
        passed_over += [source.id for source in self.sources() if source.add_only]
        batches = [other.batch for other, _ in same_table if other is not delivery]
        tables = [batch.table(np.flatnonzero(among(batch.keys, keys))) for batch in batches]
        return concatenated([held.filter(~np.isin(held["source"].to_numpy(), passed_over)), *tables])

    def _consult(self, guard: Guard, kind: str, changes: list[_Change]) -> None:
        def ids(tables: list[pa.Table]) -> pa.Array:
            return concatenated([table.select(["case_id"]) for table in tables])["case_id"].unique()

        if any(change.counts.withdrawn for change in changes) and any(change.counts.added for change in changes):
            found = [change.comparison for change in changes]
            gone = ids([each.difference.stale.filter(each.withdrawn) for each in found])
            come, held = ids([each.delivery.batch.table() for each in found]), ids([self._ledgers[kind].in_force()])
            guard(kind, gone.filter(pc.invert(pc.is_in(gone, come))), come.filter(pc.invert(pc.is_in(come, held))))


def _lost_line_break(delivery: IncomingRows, before: RecordSource) -> bool:
    """A cut within a file's last value leaves no other trace. Some systems never end with a line break, though."""
    if delivery.confirmed or delivery.batch.ends_cleanly or not len(delivery.batch):
        return False
    return bool(before.may_be_cut if before.fingerprint == delivery.fingerprint else before.ends_cleanly)
