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
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake import limits
from adaptive.intake.cells import column_of_array, column_of_cells, column_of_series
from adaptive.intake.delimited import as_utf8, read_delimited
from adaptive.intake.headers import IMPORT_ID
from adaptive.intake.problems import Problems
from adaptive.intake.table import TextColumn, TextTable, best_table, mask, positions_of, tables_called

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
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
        raise InputError(
            f"{source} is damaged, cut short or locked with a password ({error}). Export it again."
        ) from None
    except MemoryError:
        raise InputError(f"{source} does not fit in this computer's memory. Export fewer columns.") from None
    return _only_records(table)


def from_frame(frame: pd.DataFrame, source: str = "the rows", *, columns: Sequence[str] | None = None) -> TextTable:
    """A DataFrame as text. Its rows count from 1."""
    header = tuple(str(name).strip() for name in frame.columns)
    values = [series for _, series in frame.items()]
    read = {header[i]: column_of_series(values[i]) for i in positions_of(columns, header)}
    return TextTable(source, header, read, np.arange(1, len(frame) + 1))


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
        from adaptive.intake.labelled import read_labelled

        return read_labelled(data, source, columns, encoding)
    if data.startswith((_OLD_EXCEL, b"PK\x03\x04")):
        from adaptive.intake.workbooks import read_workbook

        return read_workbook(data, source, columns, sheet)
    if name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return _read_json(as_utf8(data, source, encoding), source, columns, lines=not name.lower().endswith(".json"))
    return read_delimited(data, source, columns, encoding)


def _read_zip(
    data: bytes, source: str, columns: Sequence[str] | None, encoding: str | None, sheet: str | None
) -> TextTable:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if _WORKBOOK_PARTS.intersection(archive.namelist()):
        return _read_unpacked(data, "", source, columns, encoding, sheet)
    members = {
        member.filename: member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    }
    tabular = [n for n in members if re.search(r"\.(csv|tsv|tab|xls.?|ods|z?sav|dta|parquet|json)$", n.lower())]
    names = tables_called(sheet, list(members) if sheet else tabular or list(members), source)
    limits.require_within(sum(members[n].file_size for n in names), limits.FILE_BYTES, "bytes when unpacked", source)
    tables, problems = {}, Problems()
    for name in names:
        with problems.collect():
            tables[name] = _read_unpacked(_read_member(archive, name), name, source, columns, encoding, None)
    # A fault in another member does not matter once one has all the columns.
    if not columns or all(len(table.columns) < len(columns) for table in tables.values()):
        problems.raise_any()
    return tables[best_table({name: len(table.columns) if columns else 0 for name, table in tables.items()}, source)]


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    # Asking for the stated size keeps a member that lies about it from filling memory.
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size + 1)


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
    read = {name: column_of_array(values) for name, values in zip(table.column_names, table.columns, strict=True)}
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
    read = {name: column_of_cells([row.get(name) for row in found]) for name in names}
    return TextTable(source, header, read, np.arange(1, len(found) + 1))


def _only_records(table: TextTable) -> TextTable:
    """Drop empty rows, rules, comments, a closing total, and headers that are repeated or have further lines."""
    if not table.columns or not len(table):
        return table
    columns = {name: _unguarded(column) if table.separator else column for name, column in table.columns.items()}
    every, keep = [*columns.values(), *table.missing_codes.values()], np.zeros(len(table), bool)
    for column in every:
        keep |= ~column.blank
    name, first = next(iter(columns.items()))
    odd = mask(pc.match_substring_regex(first.levels, r"^(# |[-=_*`]{3})|" + IMPORT_ID))
    odd = odd | mask(pc.equal(first.levels, name))
    for row in np.flatnonzero(first.among(odd)).tolist():
        if re.match(IMPORT_ID, first[row]):  # Qualtrics' third header line; the second holds the questions
            keep[max(row - 1, 0) : row + 1] = False
        elif first[row].startswith(("# ", "```")) and first[row] != name:
            keep[row] = sum(bool(column[row]) for column in every) > 1
        else:
            keep[row] &= not all(column[row] == n or not column[row].strip("-=_*") for n, column in columns.items())
    if keep.any() and _TOTAL.fullmatch(first[last := len(keep) - 1 - int(keep[::-1].argmax())]):
        keep[last] = False
    return replace(table, columns=columns).take(keep)


def _unguarded(column: TextColumn) -> TextColumn:
    """Take off the apostrophe that keeps a spreadsheet from reading text as a formula."""
    if not pc.any(pc.starts_with(column.levels, "'")).as_py():
        return column
    return column.respelled(pc.replace_substring_regex(column.levels, r"^'('*[-=+@])", r"\1"))
