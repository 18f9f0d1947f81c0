"""Published results, kept so that later data revise nothing."""

from __future__ import annotations

import json
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from adaptive.areas.history import Published
from adaptive.errors import InputError
from adaptive.store.outputs import replacing


@dataclass(frozen=True, slots=True)
class Run:
    """One outcome's or period's results. The table `areas` is always there."""

    tables: dict[str, pd.DataFrame]
    facts: dict[str, float | str | None] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    draws: Published | None = None  # for the next period
    source: str = ""  # a digest of the data and options


@dataclass(frozen=True, slots=True)
class Archive:
    """A folder with one file for each published run, written once."""

    folder: Path

    @classmethod
    def under(cls, out: Path) -> Archive:
        return cls(out / "published")

    def names(self) -> list[str]:
        return [unquote(path.stem) for path in self.folder.glob("*.npz")]

    def path(self, name: str) -> Path:
        return self.folder / f"{quote(name, safe='')}.npz"

    def save(self, name: str, run: Run) -> None:
        if self.path(name).exists():
            raise InputError(f"{name} is published already, in {self.path(name)}.")
        tables = {title: table.to_dict("list") for title, table in run.tables.items()}
        text = json.dumps({"tables": tables, "facts": run.facts, "notices": run.notices, "source": run.source})
        arrays = {"results": np.frombuffer(text.encode(), np.uint8)} | (run.draws.arrays() if run.draws else {})
        with replacing(self.path(name)) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def load(self, name: str, *, draws: bool = False) -> Run:
        try:
            with np.load(self.path(name)) as arrays:
                found = json.loads(arrays["results"].tobytes())
                kept = Published.from_arrays(arrays) if draws and "number" in arrays else None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path(name)} cannot be read ({error}). Restore it from a backup.") from None
        tables = {title: pd.DataFrame(columns) for title, columns in found["tables"].items()}
        return Run(tables, found["facts"], tuple(found["notices"]), kept, found["source"])
