"""A table as text, whatever file it came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError, suggestion
from adaptive.intake.problems import InvalidRecords, Problem
from adaptive.spelling import fold, fold_name

ATTEMPT = "{n}"  # stands for the attempt's number in a column's name
_SLICE = 10_000

# What statistics packages, spreadsheets and survey systems write for "no value". These are blank among numbers and
# times, and among codes unless study.toml lists them: NA may well mean "no answer".
NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "nat", "<na>", "null", "#null!", ".", "-", "--", "##n/a##",
            "-999999999", "[not completed]")  # fmt: skip


@dataclass(frozen=True)
class TextColumn:
    """Text held as its distinct values, so that each is parsed once. A blank cell is the empty string."""

    codes: np.ndarray
    levels: pa.StringArray

    @classmethod
    def of(cls, text: pa.Array | pa.ChunkedArray) -> TextColumn:
        if text.null_count:
            text = text.fill_null("")
        encoded = text.dictionary_encode()
        encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
        return cls(encoded.indices.to_numpy(), encoded.dictionary)

    @classmethod
    def of_levels(cls, codes: np.ndarray, levels: Sequence[str]) -> TextColumn:
        return cls(codes, pa.array(levels, pa.string()))

    @classmethod
    def filled(cls, size: int, text: str = "") -> TextColumn:
        return cls(np.zeros(size, np.int32), pa.array([text] if size else [], pa.string()))

    def respelled(self, levels: pa.StringArray | Sequence[str]) -> TextColumn:
        """Give each level a new text, merging those that become equal."""
        levels = levels if isinstance(levels, pa.Array) else pa.array(levels, pa.string())
        if levels.equals(self.levels):
            return self
        merged = TextColumn.of(levels)
        return TextColumn(merged.codes[self.codes], merged.levels)

    def blanked(self, levels: np.ndarray) -> TextColumn:
        return self.respelled(pc.if_else(levels, "", self.levels)) if levels.any() else self

    def map(self, spell: Callable[[str], str]) -> TextColumn:
        return self.respelled([spell(level) for level in self.levels.to_pylist()])

    def take(self, rows: np.ndarray | slice) -> TextColumn:
        codes, used = self.codes[rows], np.zeros(len(self.levels), bool)
        used[codes] = True
        return TextColumn((np.cumsum(used, dtype=np.int32) - 1).take(codes), self.levels.filter(used))

    @property
    def blank(self) -> np.ndarray:
        return self.among(pc.binary_length(self.levels).to_numpy() == 0)

    def among(self, levels: np.ndarray) -> np.ndarray:
        """The rows that hold one of the levels of a mask."""
        return levels.take(self.codes) if levels.any() else np.zeros(len(self.codes), bool)

    @property
    def hashes(self) -> np.ndarray:
        """A 64-bit hash of each row's text, the same on every machine."""
        return self._level_hashes.take(self.codes)

    @cached_property
    def _level_hashes(self) -> np.ndarray:
        # In slices, since each level becomes a Python object on the way.
        slices = (self.levels[at : at + _SLICE] for at in range(0, len(self.levels) or 1, _SLICE))
        return np.concatenate([pd.util.hash_array(s.to_numpy(zero_copy_only=False), categorize=False) for s in slices])

    def array(self) -> pa.StringArray:
        return self.levels.take(self.codes)

    def counts(self) -> dict[str, int]:
        """How many rows hold each value, the commonest first."""
        counts = np.bincount(self.codes, minlength=len(self.levels))
        order = np.argsort(-counts, kind="stable")
        return dict(zip(self.levels.take(order).to_pylist(), counts[order].tolist(), strict=True))

    def __getitem__(self, row: int) -> str:
        return self.levels[int(self.codes[row])].as_py()


@dataclass(frozen=True)
class TextTable:
    """Trimmed text columns, with the line on which each row stands in its file."""

    source: str
    header: tuple[str, ...]  # every column of the file
    columns: dict[str, TextColumn]  # those that were read
    lines: np.ndarray
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # SPSS and Stata value labels, by column and code
    variable_labels: dict[str, str] = field(default_factory=dict)  # by column: SPSS, Stata, and Qualtrics' questions
    # The SPSS and Stata codes that are blank in `columns` because the file declares them missing.
    missing_codes: dict[str, TextColumn] = field(default_factory=dict)
    separator: str | None = None  # None unless the file is delimited text
    ends_cleanly: bool = True  # False if the text's last line has no line break

    @classmethod
    def of(cls, source: str, columns: dict[str, TextColumn], size: int) -> TextTable:
        return cls(source, tuple(columns), columns, np.arange(1, size + 1, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.lines)

    def matches(self, name: str) -> list[str]:
        """The columns called `name`; failing that, those that differ from it only in case, spaces and punctuation."""
        return [name] * self.header.count(name) or [h for h in self.header if fold_name(h) == fold_name(name)]

    def find(self, name: str) -> str:
        """The file's own spelling of a column's name."""
        found = self.matches(name)
        if not found:
            raise InputError(
                f"{self.source} has no column {name!r}. {suggestion(name, filter(None, self.header))} "
                "Correct the name in study.toml, or export that column too."
            )
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {name!r}. Rename or remove all but one.")
        return found[0]

    def column(self, name: str) -> TextColumn:
        return self.columns[self.find(name)]

    def labelled(self, name: str) -> TextColumn:
        """A column with value labels in place of the codes that have one."""
        return self.spelled_as(name, lambda _: True)

    def spelled_as(self, name: str, known: Callable[[str], bool]) -> TextColumn:
        """A column with labels in place of codes, but for those that study.toml knows by their code alone."""
        labels = self.labels.get(self.find(name), {})
        chosen = {code: label for code, label in labels.items() if known(label) or not known(code)}
        return self.column(name).map(lambda code: chosen.get(code, code)) if chosen else self.column(name)

    def take(self, rows: np.ndarray) -> TextTable:
        if rows.dtype == bool and rows.all():
            return self
        columns, missing = ({n: c.take(rows) for n, c in held.items()} for held in (self.columns, self.missing_codes))
        return replace(self, columns=columns, missing_codes=missing, lines=self.lines[rows])

    def restoring(self, name: str, known: Callable[[str], bool]) -> TextTable:
        """Put back those of a column's missing codes that are known, by themselves or by their labels."""
        table = self
        for heading in filter(lambda h: name_pattern(name).fullmatch(fold_name(h)), self.missing_codes):
            codes, labels = self.missing_codes[heading], self.labels.get(heading, {})
            back = [bool(code) and (known(code) or known(labels.get(code, code))) for code in codes.levels.to_pylist()]
            text = pc.if_else(np.array(back, bool)[codes.codes], codes.array(), self.columns[heading].array())
            table = table.replacing(heading, TextColumn.of(text))
        return table

    def replacing(self, heading: str, column: TextColumn) -> TextTable:
        """The table with one column changed, or added."""
        header = self.header if heading in self.header else (*self.header, heading)
        return replace(self, header=header, columns=self.columns | {heading: column})

    def without_markers(self, missing: Iterable[str], *, keep: str = "") -> TextTable:
        """Blank the user's markers of a missing value, given as codes or labels, in every column but `keep`.

        A marker written `column=value` holds for that column only.
        """
        missing = list(missing)
        if not missing:
            return self
        own = [(name_pattern(m.partition("=")[0]), m.partition("=")[2]) for m in missing if "=" in m]

        def blanked(name: str, column: TextColumn) -> TextColumn:
            labels = self.labels.get(name, {})
            markers = {*map(fold, missing), *(fold(m) for pattern, m in own if pattern.fullmatch(fold_name(name)))}
            # Folding shortens a text only a little, so the long values of a time column need no look.
            short = np.flatnonzero(mask(pc.utf8_length(column.levels)) <= max(map(len, markers)) + 8)
            gone = np.zeros(len(column.levels), bool)
            values = column.levels.take(short).to_pylist()
            gone[short] = [fold(v) in markers or (v in labels and fold(labels[v]) in markers) for v in values]
            return column.blanked(gone)

        spared = self.matches(keep)
        return replace(self, columns={n: c if n in spared else blanked(n, c) for n, c in self.columns.items()})

    def to_frame(self) -> pd.DataFrame:
        """The text as a DataFrame indexed by line, with "" for a blank."""
        frame = pd.DataFrame({name: pd.array(column.array(), dtype="str") for name, column in self.columns.items()})
        return frame.set_axis(pd.Index(self.lines, name="line"))

    def error(self, rows: np.ndarray, message: str, *, mistyped: bool = False) -> InvalidRecords:
        """An error that points to the rows of a mask. They are `mistyped` if their own values are at fault."""
        lines = np.unique(self.lines[rows])
        unit = "line" if self.separator else "row"
        where = ", ".join(map(str, lines[:3])) + (f" and {len(lines) - 3:,} more" if len(lines) > 3 else "")
        text = f"{self.source}, {unit}{'s' * (len(lines) > 1)} {where}: {message}"
        error = InvalidRecords(Problem(text, self.source, tuple(lines[:100].tolist())))
        error.mistyped = rows if mistyped else None
        return error

    def refuse(self, name: str, column: TextColumn, bad_levels: np.ndarray, expected: str, remedy: str) -> None:
        """Raise an error that quotes the values at fault, if there are any."""
        if bad_levels.any():
            found = ", ".join(repr(value[:60]) for value in column.levels.filter(bad_levels)[:4].to_pylist())
            message = f"column {name!r} holds {found}, not {expected}. {remedy}"
            raise self.error(bad_levels[column.codes], message, mistyped=True)


def trimmed(text: pa.Array | pa.ChunkedArray) -> TextColumn:
    column = TextColumn.of(text)
    return column.respelled(pc.utf8_trim_whitespace(column.levels))


def is_no_value(levels: pa.StringArray) -> np.ndarray:
    return mask(pc.is_in(pc.utf8_lower(levels), pa.array(NO_VALUE)))


def mask(flags: pa.Array) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


@cache
def name_pattern(name: str) -> re.Pattern[str]:
    """Match the folded names that `name` stands for. With {n}, `|` separates alternatives."""
    choices = name.split("|") if ATTEMPT in name else [name]
    return re.compile("|".join(r"(\d+)".join(re.escape(fold_name(p)) for p in c.split(ATTEMPT)) for c in choices))


def positions_of(names: Iterable[str] | None, header: Sequence[str]) -> list[int]:
    """Where the wanted columns stand in a header; with no names, all that have a heading."""
    if names is None:
        return [i for i, heading in enumerate(header) if heading]
    patterns = [name_pattern(name) for name in names]
    return [i for i, heading in enumerate(header) if heading and any(p.fullmatch(fold_name(heading)) for p in patterns)]


def tables_called(sheet: str | None, names: list[str], source: str) -> list[str]:
    """Those of a workbook's sheets, or of a zip's files, that `sheet` allows."""
    found = [name for name in names if not sheet or fold(sheet) in (fold(name), fold(name.rpartition("/")[2]))]
    if sheet and not found:
        raise InputError(f"{source} holds nothing called {sheet!r}. {suggestion(sheet, names)}")
    return found


def best_table(fit: dict[str, float], source: str) -> str:
    best = [name for name in fit if fit[name] == max(fit.values())]
    if len(best) != 1:
        raise InputError(
            f"{source} holds {len(best)} tables that could be meant ({', '.join(best[:10]) or 'it is empty'}). "
            "Name one with `sheet` in study.toml."
        )
    return best[0]
