"""The snapshots of one study: of a morning, of a past review, and of all that has come in."""

from __future__ import annotations

from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd

from adaptive.fieldwork import Snapshot
from adaptive.intake.sample import Sample
from adaptive.records import Records
from adaptive.store.reviews import StoredReview, decisions_in_force
from adaptive.study import opt_outs
from adaptive.study.records import SettingsFile, StoredRecords, day_after_all, default_day
from adaptive.study.waves import Waves, with_carried


class Snapshots:
    def __init__(self, folder: Path, stored: StoredRecords) -> None:
        self._records, self._waves = stored, Waves(folder)

    def of(
        self, toml: SettingsFile, day: date, decisions: tuple[int, ...], *, dated_after: int | None = None
    ) -> Snapshot:
        found = self._records.records(toml, day, decisions, dated_after=dated_after)
        return self._taken(self._records, toml, day, decisions, *found)

    def as_reviewed(self, review: StoredReview, toml: SettingsFile) -> Snapshot:
        """From the records and decisions that a stored review had."""
        stored, decisions = self._records.as_at(review.revision), review.decisions_then
        return self._taken(stored, toml, review.as_of, decisions, *stored.records(toml, review.as_of, decisions))

    def whole(self, toml: SettingsFile) -> Snapshot:
        likely = None if toml.settings.frame.from_calls else default_day(toml.settings)
        day = day_after_all(self._records.records(toml, likely)[1], toml.settings)
        snapshot = self.of(toml, day, decisions_in_force(self._records.store))
        self._records.archive.release()
        return snapshot

    def latest(self, toml: SettingsFile, not_before: date) -> Snapshot:
        """As `whole`, but only its statuses and decisions are of use. It is quick just after a review."""
        sample, records = self._records.latest_records(toml)
        day = max(day_after_all(records, toml.settings), not_before)
        return self._taken(self._records, toml, day, decisions_in_force(self._records.store), sample, records)

    def _taken(
        self,
        stored: StoredRecords,
        toml: SettingsFile,
        day: date,
        decisions: tuple[int, ...],
        sample: Sample,
        records: Records,
    ) -> Snapshot:
        settings, waves = toml.settings, self._waves.load(toml.settings, day)
        decided, notices = stored.followed(sample, decisions, toml)
        records = with_carried(replace(records, notices=(*records.notices, *notices)), settings, waves)
        records = opt_outs.with_panel(records, settings, waves, stored.lifted(decisions).index)
        return Snapshot.take(records, settings, day, decisions=decided, earlier_waves=waves)


def alike(one: Snapshot, other: Snapshot) -> bool:
    """Whether a review would see the same in both."""
    tables = ("cases", "covariates", "labels", "calls", "responses", "answers", "opt_outs")
    pairs: list[tuple[pd.DataFrame, pd.DataFrame]] = [
        (getattr(one.records, n), getattr(other.records, n)) for n in tables
    ]
    if one.records.persons and other.records.persons and not alike(one.persons, other.persons):
        return False
    if one.records.person_covariates is not None:
        pairs.append((one.records.person_covariates, other.records.person_covariates))
    return one.frame_ids.equals(other.frame_ids) and all(
        a.equals(b) for a, b in [*pairs, (one.decisions, other.decisions)]
    )
