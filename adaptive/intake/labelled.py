"""SPSS and Stata files, with their labels, missing codes and types of date."""

import io
import re
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat

from adaptive.intake import limits
from adaptive.intake.cells import cell_text, column_of_array, column_of_cells
from adaptive.intake.table import TextColumn, TextTable, positions_of

_DAY = 86_400
_SPSS_ORIGIN, _STATA_ORIGIN = np.datetime64("1582-10-14", "s"), np.datetime64("1960-01-01", "s")
_SPSS_FORMAT = re.compile(r"(?P<time>DATETIME|YMDHMS)|(?P<date>[AEJS]?DATE|QYR|MOYR|WKYR)|(?P<clock>[DM]?TIME)")
_STATA_FORMAT = re.compile(r"%-?(?:t([cCdwmqh])|d)")
_MONTHS_IN = {"m": 1, "q": 3, "h": 6}
_ONE_AT_A_TIME = threading.Lock()  # pyreadstat 1.3.4 keeps the file that it is reading in a global variable


def read_labelled(data: bytes, source: str, columns: Sequence[str] | None, encoding: str | None) -> TextTable:
    """The file's own missing codes are blank, and are kept aside for the study.toml that gives one a meaning."""
    read: Any = pyreadstat.read_sav if data.startswith(b"$FL") else pyreadstat.read_dta
    # The library knows only some of the display formats that mark a number as a date.
    options: dict[str, Any] = {"encoding": encoding, "user_missing": True, "disable_datetime_conversion": True}
    try:
        with _ONE_AT_A_TIME:
            _, meta = read(io.BytesIO(data), metadataonly=True, **options)
        limits.require_within(len(meta.column_names), limits.COLUMNS, "columns", source)
        limits.require_within(meta.number_rows or 0, limits.ROWS, "rows", source)
        wanted = [meta.column_names[i] for i in positions_of(columns, meta.column_names)]
        with _ONE_AT_A_TIME:
            values, chosen = read(io.BytesIO(data), usecols=wanted, output_format="dict", **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, TypeError) as error:
        raise ValueError(error) from None
    shown, with_missing = {}, {}
    for name in values:
        cells, tags = np.asarray(values[name], object), chosen.missing_user_values.get(name, [])
        missing = np.isin(cells, np.array(tags, object)) if tags else np.zeros(len(cells), bool)  # Stata's .a to .z
        if meta.readstat_variable_types[name] == "string":
            missing |= np.isin(cells, np.array([span["lo"] for span in meta.missing_ranges.get(name, [])], object))
            shown[name] = column_of_array(pa.array(cells, pa.string(), mask=missing, from_pandas=True))
        else:
            numbers = np.where(missing, np.nan, cells).astype(float)
            for span in meta.missing_ranges.get(name, []):
                missing |= (numbers >= span["lo"]) & (numbers <= span["hi"])
            shown[name] = _typed(np.where(missing, np.nan, numbers), meta.original_variable_types[name] or "")
        if missing.any():
            codes = column_of_cells(np.where(missing, cells, "").tolist())
            with_missing[name] = codes.map(_tagged) if tags else codes
    labels = {
        name: {_code(code, meta, name): str(label).strip() for code, label in by_code.items()}
        for name, by_code in meta.variable_value_labels.items()
    }
    size = len(next(iter(values.values()), ()))
    titles = {name: label.strip() for name, label in meta.column_names_to_labels.items() if label}
    return TextTable(source, tuple(meta.column_names), shown, np.arange(1, size + 1), labels, titles, with_missing)


def _tagged(letter: str) -> str:
    return letter and f".{letter}"


def _code(code: Any, meta: Any, name: str) -> str:
    is_tag = isinstance(code, str) and meta.readstat_variable_types[name] != "string"
    return _tagged(code) if is_tag else cell_text(code).strip()


def _typed(numbers: np.ndarray, display: str) -> TextColumn:
    """Numbers, or the dates and times that their display format shows them to be."""
    spss, stata = _SPSS_FORMAT.match(display), _STATA_FORMAT.match(display)
    if not (spss or stata):
        return column_of_array(pa.array(numbers))
    blank = np.isnan(numbers)
    numbers = np.nan_to_num(numbers).clip(-1e14, 1e14)
    if spss:
        kind, origin, seconds = spss.lastgroup, _SPSS_ORIGIN, numbers
    else:
        unit = (stata and stata[1]) or "d"
        kind, origin, seconds = "time" if unit in "cC" else "date", _STATA_ORIGIN, _stata_seconds(numbers, unit)
    seconds = np.floor(seconds.clip(-2e11, 2e11) + 0.001).astype(np.int64)
    if kind != "date" and ((seconds >= 0) & (seconds < _DAY)).all():
        return column_of_array(pa.array(seconds.astype(np.int32), pa.time32("s"), mask=blank))
    if kind == "clock":
        return column_of_array(pa.array(seconds, pa.duration("s"), mask=blank))
    # A value may hold a time of day that its format does not show.
    unit = "D" if kind == "date" and not (seconds % _DAY).any() else "s"
    return column_of_array(pa.array((origin + seconds.astype("m8[s]")).astype(f"M8[{unit}]"), mask=blank))


def _stata_seconds(numbers: np.ndarray, unit: str) -> np.ndarray:
    if unit in "cCd":  # the leap seconds that %tC counts come to less than half a minute
        return numbers * (_DAY if unit == "d" else 0.001)
    count = numbers.clip(-1e5, 1e5).astype(np.int64)
    months, days = (count // 52 * 12, count % 52 * 7) if unit == "w" else (count * _MONTHS_IN[unit], 0)
    return ((_STATA_ORIGIN.astype("M8[M]") + months).astype("M8[s]") - _STATA_ORIGIN).astype(float) + days * _DAY
