"""Reading columns back from the store, where a column that a batch lacked is null."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.intake.batch import user_column
from adaptive.intake.keys import combined
from adaptive.intake.table import TextColumn, TextTable
from adaptive.intake.times import NO_TIME, in_zone
from adaptive.spelling import fold

IN_UTC = {"time": "time_utc", "appointment": "appointment_utc"}  # kept with pushed rows whose times had a zone
_FOLDED_LEVELS = 5_000  # a column with more holds ids, which are matched exactly


def text(rows: pa.Table, name: str) -> TextColumn:
    return TextColumn.of(rows[name]) if name in rows.column_names else TextColumn.filled(rows.num_rows)


def floats(rows: pa.Table, name: str) -> np.ndarray:
    return rows[name].to_numpy() if name in rows.column_names else np.full(rows.num_rows, np.nan)


def times(rows: pa.Table, name: str) -> np.ndarray:
    if name not in rows.column_names:
        return np.full(rows.num_rows, NO_TIME)
    return rows[name].to_numpy().astype("M8[s]", copy=False)


def given(rows: pa.Table, name: str) -> np.ndarray:
    """The rows that say something of a column, if only that it is blank."""
    return rows[name].is_valid().to_numpy() if name in rows.column_names else np.zeros(rows.num_rows, bool)


def filled(rows: pa.Table, name: str) -> np.ndarray:
    """The rows whose text is not blank."""
    if name not in rows.column_names:
        return np.zeros(rows.num_rows, bool)
    return pc.binary_length(rows[name]).fill_null(0).to_numpy() > 0


def answer_columns(rows: pa.Table) -> list[str]:
    return [name for name in rows.column_names if name.startswith(user_column(""))]


def rezoned(rows: pa.Table, zone: str | None) -> pa.Table:
    """Pushed rows on the clock of the study's present zone, which may not be the one that it had when they came."""
    for name, in_utc in IN_UTC.items():
        if zone and in_utc in rows.column_names:
            before = times(rows, name)
            after = in_zone(before, times(rows, in_utc), zone)
            if not np.array_equal(before, after, equal_nan=True):
                rows = rows.set_column(rows.column_names.index(name), name, pa.array(after))
                rows = _sent_last(rows) if name == "time" else rows
    return rows


def _sent_last(rows: pa.Table) -> pa.Table:
    """A call that is known by its time gets another key if it is sent again under another zone. It counts once."""
    timed = text(rows, "call_key").blank & np.isnan(floats(rows, "number")) & ~np.isnat(times(rows, "time"))
    call = combined([text(rows, "case_id"), times(rows, "time"), text(rows, "mode").map(fold)])
    order = np.argsort(rows["revision"].to_numpy(), kind="stable")
    keys = pd.Series(rows["key"].to_numpy()[order], order)
    latest = keys.groupby(call[order]).transform("last")
    return rows.filter(~timed | (keys == latest).sort_index().to_numpy())


def as_table(kind: str, rows: pa.Table, columns: dict[str, TextColumn] | None = None) -> TextTable:
    """Stored rows are checked again, since study.toml may have changed since they were pushed."""
    return TextTable.of(f"the {kind} taken in earlier", columns or {}, rows.num_rows)


def categorical(column: TextColumn, *, exact: bool = False) -> pd.Categorical:
    """Sorted categories, whatever the order of the rows. Spellings that fold alike take the commonest of them."""
    if exact or len(column.levels) > _FOLDED_LEVELS:
        order = pc.sort_indices(column.levels).to_numpy()
    else:
        spelling: dict[str, str] = {}
        for level, _ in sorted(column.counts().items(), key=lambda item: (-item[1], item[0])):
            spelling.setdefault(fold(level), level)
        if len(spelling) < len(column.levels):
            column = column.map(lambda level: spelling[fold(level)])
        levels = column.levels.to_pylist()
        order = np.array(sorted(range(len(levels)), key=lambda i: natural_order(levels[i])), np.int64)
    order = order[order != pc.index(column.levels, "").as_py()]
    position = np.full(len(column.levels), -1, np.int32)
    position[order] = np.arange(len(order))
    categories = pd.Index(pd.array(column.levels.take(order), dtype="str"))
    return pd.Categorical.from_codes(position, dtype=pd.CategoricalDtype(categories), validate=False).take(column.codes)


def loosely(ids: pa.Array) -> pa.Array:
    """Ids without what exports change by accident: letter case, leading zeros and the `.0` of a float."""
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"[.,]0$|(^|\D)0+(\d)", r"\1\2")


def natural_order(name: str) -> tuple[str, str]:
    """Puts day9 before day10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()), name
