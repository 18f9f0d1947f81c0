"""Checked rows, in the form in which they are stored."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from adaptive.intake.keys import Values, among, combined, summed_by
from adaptive.intake.table import TextColumn


def user_column(name: str) -> str:
    """The stored name of a covariate, label or outcome, which cannot collide with the store's own names."""
    return f"column:{name}"


@dataclass(frozen=True)
class Batch:
    """One copy of a file, or one push. Rows that share a key are replaced and withdrawn together."""

    columns: dict[str, Values]
    keys: np.ndarray
    ends_cleanly: bool = True
    lines: np.ndarray | None = None  # where each row stood in its file or push
    omitted: dict[str, np.ndarray] = field(default_factory=dict)  # by column, the rows that say nothing of it

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def row_digests(self) -> np.ndarray:
        names = sorted(self.columns)
        layout = TextColumn.filled(1, "\n".join(names)).hashes
        parts = [self.keys ^ layout, *(self.columns[name] for name in names)]
        return combined([*parts, *(self.omitted[n].astype(np.uint64) for n in names if np.any(self.omitted.get(n)))])

    @cached_property
    def digests(self) -> np.ndarray:
        """For each row, a hash of all the rows that have its key."""
        return summed_by(self.keys, self.row_digests)

    def take(self, rows: np.ndarray) -> Batch:
        if rows.all():
            return self
        columns = {name: v.take(rows) if isinstance(v, TextColumn) else v[rows] for name, v in self.columns.items()}
        omitted = {name: cells[rows] for name, cells in self.omitted.items()}
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, columns=columns, keys=self.keys[rows], lines=lines, omitted=omitted)

    def table(self, rows: np.ndarray | slice = slice(None)) -> pa.Table:
        """These rows as they are stored, with a null for what they omit."""
        arrays = {"case_id": pa.array([], pa.string())}
        for name, values in self.columns.items():
            omitted = self.omitted[name][rows] if name in self.omitted else None
            if isinstance(values, TextColumn):
                arrays[name] = values.levels.take(pa.array(values.codes[rows], mask=omitted))
            else:
                arrays[name] = pa.array(values[rows], mask=omitted)
        hashes = {"key": self.keys, "digest": self.digests, "row_digest": self.row_digests}
        return pa.table(arrays | {name: values[rows] for name, values in hashes.items()})

    def naming(self, hashes: np.ndarray) -> np.ndarray:
        """The rows of the cases whose ids have these hashes, and of their persons."""
        ids = [self.columns[name] for name in ("case_id", "household") if name in self.columns]
        return np.any([among(combined([column]), hashes) for column in ids], axis=0)
