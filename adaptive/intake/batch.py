"""Checked rows, in the form in which they are stored."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from adaptive.intake.table import Column

Values = Column | np.ndarray  # text, or floats or times with NaN and NaT for blank


def user_column(name: str) -> str:
    """The stored name of a covariate, label or outcome, which cannot collide with the store's own names."""
    return f"column:{name}"


@dataclass(frozen=True)
class Batch:
    """One copy of a file, or one push. Rows that share a key are replaced and withdrawn together."""

    columns: dict[str, Values]
    keys: np.ndarray
    ends_cleanly: bool = True

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def row_digests(self) -> np.ndarray:
        names = sorted(self.columns)
        layout = Column.filled(1, "\n".join(names)).hashes
        return combined([self.keys ^ layout, *(self.columns[name] for name in names)])

    @cached_property
    def digests(self) -> np.ndarray:
        """For each row, a hash of all the rows that have its key."""
        if not has_repeats(self.keys):
            return self.row_digests
        _, group = np.unique(self.keys, return_inverse=True)
        sums = np.zeros(len(self), np.uint64)
        np.add.at(sums, group, self.row_digests)
        return sums[group]

    def take(self, rows: np.ndarray) -> Batch:
        if rows.all():
            return self
        columns = {name: v.take(rows) if isinstance(v, Column) else v[rows] for name, v in self.columns.items()}
        return Batch(columns, self.keys[rows], self.ends_cleanly)

    def arrays(self, rows: np.ndarray) -> dict[str, pa.Array]:
        return {
            name: values.levels.take(values.codes[rows]) if isinstance(values, Column) else pa.array(values[rows])
            for name, values in self.columns.items()
        }

    def case_hashes(self) -> np.ndarray:
        return combined([self.columns["case_id"]])


def combined(parts: Iterable[Values]) -> np.ndarray:
    """One 64-bit hash a row. Each part is stirred in with the SplitMix64 finaliser."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        if isinstance(part, Column):
            part = part.hashes
        elif part.dtype.kind == "f":
            part = np.where(np.isnan(part), np.nan, part)  # NaN has many bit patterns
        state = state + part.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            state ^= state >> np.uint64(shift)
            state *= np.uint64(factor)
    return state


def has_repeats(values: np.ndarray) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] == ordered[:-1]).any())
