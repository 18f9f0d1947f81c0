"""CSV and its relatives, as people save them."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from adaptive.errors import InputError
from adaptive.intake import limits
from adaptive.intake.table import TextTable, header_row, positions_of, trimmed

SEPARATORS = ",;\t|"
HEAD_ROWS = 40  # the header is looked for among these
_HEAD_BYTES = 2_000_000
_END = "\uffff"  # read after the last line: it lands inside a value only if a quote was left open
_NOTE = re.compile(r"# |(grand )?totals?\b|\(?[\d,]+ (rows|records)\b|[-=_*]{3}", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), 10_000_000))  # interviewers' notes can be long


def read_delimited(data: bytes, source: str, names: Sequence[str] | None, encoding: str | None) -> TextTable:
    data = _as_utf8(data, source, encoding)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    line_count = data.count(b"\n") + (not data.endswith(b"\n"))
    limits.require_within(line_count, limits.ROWS, "lines", source)
    head = list(islice(io.BytesIO(data[:_HEAD_BYTES]), HEAD_ROWS))
    separator, header, skip = _layout([line.decode(errors="ignore") for line in head], names, source)
    limits.require_within(len(header), limits.COLUMNS, "columns", source)
    body = pa.py_buffer(data)[sum(map(len, head[:skip])) :]
    wanted = positions_of(names, header)
    ends_cleanly = data.endswith(b"\n")

    cells = _read_regular(body, separator, len(header), wanted, line_count - skip, quoted=b'"' in data)
    lines = np.arange(skip + 1, line_count + 1)
    if cells is None:
        cells, lines = _read_row_by_row(body, separator, header, wanted, skip, source, ends_cleanly=ends_cleanly)
    columns = {header[i]: trimmed(text) for i, text in zip(wanted, cells, strict=True)}
    return TextTable(source, tuple(header), columns, lines, separator=separator, ends_cleanly=ends_cleanly)


def _as_utf8(data: bytes, source: str, encoding: str | None) -> bytes:
    if encoding:
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{source} is not {encoding} text ({error}). Correct `encoding` in study.toml.") from None
    elif not data.isascii():
        from charset_normalizer import from_bytes

        # Its ranking can prefer Windows-1252 for a short file, but text is hardly ever valid UTF-8 by chance.
        readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
        text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
        data = b"\0" if text is None else str(text).encode()
    if b"\0" in data:
        raise InputError(
            f"{source} is damaged, or is not text in UTF-8, UTF-16 or Windows-1252. "
            "Export it again, or name its `encoding` in study.toml."
        )
    return data


def _layout(head: list[str], names: Sequence[str] | None, source: str) -> tuple[str, list[str], int]:
    """The separator that gives the best header, that header, and the line on which it ends."""
    best: tuple[tuple[int, int], str, list[str], int] = ((0, 0), ",", [], 0)
    for separator in [s for s in SEPARATORS if any(s in line for line in head)] or [","]:
        reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
        rows = [([cell.strip() for cell in row], reader.line_num) for row in reader]
        fit, at = header_row([row for row, _ in rows], names)
        if fit > best[0]:
            best = (fit, separator, *rows[at])
    if not best[2]:
        raise InputError(f"{source} is empty. It needs a header line even when there are no rows; export it again.")
    return best[1:]


def _read_regular(
    body: pa.Buffer, separator: str, width: int, wanted: list[int], rows: int, *, quoted: bool
) -> list[pa.ChunkedArray] | None:
    """The fast way, for files in which each line is one full row. Gives None for any other."""
    if not rows or not wanted:
        return None
    keep, block = [str(i) for i in wanted], min(body.size + 1, 1 << 24)
    try:
        table = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=[str(i) for i in range(width)], use_threads=False, block_size=block),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(include_columns=keep, column_types=dict.fromkeys(keep, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    if quoted:
        # Arrow keeps the quotes that follow a space, and accepts a last value whose quote is never closed.
        start, last_line = (
            body[:100_000].to_pybytes(),
            body[max(0, body.size - 100_000) :].to_pybytes().splitlines()[-1],
        )
        if f'{separator} "'.encode() in start or last_line.count(b'"') % 2:
            return None
    return table.columns if table.num_rows == rows else None


def _read_row_by_row(
    body: pa.Buffer, separator: str, header: list[str], wanted: list[int], skip: int, source: str, *, ends_cleanly: bool
) -> tuple[list[pa.Array], np.ndarray]:
    """For line breaks within values, notes between rows, and rows that leave out their last blanks."""
    stream = io.TextIOWrapper(pa.BufferReader(body), encoding="utf-8", newline="")
    reader = csv.reader(chain(stream, [_END]), delimiter=separator, skipinitialspace=True)
    cells: list[list[str]] = [[] for _ in wanted]
    lines, width, line, end, short_line = [], len(header), skip, skip, 0
    try:
        for row in reader:
            line, end = end + 1, skip + reader.line_num
            if row and row[-1].endswith(_END):
                if row != [_END]:
                    raise csv.Error("a quotation mark opens here and never closes")
                break
            if len(row) != width:
                if not any(map(str.strip, row)) or _NOTE.match(row[0]):
                    continue
                if any(map(str.strip, row[width:])):
                    raise csv.Error(f"{len(row)} values under {width} headings; one with {separator!r} needs quotes")
                short_line = line if len(row) < width else 0
                row += [""] * (width - len(row))
            lines.append(line)
            for column, i in zip(cells, wanted, strict=True):
                column.append(row[i])
    except csv.Error as error:
        raise InputError(f"{source}, line {line}: {error}. Mend the line, or export the file again.") from None
    if lines and short_line == lines[-1] == end - 1 and not ends_cleanly:
        raise InputError(f"{source}, line {short_line}: the file is cut short in the middle of a row. Export it again.")
    return [pa.array(column, pa.string()) for column in cells], np.array(lines, np.int64)
