"""One of the user's tables while its columns are given their roles."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake.drafting.document import Document, some
from adaptive.intake.drafting.vocabulary import fit
from adaptive.intake.layouts import filtered
from adaptive.intake.numbers import not_numbers, parse_numbers
from adaptive.intake.table import Column, TextTable, is_no_value
from adaptive.settings.load import UNSETTLED
from adaptive.settings.tables import Table, names_in


@dataclass
class Source:
    table: TextTable
    keys: dict[str, Any]  # its section of study.toml so far
    pieces: int = 1
    remarks: dict[str, str] = field(default_factory=dict)
    questions: dict[str, str] = field(default_factory=dict)  # keys that could not be settled
    ignored: set[str] = field(default_factory=set)  # columns that are not to be proposed
    notes: list[str] = field(default_factory=list)

    @property
    def taken(self) -> set[str]:
        return {name for key in _COLUMN_KEYS for name in names_in(self.keys.get(key))}

    @property
    def free(self) -> list[str]:
        """The columns that have no role yet."""
        taken = self.ignored | self.taken
        return [name for name in self.table.columns if name not in taken]

    def named(self, role: str) -> list[str]:
        """The free columns whose names speak for a role, the surest first."""
        return sorted((name for name in self.free if fit(name, role)), key=lambda name: -fit(name, role))

    def is_open(self, key: str) -> bool:
        return key not in self.keys and key not in self.questions

    def propose(self, key: str, candidates: Iterable[Any]) -> None:
        if self.is_open(key) and (first := next(iter(candidates), None)) is not None:
            self.keys[key] = first

    def expect(self, **keys: str | list[str]) -> None:
        """Give roles to those of a system's usual columns that this export has."""
        for key, wanted in keys.items():
            found = [name for want in ([wanted] if isinstance(wanted, str) else wanted) for name in self.spelt(want)]
            if found:
                self.keys[key] = found[0] if isinstance(wanted, str) else found

    def spelt(self, name: str) -> list[str]:
        """The file's spelling of a column, if it has it."""
        return self.table.matches(name)[:1]

    def ignore(self, pattern: str) -> None:
        self.ignored |= {name for name in self.table.columns if re.fullmatch(pattern, name, re.IGNORECASE)}

    def select(self, key: str, name: str, values: list[str]) -> None:
        """Add to `where` or `unless`, if the column exists, and go on with the rows that are left."""
        for column in self.spelt(name):
            self.keys.setdefault(key, {})[column] = values
            self.ignored.add(column)
            self.table = filtered(self.table, Table.model_validate({"id": "", key: {column: values}}), partial=True)

    def ask_for_column(self, key: str, meaning: str) -> None:
        self.questions[key] = f"Which column holds {meaning}? The file has: {some(self.free, 30)}."

    def ask_for_values(self, column: str, question: str) -> None:
        self.keys.setdefault("where", {})[column] = [UNSETTLED]
        self.questions["where"] = question

    def shares_file_with(self, other: Source) -> bool:
        return all(self.keys.get(key) == other.keys.get(key) for key in ("file", "sheet"))

    def is_per_case(self, name: str) -> bool:
        """Whether a column is the same on all of a case's rows."""
        case, code = self.table.column(self.keys["id"]).codes, self.table.column(name).codes
        last = np.zeros(case.max(initial=0) + 1, code.dtype)
        last[case] = code
        return bool((last[case] == code).all())

    def given(self, name: str) -> np.ndarray:
        """The rows in which a column has a value."""
        column = self.table.column(name)
        return ~is_no_value(column.levels)[column.codes]

    def distinct(self, name: str) -> int:
        return int((~is_no_value(self.table.column(name).levels)).sum())

    def numbers(self, name: str) -> np.ndarray | None:
        """A column's numbers, if nearly all are. One spoilt cell must not hide a weight: the review will name it."""
        column = self.table.column(name)
        spoilt = not_numbers(column)
        if spoilt[column.codes].sum() > 0.1 * self.given(name).sum():
            return None
        table = self.table.replacing(name, column.blanked(spoilt))
        for decimal in (None, "."):  # where 1,234 could be either, the review will ask
            with suppress(InputError):
                return parse_numbers(table, name, decimal=decimal)
        return None

    def share_like(self, name: str, pattern: str) -> float:
        """The share of a column's values that match a pattern, judged by the first thousand that differ."""
        levels = self.table.column(name).levels[:1000]
        levels = levels.filter(~is_no_value(levels))
        return pc.mean(pc.match_substring_regex(levels, pattern)).as_py() or 0.0

    def write(self, document: Document, section: str) -> None:
        document.section(section)
        for note in self.notes:
            document.note(note)
        for key in dict.fromkeys(["file", *_COLUMN_KEYS, *self.keys, *self.questions]):
            if key in self.questions:
                document.ask(key, self.questions[key], self.keys.get(key, UNSETTLED))
            elif key in self.keys:
                document.set(key, self.keys[key], self.remarks.get(key, ""))


_COLUMN_KEYS = (
    "id", "key", "number", "count", "time", "disposition", "status", "mode", "interviewer", "appointment", "cost",
    "contact_point", "weight", "stratum", "cluster",
)  # fmt: skip


def positions(column: Column, among: Column) -> np.ndarray:
    """For each row of `column`, the code of its value in `among`, or -1."""
    found = pc.index_in(column.levels, among.levels).fill_null(-1).to_numpy()
    return np.where(column.blank, -1, found[column.codes])


def is_unique(*columns: Column) -> bool:
    """Whether these columns together tell all rows apart."""
    combined = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        combined = combined * len(column.levels) + column.codes
    return bool((np.diff(np.sort(combined)) > 0).all())
