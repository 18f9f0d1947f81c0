"""Any supported file, or a DataFrame, as a table of text."""

import glob
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from difflib import get_close_matches
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError, suggestion
from adaptive.intake import limits
from adaptive.intake.delimited import HEAD_ROWS, read_delimited
from adaptive.intake.problems import Problems
from adaptive.intake.table import Column, TextTable, header_row, mask, positions_of, trimmed
from adaptive.spelling import fold

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_ROUNDING = timedelta(milliseconds=1)  # a spreadsheet's 18:00 can be 17:59:59.999
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def read_table(
    path: Path | str,
    *,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: Iterable[str] = (),
    source: str | None = None,
) -> TextTable:
    """Read CSV or TSV (also gzipped or zipped), Excel, SPSS, Stata, Parquet or JSON.

    With `columns`, only those are read, and they help to find the header, the sheet and the file within a zip.
    `source` is what messages call the file.
    """
    source = source or str(path)
    data = read_bytes(Path(path), source)
    table = parse_table(data, Path(path).name, source, columns=columns, encoding=encoding, sheet=sheet)
    return table.without_markers(missing)


def matching_files(folder: Path, patterns: list[str]) -> Iterator[str]:
    """The files that names and patterns stand for, relative to the folder. A plain name need not exist."""
    for pattern in patterns:
        if not glob.has_magic(pattern) or (folder / pattern).is_file():
            yield pattern
            continue
        for found in map(Path, sorted(glob.glob(pattern, root_dir=folder, recursive=True))):
            # Excel keeps a lock file beside an open workbook, and out/ is our own.
            if (folder / found).is_file() and not found.name.startswith("~$") and found.parts[0] != "out":
                yield found.as_posix()


def read_bytes(path: Path, source: str) -> bytes:
    try:
        if not path.is_file():
            raise InputError(
                f"There is no file {source}.{_near_miss(path)} Save the export there, or correct its name."
            )
        limits.require_within(path.stat().st_size, limits.FILE_BYTES, "bytes", source)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}. Close it in other programs.") from None


def _near_miss(path: Path) -> str:
    # Any two tables share their ending, so only a much closer likeness than usual is worth pointing to.
    beside = {other.stem.casefold(): other.name for other in path.parent.glob("*") if other.is_file()}
    alike = get_close_matches(path.stem.casefold(), beside, n=1, cutoff=0.7)
    return f" Did you mean {beside[alike[0]]!r}?" if alike else ""


def parse_table(
    data: bytes,
    name: str,
    source: str,
    *,
    columns: Sequence[str] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> TextTable:
    """As `read_table`, for the content of a file called `name`."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data, name = _gunzip(data, source), name.lower().removesuffix(".gz")
        if data.startswith(b"PK\x03\x04"):
            table = _read_zip(data, source, columns, encoding, sheet)
        else:
            table = _read_unpacked(data, name, source, columns, encoding, sheet)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise _damaged(source, error) from None
    except MemoryError:
        raise InputError(f"{source} does not fit in this computer's memory. Export fewer columns.") from None
    return _only_records(table)


def from_frame(frame: pd.DataFrame, source: str = "the rows", *, columns: Sequence[str] | None = None) -> TextTable:
    """A DataFrame as text. Its rows count from 1."""
    header = tuple(str(name).strip() for name in frame.columns)
    values = [series for _, series in frame.items()]
    read = {header[i]: trimmed(_series_text(values[i])) for i in positions_of(columns, header)}
    return TextTable(source, header, read, np.arange(1, len(frame) + 1))


def _damaged(source: str, error: BaseException) -> InputError:
    return InputError(f"{source} is damaged, cut short or locked with a password ({error}). Export it again.")


def _gunzip(data: bytes, source: str) -> bytes:
    # Measured first, since a small archive can hold more than fits in memory.
    packed, stated = io.BytesIO(data), int.from_bytes(data[-4:], "little")
    with gzip.GzipFile(fileobj=packed) as stream:
        size = lines = 0
        while block := stream.read(1 << 22):
            size, lines = size + len(block), lines + block.count(b"\n")
            limits.require_within(lines, limits.ROWS, "lines", source)
            # Unpacking up to the limit takes seconds. Unless the archive states a size that fits, its start decides.
            doubtful = size > limits.FILE_BYTES // 10 and not size <= stated <= limits.FILE_BYTES
            expected = size * len(data) // packed.tell() if doubtful else size
            limits.require_within(expected, limits.FILE_BYTES, "bytes when unpacked", source)
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        return stream.read()


def _read_unpacked(
    data: bytes, name: str, source: str, columns: Sequence[str] | None, encoding: str | None, sheet: str | None
) -> TextTable:
    if data.startswith(b"PAR1"):
        return _read_parquet(data, source, columns)
    if data.startswith(b"$FL") or name.lower().endswith(".dta"):
        return _read_labelled(data, source, columns, encoding)
    if data.startswith((_OLD_EXCEL, b"PK\x03\x04")):
        return _read_workbook(data, source, columns, sheet)
    if name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return _read_json(data, source, columns, lines=not name.lower().endswith(".json"))
    return read_delimited(data, source, columns, encoding)


def _read_zip(
    data: bytes, source: str, columns: Sequence[str] | None, encoding: str | None, sheet: str | None
) -> TextTable:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return _read_workbook(data, source, columns, sheet)
    members = {
        member.filename: member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    }
    tabular = [n for n in members if re.search(r"\.(csv|tsv|tab|xls.?|ods|z?sav|dta|parquet|json)$", n.lower())]
    names = _chosen(list(members), sheet, source) if sheet else tabular or list(members)
    limits.require_within(sum(members[n].file_size for n in names), limits.FILE_BYTES, "bytes when unpacked", source)
    tables, problems = {}, Problems()
    for name in names:
        with problems.collect():
            tables[name] = _read_unpacked(_read_member(archive, name), name, source, columns, encoding, None)
    # A fault in another member does not matter once one has all the columns.
    if not columns or all(len(table.columns) < len(columns) for table in tables.values()):
        problems.raise_any()
    return tables[_best({name: len(table.columns) if columns else 0 for name, table in tables.items()}, source)]


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Asking for the stated size keeps a member that lies about it from filling memory.
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size + 1)


def _chosen(names: list[str], sheet: str, source: str) -> list[str]:
    found = [name for name in names if fold(sheet) in (fold(name), fold(PurePosixPath(name).name))]
    if not found:
        raise InputError(f"{source} holds nothing called {sheet!r}. {suggestion(sheet, names)}")
    return found


def _best(fit: dict[str, Any], source: str) -> str:
    best = [name for name in fit if fit[name] == max(fit.values())]
    if len(best) != 1:
        raise InputError(
            f"{source} holds {len(best)} tables that could be meant ({', '.join(best[:10]) or 'it is empty'}). "
            "Name one with `sheet` in study.toml."
        )
    return best[0]


def _read_workbook(data: bytes, source: str, columns: Sequence[str] | None, sheet: str | None) -> TextTable:
    from python_calamine import CalamineError, CalamineWorkbook

    if not data.startswith(_OLD_EXCEL):
        _require_modest_sheets(zipfile.ZipFile(io.BytesIO(data)), source)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = _chosen(book.sheet_names, sheet, source) if sheet else book.sheet_names
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        heads = {
            name: [list(map(_cell_text, row)) for row in cells.to_python(skip_empty_area=False, nrows=HEAD_ROWS)]
            for name, cells in sheets.items()
        }
        found = {name: header_row(head, columns) for name, head in heads.items() if head}
        name = _best({n: fit[0] or sheets[n].height * sheets[n].width / 1e12 for n, (fit, _) in found.items()}, source)
        at = found[name][1]
        rows = sheets[name].to_python(skip_empty_area=False)[at + 1 :]
    except CalamineError as error:
        raise _damaged(source, error) from None
    header = tuple(cell.strip() for cell in heads[name][at])
    read = {header[i]: trimmed(_cells_text([row[i] for row in rows])) for i in positions_of(columns, header)}
    return TextTable(source, header, read, np.arange(len(rows)) + at + 2)


def _require_modest_sheets(archive: zipfile.ZipFile, source: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would take all memory."""
    size = sum(member.file_size for member in archive.infolist())
    limits.require_within(size, limits.FILE_BYTES, "bytes when unpacked", source)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', stream.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(corner[1])))
                limits.require_within(width * int(corner[2]), limits.SHEET_CELLS, "cells in a sheet", source)


def _read_labelled(data: bytes, source: str, columns: Sequence[str] | None, encoding: str | None) -> TextTable:
    """SPSS and Stata. The file's own missing codes are blank."""
    import pyreadstat

    read = pyreadstat.read_sav if data.startswith(b"$FL") else pyreadstat.read_dta
    try:
        _, meta = read(io.BytesIO(data), metadataonly=True, encoding=encoding)
        limits.require_within(len(meta.column_names), limits.COLUMNS, "columns", source)
        limits.require_within(meta.number_rows or 0, limits.ROWS, "rows", source)
        wanted = [meta.column_names[i] for i in positions_of(columns, meta.column_names)]
        frame, _ = read(io.BytesIO(data), usecols=wanted, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, TypeError) as error:
        raise _damaged(source, error) from None
    labels = {
        name: {_cell_text(code): str(label).strip() for code, label in by_code.items()}
        for name, by_code in meta.variable_value_labels.items()
    }
    return replace(from_frame(frame, source), header=tuple(meta.column_names), labels=labels)


def _read_parquet(data: bytes, source: str, columns: Sequence[str] | None) -> TextTable:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(data))
    meta, header = file.metadata, tuple(file.schema_arrow.names)
    limits.require_within(meta.num_rows, limits.ROWS, "rows", source)
    limits.require_within(len(header), limits.COLUMNS, "columns", source)
    size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
    limits.require_within(size, limits.FILE_BYTES, "bytes when unpacked", source)
    table = file.read([header[i] for i in positions_of(columns, header)])
    table.validate(full=True)
    read = {name: trimmed(_array_text(values)) for name, values in zip(table.column_names, table.columns, strict=True)}
    return TextTable(source, header, read, np.arange(1, table.num_rows + 1))


def _read_json(data: bytes, source: str, columns: Sequence[str] | None, *, lines: bool) -> TextTable:
    """A list of objects, alone or inside a reply such as {"result": {"elements": [...]}}."""
    found = [json.loads(line) for line in data.splitlines() if line.strip()] if lines else json.loads(data)
    while isinstance(found, dict):
        inner = [value for value in found.values() if isinstance(value, list | dict)]
        found = max(inner, key=lambda value: (isinstance(value, list), len(str(value)[:10_000])), default=None)
    if not isinstance(found, list) or not all(isinstance(row, dict) for row in found):
        raise InputError(f"{source} does not hold a list of records. Export it as one object a row, or as CSV.")
    header = tuple(dict.fromkeys(name for row in found for name in row)) if found else tuple(columns or ())
    limits.require_within(len(header), limits.COLUMNS, "columns", source)
    names = [header[i] for i in positions_of(columns, header)]
    read = {name: trimmed(_cells_text([row.get(name) for row in found])) for name in names}
    return TextTable(source, header, read, np.arange(1, len(found) + 1))


def _cell_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if value is None or value is pd.NaT or value is pd.NA:
        return ""
    if isinstance(value, datetime):
        return (value + _ROUNDING).isoformat(" ", "seconds")
    if isinstance(value, timedelta):
        return str(timedelta(seconds=round(value.total_seconds())))
    return str(value).encode(errors="replace").decode()


def _cells_text(cells: list[Any]) -> pa.Array:
    if len(cells) > 1000 and set(map(type, cells)) == {datetime} and not any(cell.tzinfo for cell in cells):
        return _array_text(pc.add(pa.array(cells), pa.scalar(_ROUNDING)))
    return pa.array([cell if type(cell) is str and cell.isascii() else _cell_text(cell) for cell in cells], pa.string())


def _series_text(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    if values.dtype == object or isinstance(values.dtype, pd.CategoricalDtype):
        return _cells_text(values.tolist())
    return _array_text(pa.array(values.array, from_pandas=True))


def _array_text(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    kind = values.type
    if pa.types.is_floating(kind) or pa.types.is_duration(kind) or pa.types.is_nested(kind):
        return _cells_text(values.to_pylist())
    if pa.types.is_timestamp(kind):
        values = values.cast(pa.timestamp("s", kind.tz and "UTC"), safe=False)
    return values.cast(pa.string())


def _only_records(table: TextTable) -> TextTable:
    """Drop empty rows, rules, comments, a closing total, and headers that are repeated or have further lines."""
    if not table.columns or not len(table):
        return table
    columns = {name: _unguarded(column) if table.separator else column for name, column in table.columns.items()}
    filled = np.sum([~column.blank for column in columns.values()], axis=0)
    keep = filled > 0
    name, first = next(iter(columns.items()))
    odd = mask(pc.match_substring_regex(first.levels, r'^(# |[-=_*`]{3}|\{"ImportId")'))
    odd = odd | mask(pc.equal(first.levels, name))
    for row in np.flatnonzero(odd[first.codes]).tolist():
        if first[row].startswith('{"ImportId"'):  # Qualtrics' third header line; the second holds the questions
            keep[max(row - 1, 0) : row + 1] = False
        elif first[row].startswith(("# ", "```")) and first[row] != name:
            keep[row] = filled[row] > 1
        else:
            keep[row] &= not all(column[row] == n or not column[row].strip("-=_*") for n, column in columns.items())
    if keep.any() and _TOTAL.fullmatch(first[last := np.flatnonzero(keep)[-1]]):
        keep[last] = False
    return replace(table, columns=columns).take(keep)


def _unguarded(column: Column) -> Column:
    """Take off the apostrophe that keeps a spreadsheet from reading text as a formula."""
    if not pc.any(pc.starts_with(column.levels, "'")).as_py():
        return column
    return column.respelled(pc.replace_substring_regex(column.levels, r"^'('*[-=+@])", r"\1"))
