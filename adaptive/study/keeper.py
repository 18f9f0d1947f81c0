"""From the store to the records and decisions of a given morning."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa

from adaptive.intake.assembly import assemble
from adaptive.intake.sample import Sample, sample_of
from adaptive.records import DECISION_COLUMNS, Records, table
from adaptive.settings import Settings, parse_settings
from adaptive.store.archive import Archive, Intake
from adaptive.store.database import Store
from adaptive.store.reviews import decision_rows
from adaptive.study.files import changed_files, doubtful_ends


@dataclass(frozen=True)
class Plan:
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


def day_after_all(records: Records, settings: Settings) -> date:
    """The first morning on which every record lies in the past."""
    days = [rows["day"].to_numpy().max() for rows in (records.calls, records.responses) if len(rows)]
    return max([default_day(settings), *(day.astype("M8[D]").item() + timedelta(1) for day in days)])


class Keeper:
    """Takes in files and builds `Records`, reusing whatever has not changed since the last time."""

    def __init__(self, folder: Path, store: Store, *, until: int | None = None) -> None:
        self.folder, self.store, self.archive = folder, store, Archive(store, until=until)
        self._until = until
        self._file_notices: list[str] = []
        self._kept: dict[str, tuple[Any, Any]] = {}

    def _reuse(self, what: str, key: Any, build: Any) -> Any:
        if what not in self._kept or self._kept[what][0] != key:
            self._kept[what] = (key, build())
        return self._kept[what][1]

    def take_in_files(self, plan: Plan, confirm: Collection[str] = ()) -> Intake:
        known = self.archive.sources()
        deliveries, notices = changed_files(self.folder, plan.settings, plan.digest, known, confirm)
        taken = self.archive.accept(deliveries, plan.digest) if deliveries else Intake(self.store.revision)
        self._file_notices = notices + doubtful_ends(self.archive.sources() if deliveries else known)
        return taken

    def sample(self, plan: Plan) -> Sample:
        with self.store.reading():
            kinds = ("calls", "responses") if plan.settings.frame.from_calls else ("frame",)
            key = (plan.digest, *map(self.archive.version, kinds))
            return self._reuse("sample", key, lambda: sample_of(self._frame_rows(plan.settings), plan.settings))

    def _frame_rows(self, settings: Settings) -> pa.Table:
        if not settings.frame.from_calls:
            return self.archive.current("frame")
        chunks = [chunk for kind in ("calls", "responses") for chunk in self.archive.current(kind)["case_id"].chunks]
        return pa.table({"case_id": pa.chunked_array(chunks, pa.string()).unique()})

    def records(self, plan: Plan, as_of: date | None) -> tuple[Sample, Records]:
        settings = plan.settings
        with self.store.reading():
            revision = self.store.revision if self._until is None else self._until
            key = (plan.digest, revision, as_of, self._file_notices)
            if "records" in self._kept and self._kept["records"][0] == key:
                return self._kept["records"][1]
            sample, calls, responses = (
                self.sample(plan),
                self.archive.current("calls"),
                self.archive.current("responses"),
            )
        # Outside the transaction, so that pushes need not wait.
        responses = responses if settings.responses else responses[:0]
        records = assemble(sample, calls, responses, settings, revision=revision, as_of=as_of)
        if settings.frame.from_calls and as_of:
            # Without a frame, a case is not known to exist until it has a record.
            morning = np.datetime64(as_of, "s")
            seen = [
                rows["case"].to_numpy()[rows["day"].to_numpy() < morning] for rows in (records.calls, records.responses)
            ]
            sample = sample_of(pa.table({"case_id": sample.ids.take(np.union1d(*seen))}), settings)
            records = assemble(sample, calls, responses, settings, revision=revision, as_of=as_of)
        found = sample, replace(records, notices=(*records.notices, *self._file_notices))
        self._kept["records"] = (key, found)
        return found

    def decisions(self, sample: Sample, numbers: tuple[int, ...]) -> pd.DataFrame:
        """Stored decisions as a table of DECISION_COLUMNS, without those for cases that have left the frame."""

        def build() -> tuple[Sample, pd.DataFrame]:
            if not numbers:
                return sample, table(DECISION_COLUMNS)
            rows = pa.concat_tables([decision_rows(self.store, number) for number in numbers])
            case = sample.positions(rows["case_id"])
            rows = rows.append_column("case", pa.array(case)).filter(case >= 0)
            return sample, rows.select(list(DECISION_COLUMNS)).to_pandas(use_threads=False)

        # The sample is kept with the result, so that no other can take its id.
        return self._reuse("decisions", (id(sample), numbers), build)[1]
