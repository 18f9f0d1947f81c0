"""The stored rows of [persons]: how many eligible persons each household has, and who is to be interviewed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.intake import stored
from adaptive.intake.assembly import last_resort
from adaptive.intake.batch import user_column
from adaptive.intake.checking import require_few_levels
from adaptive.intake.keys import largest_by
from adaptive.intake.notices import examples
from adaptive.intake.numbers import as_floats, looks_numeric
from adaptive.intake.sample import Sample
from adaptive.intake.times import NO_TIME
from adaptive.phrases import counted
from adaptive.settings import Settings
from adaptive.settings.households import HOUSEHOLD_SIZE
from adaptive.settings.tables import names_in


@dataclass(frozen=True)
class Roster:
    rows: pa.Table  # of households in the frame, in the order of their ids
    household: np.ndarray  # each row's position in the frame
    chosen: np.ndarray  # the rows of the persons to interview; without `person`, every row
    count: np.ndarray  # by household; NaN where it has no row
    listed_on: np.ndarray  # by household: the day by which it had been screened, or NaT
    notices: tuple[str, ...]

    @classmethod
    def of(cls, rows: pa.Table, sample: Sample, settings: Settings) -> Roster:
        assert settings.persons
        rows, size = stored.rezoned(rows, settings.timezone), len(sample.ids)
        precedence = rows["precedence"].to_numpy()
        rows = rows.filter(precedence == largest_by(rows["key"].to_numpy(), precedence))
        rows = rows.take(pc.sort_indices(rows["case_id"]))
        household = sample.positions(household_ids(rows))
        strays = list(_without_a_household(rows.filter(household < 0), sample, settings))
        rows, household = rows.filter(household >= 0), household[household >= 0]

        named = stored.filled(rows, "person")
        chosen = (named | (not settings.has_roster)) & (stored.floats(rows, "selected") != 0)
        stated, least = np.full(size, np.nan), np.bincount(household, named & chosen, size)
        np.fmax.at(stated, household, stored.floats(rows, "count"))
        # With a count but no `selected`, the rows are of the chosen persons only.
        whole = not settings.persons.count or bool(settings.persons.selected)
        listed = np.bincount(household, named, size)
        count = np.where(np.isnan(stated), np.where(whole & (listed > 0), listed, np.nan), np.maximum(stated, least))

        listed_on, time = np.full(size, NO_TIME), stored.times(rows, "time")
        day = np.where(np.isnat(time), last_resort(rows, np.arange(len(time)), settings)[0], time.astype("M8[D]"))
        np.fmin.at(listed_on, household, day)
        doubts = {
            "lists more persons to interview than its count": stated < least,
            "selects nobody": settings.has_roster & (count > 0) & (least == 0),
        }
        said = [
            f"{source(settings)} {what} for {counted(which.sum(), 'household')} "
            f"{examples(sample.ids.filter(which)[:4].to_pylist())}. Correct those rows."
            for what, which in doubts.items()
            if which.any()
        ]
        return cls(rows, household, chosen, count, listed_on, (*strays, *said))

    def covariates(self, settings: Settings) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The chosen rows' covariates, and those that are labels too."""
        assert settings.persons
        rows, index = self.rows.filter(self.chosen), pd.RangeIndex(self.chosen.sum())
        text = {name: stored.text(rows, user_column(name)) for name in settings.persons.covariates}
        covariates: dict[str, object] = {HOUSEHOLD_SIZE: self.count[self.household[self.chosen]]}
        for name, column in text.items():
            if name not in settings.persons.categorical and looks_numeric(column) and not column.blank.all():
                covariates[name] = as_floats(column)
            else:
                require_few_levels(stored.as_table("persons", rows), name, column)
                covariates[name] = stored.categorical(column)
        size = pd.Series(covariates[HOUSEHOLD_SIZE]).map("{:.0f}".format, na_action="ignore").astype("category")
        labels = {name: stored.categorical(text[name]) if name in text else size for name in settings.person_labels()}
        return pd.DataFrame(covariates, index), pd.DataFrame(labels, index)


def household_ids(rows: pa.Table) -> pa.ChunkedArray:
    return pc.coalesce(rows["household"], rows["case_id"]) if "household" in rows.column_names else rows["case_id"]


def source(settings: Settings) -> str:
    return " or ".join(names_in(settings.persons.file if settings.persons else None))


def _without_a_household(rows: pa.Table, sample: Sample, settings: Settings) -> Iterator[str]:
    if not rows.num_rows or not settings.persons:
        return
    ids = household_ids(rows).unique()
    who = counted(rows.num_rows, "person has", "persons have") if settings.has_roster else "some persons have"
    yield (
        f"In {source(settings)}, {who} no household: the frame lacks their {settings.persons.id} "
        f"{examples(ids[:4].to_pylist())}. They are left out until it is corrected there, or added to the frame."
        + " Some differ from the frame's only in leading zeros, letter case or decimals."
        * bool((sample.respelled(ids) >= 0).any())
    )
