"""The frame as cases, covariates and labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake import stored
from adaptive.intake.batch import user_column
from adaptive.intake.checking import may_be_numeric, require_few_levels
from adaptive.intake.codes import doubtful_numbers
from adaptive.intake.layouts import frame_text_columns
from adaptive.intake.numbers import looks_numeric, parse_numbers
from adaptive.intake.results import period_positions
from adaptive.intake.strata import nested, stratum_sizes
from adaptive.intake.table import TextColumn, TextTable
from adaptive.settings import Settings


@dataclass(frozen=True)
class Sample:
    """The cases in the order of their ids. The three DataFrames are those of `Records`."""

    ids: pa.StringArray
    text: TextTable
    cases: pd.DataFrame
    covariates: pd.DataFrame
    labels: pd.DataFrame
    doubtful: dict[str, list[float]]  # by covariate, the numbers that were taken for codes and are read as blank

    @classmethod
    def of_ids(cls, ids: pa.StringArray) -> "Sample":
        """Cases of which nothing else is known."""
        cases, nothing = pd.DataFrame({"case_id": pd.array(ids, dtype="str")}), pd.DataFrame(index=range(len(ids)))
        return cls(ids, TextTable.of("the persons", {}, len(ids)), cases, nothing, nothing, {})

    def positions(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """Where each id stands in the sample; -1 if nowhere."""
        return pc.index_in(ids, self.ids if len(ids) else self.ids[:0]).fill_null(-1).to_numpy()

    def respelled(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """As `positions`; but an id that is not in the sample finds the one case that it differs from only loosely."""
        place = self.positions(ids).copy()
        if (absent := place < 0).any():
            loose = stored.loosely(self.ids)
            shared = np.append(pd.Series(loose, dtype="str").duplicated(keep=False), True)
            found = pc.index_in(stored.loosely(ids.filter(absent)), loose).fill_null(-1).to_numpy()
            place[absent] = np.where(shared[found], -1, found)
        return place


def sample_of(rows: pa.Table, settings: Settings) -> Sample:
    frame = settings.frame
    if not rows.num_rows:
        where = "The calls and responses name" if frame.from_calls else f"The frame ({frame.file or 'pushed rows'}) has"
        raise InputError(f"{where} no cases yet. Supply the sample under [frame], a row for each case.")
    rows = rows.take(pc.sort_indices(rows["case_id"]))
    ids, size, index = rows["case_id"].combine_chunks(), rows.num_rows, pd.RangeIndex(rows.num_rows)
    names = frame_text_columns(settings)
    stored_as = {name: user_column(name) for name in names} | ({frame.weight: "weight"} if frame.weight else {})
    for name, column in stored_as.items():
        if column not in rows.column_names or rows[column].null_count:
            raise InputError(f"Some cases were taken in before study.toml named {name!r}. Supply them again with it.")
    text = stored.as_table("frame", rows, {name: stored.text(rows, user_column(name)) for name in names})

    strata = (
        text.columns[frame.stratum].map(lambda s: s or "(blank)") if frame.stratum else TextColumn.filled(size, "all")
    )
    stratum = stored.categorical(strata)
    cluster = nested(stored.categorical(_clusters(text, frame.cluster), exact=True), stratum)
    cases = {
        "case_id": pd.array(ids, dtype="str"),
        "weight": stored.floats(rows, "weight") if frame.weight else np.ones(size),
        "stratum": stratum,
        "cluster": cluster,
        "interviewer": stored.categorical(text.columns.get(frame.interviewer or "", TextColumn.filled(size))),
    }
    if frame.period:
        cases["period"] = _periods(text, settings)
    if frame.fpc:
        cases["fpc"], sampled = stratum_sizes(parse_numbers(text, frame.fpc, decimal="."), stratum, cluster, frame.fpc)
        if not frame.weight:
            cases["weight"] = cases["fpc"] / (_sampled_by_period(cases) if frame.period else sampled)
    covariates = {name: _covariate(text, name, settings) for name in frame.covariates}
    doubtful = _without_codes(covariates, settings)
    labels = {name: stored.categorical(text.columns[name]) for name in settings.frame_columns()}
    by_case = [pd.DataFrame(columns, index) for columns in (cases, covariates, labels)]
    return Sample(ids, text, by_case[0], by_case[1], by_case[2], doubtful)


def _periods(text: TextTable, settings: Settings) -> np.ndarray:
    name = str(settings.frame.period)
    column = text.columns[name]
    place = period_positions(column, settings)
    text.refuse(name, column, place < 0, "a period of study.toml", "Put its line back under [periods].")
    return place[column.codes]


def _sampled_by_period(cases: dict[str, Any]) -> np.ndarray:
    """The sampling units in each case's stratum and period, since each period's sample stands for the population."""
    cluster = cases["cluster"].codes
    units = pd.Series(np.where(cluster >= 0, cluster, -1 - np.arange(len(cluster))))
    return units.groupby([cases["stratum"].codes, cases["period"]]).transform("nunique").to_numpy()


def _without_codes(covariates: dict[str, np.ndarray | pd.Categorical], settings: Settings) -> dict[str, list[float]]:
    """Blank the plainest codes, such as 9999 or -9. A covariate only predicts, so a doubtful 99 may stay."""
    found = {}
    for name, values in covariates.items():
        if isinstance(values, np.ndarray):
            codes = [code for code in doubtful_numbers(values, settings.frame.valid) if not -7 < code < 999]
            if codes:
                covariates[name], found[name] = np.where(np.isin(values, codes), np.nan, values), codes
    return found


def _covariate(text: TextTable, name: str, settings: Settings) -> np.ndarray | pd.Categorical:
    column = text.columns[name]
    if may_be_numeric(name, settings) and looks_numeric(column) and not column.blank.all():
        return parse_numbers(text, name, decimal=".")
    require_few_levels(text, name, column)
    return stored.categorical(column)


def _clusters(text: TextTable, names: tuple[str, ...]) -> TextColumn:
    if len(names) < 2:
        return text.columns[names[0]] if names else TextColumn.filled(len(text))
    parts = [text.columns[name] for name in names]
    joined = pc.binary_join_element_wise(*(part.array() for part in parts), " / ")
    return TextColumn.of(pc.if_else(np.all([part.blank for part in parts], axis=0), "", joined))
