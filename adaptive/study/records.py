"""From the store to the records and decisions of a given morning."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake import stored
from adaptive.intake.assembly import assemble
from adaptive.intake.households import assemble_households
from adaptive.intake.keys import among
from adaptive.intake.layouts import TABLES
from adaptive.intake.sample import Sample, sample_of
from adaptive.records import Records
from adaptive.settings import Settings, parse_settings
from adaptive.store import opt_outs as stored_opt_outs
from adaptive.store.archive import RecordArchive
from adaptive.store.database import Store
from adaptive.store.decisions import NO_DECISIONS, decision_rows
from adaptive.store.reviews import decisions_in_force
from adaptive.store.sources import IncomingRows, Intake
from adaptive.study import draws, opt_outs
from adaptive.study.files import changed_files, source_notices


@dataclass(frozen=True)
class SettingsFile:
    """study.toml at one moment."""

    text: str

    @cached_property
    def settings(self) -> Settings:
        return parse_settings(self.text)

    @cached_property
    def digest(self) -> str:
        return settings_digest(self.settings)


def settings_digest(settings: Settings) -> str:
    """Changes with any setting, but not with comments or layout."""
    return hashlib.sha256(settings.model_dump_json(exclude_unset=True).encode()).hexdigest()


def default_day(settings: Settings) -> date:
    """Today where the fieldwork is, or the day after its end."""
    today = datetime.now(ZoneInfo(settings.timezone) if settings.timezone else None).date()
    return min(today, settings.end + timedelta(1))


def is_outdated(as_of: date, today: date, settings: Settings) -> bool:
    return as_of < min(today, settings.end + timedelta(1))


def day_of(as_of: date | str | None, settings: Settings) -> date:
    if as_of is None:
        return default_day(settings)
    try:
        day = datetime.fromisoformat(str(as_of)).date()
    except ValueError:
        raise InputError(f"{as_of!r} is not a day. Write it like 2026-03-22.") from None
    if not settings.start.year - 50 <= day.year <= settings.end.year + 50:
        raise InputError(f"{day} is over fifty years from the field period, {settings.start} to {settings.end}.")
    return day


def day_after_all(records: Records, settings: Settings) -> date:
    """The first morning on which every record lies in the past."""
    days = [rows["day"].to_numpy().max() for rows in (records.calls, records.responses) if len(rows)]
    return max([default_day(settings), *(day.astype("M8[D]").item() + timedelta(1) for day in days)])


@dataclass(frozen=True)
class _Assembly:
    """The records that were last built, and from what."""

    state: tuple[Any, ...]
    as_of: date | None
    dated_after: int | None
    sample: Sample
    records: Records
    hides_nothing: bool  # but for their notices, they are the same as of any later day


class StoredRecords:
    """Takes in files and builds `Records`, reusing whatever has not changed since the last time."""

    def __init__(self, folder: Path, store: Store, *, until: int | None = None) -> None:
        self.folder, self.store, self.archive = folder, store, RecordArchive(store, until=until)
        self._until = until
        self._file_notices: list[str] = []
        self._kept: dict[str, tuple[Any, Any]] = {}
        self._searched: dict[str, tuple[Any, int]] = {}  # by table: under what, and up to which revision

    def as_at(self, revision: int) -> StoredRecords:
        """The records as they were. Until they change, what is built for the one serves the other too."""
        past = StoredRecords(self.folder, self.store, until=revision)
        past._kept = self._kept if revision == self.store.revision else dict(self._kept)
        return past

    @property
    def _assembly(self) -> _Assembly | None:
        return self._kept.get("records", (None, None))[1]

    def _reuse(self, what: str, key: Any, build: Any) -> Any:
        if what not in self._kept or self._kept[what][0] != key:
            self._kept[what] = (key, build())
        return self._kept[what][1]

    def take_in_files(
        self,
        toml: SettingsFile,
        confirm: Collection[str] = (),
        keep: Collection[str] = (),
        staged: Mapping[str, Path] | None = None,
    ) -> Intake:
        known = self.archive.sources()
        with ThreadPoolExecutor(1) as beside:
            beside.submit(self._load, toml)
            deliveries, notices = changed_files(
                self.folder, toml.settings, toml.digest, known, confirm, keep, staged or {}
            )
        taken = self.accept(deliveries, toml) if deliveries else Intake(self.store.revision)
        self._file_notices = [*notices, *source_notices(self.archive.sources() if deliveries else known, toml.settings)]
        return taken

    def accept(self, deliveries: list[IncomingRows], toml: SettingsFile, user: str | None = None) -> Intake:
        def guard(kind: str, gone: pa.Array, come: pa.Array) -> None:
            if (kind == "frame") != toml.settings.frame.from_calls:
                draws.require_same_ids(self.store, gone, come)

        taken = self.archive.accept(deliveries, toml.digest, guard, user=user)
        self._note_opt_outs(toml, {delivery.kind for delivery in deliveries})
        if (taken.corrected or taken.withdrawn) and stored_opt_outs.count(self.store):
            self.store.mark(irreplaceable=True)
        return taken

    def _note_opt_outs(self, toml: SettingsFile, kinds: Collection[str]) -> None:
        """Search every version of every record, so that neither a crash nor an older release lets one slip."""
        for kind in kinds if self._until is None else ():
            with self.store.reading():
                latest, generation = self.archive.version(kind)
                under, revision = self._searched.get(kind, (None, 0))
                revision = revision if under == (toml.digest, generation) else 0
                if revision == latest:
                    continue
                rows = self.archive.ledger(kind).since(revision)
            stored_opt_outs.note(self.store, opt_outs.among(kind, rows, toml.settings), generation)
            self._searched[kind] = (toml.digest, generation), latest

    def _load(self, toml: SettingsFile) -> None:
        """Have what is stored at hand by the time that the files are read. A fault here is met again later."""
        with self.store.reading():
            if self._assembly and self._assembly.state == self._state(toml):
                return
            for kind in TABLES:
                self.archive.ledger(kind)
        self.sample(toml)

    def sample(self, toml: SettingsFile) -> Sample:
        with self.store.reading():
            kinds = ("calls", "responses") if toml.settings.frame.from_calls else ("frame",)
            key = (toml.digest, *map(self.archive.version, kinds))
            return self._reuse("sample", key, lambda: sample_of(self._frame_rows(toml.settings), toml.settings))

    def _frame_rows(self, settings: Settings) -> pa.Table:
        if not settings.frame.from_calls:
            return self.archive.current("frame")
        chunks = [chunk for kind in ("calls", "responses") for chunk in self.archive.current(kind)["case_id"].chunks]
        return pa.table({"case_id": pa.chunked_array(chunks, pa.string()).unique()})

    def records(
        self,
        toml: SettingsFile,
        as_of: date | None,
        decisions: tuple[int, ...] | None = None,
        *,
        dated_after: int | None = None,
    ) -> tuple[Sample, Records]:
        """All records, with the opt-outs that these decisions have not lifted; by default, those in force.

        Responses that came after the revision `dated_after` are left out unless they carry a date.
        """
        self._note_opt_outs(toml, TABLES)
        sample, records = self._assembled(toml, as_of, dated_after)
        numbers = decisions_in_force(self.store) if decisions is None else decisions
        lifted = self.lifted(numbers)
        standing = stored_opt_outs.standing(self.store, lifted, self._until)
        records = opt_outs.applied(records, sample, standing, lifted.index, toml.settings, as_of)
        records = opt_outs.applied_to_persons(records, standing, lifted.index, as_of)
        return sample, replace(records, notices=(*records.notices, *self._file_notices))

    def latest_records(self, toml: SettingsFile) -> tuple[Sample, Records]:
        """Records that hide nothing, for those who need no notices. Any that are at hand will do."""
        with self.store.reading():
            kept, now = self._assembly, self._state(toml)
        return self.records(toml, kept.as_of if kept and kept.state == now and kept.hides_nothing else None)

    def _state(self, toml: SettingsFile) -> tuple[Any, ...]:
        return toml.digest, self.store.generation, self.store.revision if self._until is None else self._until

    def _assembled(self, toml: SettingsFile, as_of: date | None, dated_after: int | None) -> tuple[Sample, Records]:
        settings = toml.settings
        with self.store.reading():
            kept, state = self._assembly, self._state(toml)
            if kept and (kept.state, kept.as_of, kept.dated_after) == (state, as_of, dated_after):
                return kept.sample, kept.records
            del kept
            self._kept.pop("records", None)  # its memory is needed for the new one
            sample, revision = self.sample(toml), state[-1]
            calls, responses = self.archive.current("calls"), self.archive.current("responses")
            later = (stored.times(responses, "time") >= np.datetime64(as_of or date.max)).any()
            assembled: Callable[..., Records] = assemble
            if settings.screener or settings.persons:
                assembled = partial(assemble_households, persons=self.archive.current("persons"))
            if dated_after is not None:
                earlier = among(responses["key"].to_numpy(), self.archive.ledger("responses").keys_until(dated_after))
                responses = responses.filter(earlier | ~np.isnat(stored.times(responses, "time")))
        # Outside the transaction, so that pushes need not wait.
        responses = responses if settings.responses else responses[:0]
        records = assembled(sample, calls, responses, settings, revision=revision, as_of=as_of)
        if settings.frame.from_calls and as_of:
            # Without a frame, a case is not known to exist until it has a record.
            morning = np.datetime64(as_of, "s")
            seen = [
                rows["case"].to_numpy()[rows["day"].to_numpy() < morning] for rows in (records.calls, records.responses)
            ]
            sample = sample_of(pa.table({"case_id": sample.ids.take(np.union1d(*seen))}), settings)
            records = assembled(sample, calls, responses, settings, revision=revision, as_of=as_of)
        hides_nothing = not later and not settings.frame.from_calls
        self._kept["records"] = None, _Assembly(state, as_of, dated_after, sample, records, hides_nothing)
        return sample, records

    def lifted(self, numbers: tuple[int, ...]) -> pd.Series:
        """By case id, the number of the last of these decisions that lifted its opt-out."""
        rows = self.decided(numbers)
        rows = rows.filter(pc.equal(rows["kind"], opt_outs.LIFT))  # an expression would load Arrow's query engine
        return pd.Series(rows["number"].to_numpy(), rows["case_id"].to_pylist()).groupby(level=0).max()

    def decided(self, numbers: tuple[int, ...]) -> pa.Table:
        def build() -> pa.Table:
            tables = [decision_rows(self.store, number) for number in numbers] or [NO_DECISIONS]
            number = np.repeat(np.array(numbers or [0], int), [rows.num_rows for rows in tables])
            return pa.concat_tables(tables).append_column("number", pa.array(number))

        return self._reuse("decided", (self.store.generation, numbers), build)

    def decisions(self, sample: Sample, numbers: tuple[int, ...]) -> pd.DataFrame:
        """Stored decisions as a table of DECISION_COLUMNS, without those for cases that have left the frame."""
        return self.followed(sample, numbers, None)[0]

    def followed(
        self, sample: Sample, numbers: tuple[int, ...], toml: SettingsFile | None
    ) -> tuple[pd.DataFrame, list[str]]:
        """As `decisions`, under the names that study.toml has now, and with notices about draws."""

        def build() -> tuple[Sample, tuple[pd.DataFrame, list[str]]]:
            return sample, draws.followed(self.store, self.decided(numbers), sample, toml.settings if toml else None)

        # The sample is kept with the result, so that no other can take its id.
        return self._reuse("decisions", (id(sample), numbers, toml and toml.digest), build)[1]
