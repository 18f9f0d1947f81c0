"""CSV and its relatives, as people save them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from adaptive.errors import InputError
from adaptive.intake import limits
from adaptive.intake.headers import HEAD_ROWS, find_header
from adaptive.intake.table import TextTable, positions_of, trimmed

SEPARATORS = ",;\t|"
_HEAD = re.compile(rb'(?:(?:"[^"]*"|[^\n])*+\n?){1,%d}' % HEAD_ROWS)
_HEAD_BYTES = 2_000_000
_BLOCK_BYTES = 1 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
_END = '\uffff"'  # read after the last line: it is a row of its own, unless it closes a quote that was left open
_NOTE = re.compile(r'[ "]*(# |(grand )?totals?\b|\(?[\d,]+ (rows|records)\b|[-=_*]{3})', re.IGNORECASE)


class _Parsed(NamedTuple):
    table: pa.Table  # the rows that have as many values as the header
    uneven: list[arrow_csv.InvalidRow]
    unclosed: arrow_csv.InvalidRow | None  # in which a quotation mark opens and never closes


def read_delimited(data: bytes, source: str, names: Sequence[str] | None, encoding: str | None) -> TextTable:
    data = as_utf8(data, source, encoding)
    if b"\r" in data:
        paired = _count(data, b"\r") == _count(data, b"\r\n")
        data = data.replace(b"\r", b"") if paired else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    limits.require_within(_count(data, b"\n"), limits.ROWS, "lines", source)
    head = _HEAD.match(data, 0, _HEAD_BYTES)[0].decode(errors="ignore").encode()  # type: ignore[index]
    # The separator is the one under which the header fits best. Sniffers go by the rows, and titles mislead them.
    heads = {s: _head(head, s, source) for s in SEPARATORS if s == "," or ord(s) in head}
    found = {separator: find_header(rows, names) for separator, rows in heads.items()}
    separator, header = max(found.items(), key=lambda item: item[1].fit)
    if not any(header.fit) and head.count(b'"') % 2:
        raise InputError(f"{source}: a quotation mark opens in the header and never closes. Export the file again.")
    if not any(header.fit):
        raise InputError(f"{source} is empty. It needs a header line even when there are no rows; export it again.")
    skip = sum(1 + "".join(row).count("\n") for row in heads[separator][: header.rows])
    wanted = positions_of(names, header.names)
    start = sum(map(len, head.splitlines(keepends=True)[:skip]))
    cells, lines = _body(data, start, separator, len(header.names), wanted, skip, source)
    columns = {header.names[i]: trimmed(cells[str(i)]) for i in wanted}
    table = TextTable(source, header.names, columns, lines, variable_labels=header.variable_labels)
    return replace(table, separator=separator, ends_cleanly=data.endswith(b"\n"))


def as_utf8(data: bytes, source: str, encoding: str | None) -> bytes:
    if encoding or not data.isascii():
        import chardet

        name = encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
        try:
            data = data.decode(name or "utf-8").removeprefix("\ufeff").encode()
        except (UnicodeError, LookupError) as error:
            raise _not_text(source, encoding, error) from None
    if b"\0" not in data:
        return data
    if b"\0" * 256 in data or data.endswith(b"\0"):  # a crash leaves such blocks; an export only pads a value
        raise _not_text(source, encoding, "part of it is zeros")
    return data.replace(b"\0", b"")


def _not_text(source: str, encoding: str | None, why: object) -> InputError:
    return InputError(
        f"{source} is damaged, or is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'} ({why}). "
        "Export it again, or name its `encoding` in study.toml."
    )


def _count(text: bytes, mark: bytes, start: int = 0) -> int:
    """As `bytes.count`, which takes several times as long and lets no other thread run."""
    found = 0
    for at in range(start, len(text) - len(mark) + 1, _BLOCK_BYTES):
        size = min(_BLOCK_BYTES, len(text) - len(mark) + 1 - at)
        matches = (np.frombuffer(text, np.uint8, size, at + place) == byte for place, byte in enumerate(mark))
        found += int(np.count_nonzero(reduce(np.logical_and, matches)))
    return found


def _head(text: bytes, separator: str, source: str) -> list[list[str]]:
    widths = {row.number: row.actual_columns for row in _parse(text, separator, 1, [0]).uneven}
    limits.require_within(width := max(widths.values(), default=1), limits.COLUMNS, "columns", source)
    table, uneven, _ = _parse(text, separator, width, range(width))
    rows = zip(*_evened(table, uneven, separator).to_pydict().values(), strict=True)
    return [list(row[: widths.get(number, 1)]) for number, row in enumerate(rows, 1)]


def _body(
    text: bytes, start: int, separator: str, width: int, wanted: list[int], skip: int, source: str
) -> tuple[pa.Table, np.ndarray]:
    """The rows from byte `start` on, without the notes between them, and the line on which each starts."""
    table, uneven, unclosed = _parse(text, separator, width, wanted or [0], start)
    lines, notes = np.arange(len(table) + len(uneven) + 1, dtype=np.int32) + (skip + 1), []
    # Whether values hold line breaks.
    broken = text.find(b'"', start) >= 0 and len(lines) <= _count(text, b"\n", start) + (text[-1:] != b"\n")
    table = _evened(_parse(text, separator, width, range(width), start).table if broken else table, uneven, separator)
    if broken:
        lines[1:] += np.cumsum(sum(pc.count_substring(column, "\n").to_numpy() for column in table.columns))

    def fault(row: arrow_csv.InvalidRow, what: str) -> InputError:
        return InputError(f"{source}, line {lines[row.number - 1]}: {what}. Mend the line, or export the file again.")

    if unclosed:
        raise fault(unclosed, "a quotation mark opens here and never closes")
    for row in uneven:
        surplus = row.actual_columns - width
        if _NOTE.match(row.text):
            notes.append(row.number - 1)
        elif surplus > 0 and "".join(row.text.rsplit(separator, surplus)[1:]).strip(' "'):
            raise fault(row, f"{row.actual_columns} values under {width} headings; one with {separator!r} needs quotes")
        elif surplus < 0 and row.number == len(table) and row.text.strip() and not text.endswith(b"\n"):
            raise fault(row, "the file is cut short in the middle of a row")
    if not notes:
        return table, lines[: len(table)]
    records = np.delete(np.arange(len(table)), notes)
    return table.take(records), lines[records]


def _parse(text: bytes, separator: str, width: int, keep: Sequence[int], start: int = 0) -> _Parsed:
    rows, quoted = memoryview(text)[start:], text.find(b'"', start) >= 0
    if quoted and _count(text, f'{separator} "'.encode(), start):  # Arrow takes a quotation mark after a space for text
        rows = memoryview(
            re.sub(rf'(?m)(?:^|(?<=[{separator}])) *("[^"]*(?:""[^"]*)*")'.encode(), rb"\1", text[start:])
        )
    if marked := quoted or not rows:  # Arrow refuses an empty text
        rows = memoryview(
            b"".join([rows, ("\n" * (rows[-1:] not in (b"", b"\n")) + _END + separator * width).encode()])
        )
    names = [str(i) for i in keep]

    def read(block_size: int) -> _Parsed:
        uneven: list[arrow_csv.InvalidRow] = []
        table = arrow_csv.read_csv(
            pa.py_buffer(rows),
            # With threads, Arrow does not number the uneven rows.
            arrow_csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=block_size),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: uneven.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            arrow_csv.ConvertOptions(include_columns=names, column_types=dict.fromkeys(names, pa.string())),
        )
        last = uneven.pop() if marked else None
        return _Parsed(table, uneven, last if last and not last.text.startswith(_END) else None)

    try:
        return read(_BLOCK_BYTES)
    except pa.ArrowInvalid:  # a row is longer than a block, as after a quotation mark that never closes
        return read(len(rows))


def _evened(table: pa.Table, uneven: list[arrow_csv.InvalidRow], separator: str) -> pa.Table:
    """Put back the uneven rows, filled out with blanks or cut to size."""
    if not uneven:
        return table
    width, places = uneven[0].expected_columns, np.array([row.number - 1 for row in uneven])
    texts = ((row.text + separator * width).rsplit(separator, row.actual_columns)[0] + "\n" for row in uneven)
    mended = _parse("".join(texts).encode(), separator, width, [int(name) for name in table.column_names]).table
    order = np.argsort(np.r_[np.delete(np.arange(len(table) + len(uneven)), places), places])
    return pa.concat_tables([table, mended]).take(order)
