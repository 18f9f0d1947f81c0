"""A posted batch: from JSON to rows of text, and to the results that the queue must know of."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.errors import InputError
from adaptive.intake.checking import check
from adaptive.intake.layouts import section, wanted_columns
from adaptive.intake.problems import InvalidRecords, Problem
from adaptive.intake.readers import from_frame
from adaptive.intake.results import any_of, mode_book, result_book
from adaptive.intake.table import Column
from adaptive.settings import Settings

SOURCE = "http"
NO_TIME = np.datetime64("NaT", "s")
_MOST_CELLS = 20_000_000
_PLAIN = {str, bool, type(None)}  # numbers are kept as they were written, since an id such as 1.10 is text
_BUSY = re.compile(r"\b(busy|engaged)\b", re.IGNORECASE)


def rows_of(body: bytes, settings: Settings, table: str) -> pd.DataFrame:
    mark = section(settings, table).decimal or "."
    try:
        rows = json.loads(body, parse_int=str, parse_float=lambda text: text.replace(".", mark), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON: {error}.") from None
    if not isinstance(rows, list):
        raise InputError('The body must be a list of rows, such as [{"column": "value"}], even for one row.')
    if wrong := [
        n for n, row in enumerate(rows, 1) if type(row) is not dict or not _PLAIN.issuperset(map(type, row.values()))
    ]:
        message = f"Row {wrong[0]} is not an object of plain values (rows affected: {len(wrong):,}). Flatten it."
        raise InvalidRecords(Problem(message, SOURCE, tuple(wrong[:100])))
    names = list(dict.fromkeys(name for row in rows for name in row))
    if len(names) * len(rows) > _MOST_CELLS:
        raise InputError(f"The batch has more than {_MOST_CELLS:,} cells. Send only the columns that study.toml names.")
    try:
        return pd.DataFrame({name: [row.get(name) for row in rows] for name in names}, range(len(rows)), dtype="str")
    except UnicodeError:
        raise InputError("The body holds an escape that is no character. Send the text as UTF-8.") from None


@dataclass(frozen=True)
class Results:
    """Calls, or case-level results, whose `mode` is then -1."""

    case_id: np.ndarray
    result: np.ndarray
    mode: np.ndarray
    time: np.ndarray
    appointment: np.ndarray
    busy: np.ndarray

    @classmethod
    def of(cls, rows: pd.DataFrame, settings: Settings, table: str) -> Results:
        text = from_frame(rows, SOURCE, columns=wanted_columns(settings, table))
        columns = check(text, settings, table, partial=True, pushed=True).columns
        ids, codes, modes = columns["case_id"], columns.get("result"), columns.get("mode")
        assert isinstance(ids, Column)
        size = len(ids.codes)
        result, busy = np.full(size, Disposition.UNKNOWN), np.zeros(size, bool)
        if isinstance(codes, Column):
            result = result_book(settings).meanings(codes)[codes.codes]
            busy = _busy(codes, settings)
        mode = np.zeros(size, np.intp)
        if table == "responses":
            result, mode = np.where(result == Disposition.UNKNOWN, Disposition.INTERVIEW, result), mode - 1
        elif isinstance(modes, Column):
            mode = np.maximum(mode_book(settings).find_all(modes), 0)[modes.codes]
        time, appointment = (np.asarray(columns.get(name, np.full(size, NO_TIME))) for name in ("time", "appointment"))
        return cls(ids.levels.to_numpy(zero_copy_only=False)[ids.codes], result, mode, time, appointment, busy)


def _busy(codes: Column, settings: Settings) -> np.ndarray:
    named = settings.service.busy
    book = any_of(filter(_BUSY.search, settings.dispositions.get("noncontact", ())) if named is None else named)
    levels = codes.levels.to_pylist()  # each is `column=code`
    return np.array([book.knows(level) or book.knows(level.partition("=")[2]) for level in levels], bool)[codes.codes]
