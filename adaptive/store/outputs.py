"""Writing files whole or not at all, and tables whose text a spreadsheet will not run."""

import codecs
import io
import json
import os
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from adaptive.errors import InputError
from adaptive.store import permissions

_SHEET_ROWS = 1_048_575
_CELLS_AT_A_TIME, _MOST_THREADS = 200_000, 4
_ABANDONED_AFTER = 3600  # seconds
_failures: ContextVar[list[str] | None] = ContextVar("failures", default=None)


@contextmanager
def collecting_failures() -> Iterator[list[str]]:
    """Within this block, a file that cannot be written is noted and not raised, so that the others still are.

    Windows refuses to replace or delete a file that is open in Excel.
    """
    found: list[str] = []
    token = _failures.set(found)
    try:
        yield found
    finally:
        _failures.reset(token)


def _failed(path: Path, done: str, error: OSError) -> None:
    message = (
        f"{path} could not be {done}: {error.strerror or error}. "
        "Close it if it is open in another program, see that the disk has room, and try again."
    )
    if (found := _failures.get()) is None:
        raise InputError(message) from None
    found.append(message)


@contextmanager
def replacing(path: Path, *, private: bool = False, like: Path | None = None) -> Iterator[Path]:
    """Give a hidden path to write to, which takes the place of `path` once the block has ended well.

    It gets the mode of the file `like`, else that which `permissions` gives it; else, if `private`, 600.
    """
    path = Path(path)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.{os.getpid()}.partial")
    model = None
    with suppress(OSError):  # the block will meet the same fault
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        model = like if like and like.exists() else permissions.model_for(path)
        partial.touch(permissions.OWNER if model or private else permissions.EVERYONE)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if model:
            permissions.copy_access(model, partial)
        partial.replace(path)
    except OSError as error:
        _failed(path, "written", error)
    finally:
        with suppress(OSError):
            partial.unlink()


def remove(path: Path) -> None:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        _failed(path, "deleted", error)


def write_bytes(path: Path, content: bytes, *, private: bool = False) -> Path:
    with replacing(path, private=private) as partial:
        partial.write_bytes(content)
    return path


def write_text(path: Path, text: str) -> Path:
    return write_bytes(path, text.encode())


def write_json(path: Path, document: Any) -> Path:
    return write_text(path, json.dumps(document, indent=2, allow_nan=False) + "\n")


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table as CSV for another system to import: every value exactly as it is."""
    sink = io.BytesIO()
    _write_rows(table, sink, table.columns)
    return sink.getvalue()


def spreadsheet_csv(table: pd.DataFrame) -> bytes:
    """What `write_csv` would write."""
    sink = io.BytesIO()
    _write_rows(table, sink, ())
    return sink.getvalue()


def write_csv(path: Path, table: pd.DataFrame, *, exact: Collection[str] = (), private: bool = False) -> Path:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe, which `read_table` takes off again.

    The `exact` columns get none, since another program joins on them.
    """
    with replacing(path, private=private) as partial, partial.open("wb") as sink:
        _write_rows(table, sink, exact)
    return path


def _write_rows(table: pd.DataFrame, sink: BinaryIO, exact: Collection[str]) -> None:
    names = pa.array([str(name) for name in table.columns], pa.string())
    names = pc.if_else(pa.array([name in exact for name in table.columns], pa.bool_()), names, _guarded(names))
    columns = [_csv_column(values, exact=name in exact) for name, values in table.items()]
    # Excel reads UTF-8 only after a byte order mark, which other programs prefer not to meet.
    texts = [column for column in (names, *columns) if column.type == pa.string()]
    if not all(pc.all(pc.string_is_ascii(text), min_count=0).as_py() for text in texts):
        sink.write(codecs.BOM_UTF8)
    rows, step = pa.table(columns, names=names.to_pylist()), _CELLS_AT_A_TIME // (len(columns) or 1) + 1

    def as_text(start: int) -> pa.Buffer:
        text = pa.BufferOutputStream()
        options = arrow_csv.WriteOptions(include_header=not start, batch_size=step)
        arrow_csv.write_csv(rows.slice(start, step), text, options)
        return text.getvalue()

    # Writing numbers as text is slow, and Arrow does it on one core.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        sink.writelines(pool.map(as_text, range(0, len(rows) or 1, step)))


def write_excel(path: Path, sheets: Mapping[str, pd.DataFrame], *, private: bool = False) -> Path:
    return write_bytes(path, excel_bytes(sheets, str(path)), private=private)


def excel_bytes(sheets: Mapping[str, pd.DataFrame], file_name: str) -> bytes:
    """A workbook with a sheet for each table. Text is stored as text, so ids keep their leading zeros."""
    import xlsxwriter

    sink = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(sink, options | {"remove_timezone": True, "default_date_format": "yyyy-mm-dd"}) as book:
        bold, clock = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        for title, table in sheets.items():
            if len(table) > _SHEET_ROWS:
                raise InputError(f"{file_name}: {len(table):,} rows do not fit on an Excel sheet. Write CSV instead.")
            sheet = book.add_worksheet(_sheet_name(title, list(book.sheetnames)))
            for place, (name, values) in enumerate(table.items()):
                sheet.write_string(0, place, str(name), bold)
                style = clock if values.dtype.kind == "M" and not _only_dates(values) else None
                for row, (value, blank) in enumerate(zip(values.tolist(), values.isna().tolist(), strict=True), 1):
                    if isinstance(value, str):  # `write` would still run {=...} as an array formula
                        sheet.write_string(row, place, value)
                    elif not blank:
                        sheet.write(row, place, value, style)
            sheet.freeze_panes(1, 0)
            sheet.autofit()
    return sink.getvalue()


def write_table(path: Path, table: pd.DataFrame, *, private: bool = False) -> Path:
    """Excel if the name ends in .xlsx, else CSV."""
    path = Path(path)
    if path.suffix.lower() == ".xlsx":
        return write_excel(path, {path.stem: table}, private=private)
    return write_csv(path, table, private=private)


def _remove_abandoned(folder: Path) -> None:
    """Clear away what a killed process left."""
    for partial in folder.glob(".*.partial"):
        with suppress(OSError, ValueError, OverflowError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER or _has_ended(int(partial.name.split(".")[-2])):
                partial.unlink()


def _has_ended(process: int) -> bool:
    try:
        if os.name == "posix":  # elsewhere, signal 0 is more than a question
            os.kill(process, 0)
    except ProcessLookupError:
        return True
    return False


def _guarded(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"^('*[-=+@\t\r])", r"'\1")


def _only_dates(values: pd.Series) -> bool:
    return bool((values.isna() | (values == values.dt.normalize())).all())


def _csv_column(values: pd.Series, *, exact: bool) -> pa.Array:
    if values.dtype.kind == "M":
        times = pa.array(values.dt.tz_localize(None))
        return times.cast(pa.date32() if _only_dates(values) else pa.timestamp("s"), safe=False)
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    codes, levels = pd.factorize(values)
    if levels.dtype == "str":
        text, typed = pa.array(levels).cast(pa.string()), True
    else:
        text = pa.array([str(level) for level in levels], pa.string())
        typed = pa.array([isinstance(level, str) for level in levels], pa.bool_())
    text = text if exact else pc.if_else(typed, _guarded(text), text)
    return text.take(pa.array(codes, mask=np.less(codes, 0)))


def _sheet_name(title: str, taken: list[str]) -> str:
    name = "".join(" " if letter in "[]:*?/\\'" else letter for letter in title).strip()[:31] or "Table"
    return f"{name[:26]} ({len(taken) + 1})" if name.lower() in map(str.lower, taken) else name
