"""Opening what the user named on the command line."""

import glob
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from adaptive.errors import InputError
from adaptive.intake.drafting.source import Source
from adaptive.intake.readers import matching_files, read_table
from adaptive.intake.table import Column, TextTable


def open_source(folder: Path, named: str, encoding: str | None) -> Source:
    """Read a file, FILE#SHEET or a pattern, looking first from here and then from the study's folder."""
    path, sheet = named, ""
    if "#" in Path(named).name and not (_found(Path(named)) or _found(folder / named)):
        path, _, sheet = named.rpartition("#")
    place = Path(path) if _found(Path(path)) or not _found(folder / path) else folder / path
    if not _found(place) and glob.has_magic(path):
        raise InputError(f"No file fits the pattern {path}. Check its folder and spelling.")
    try:
        pieces = [read_table(file, encoding=encoding, sheet=sheet or None) for file in _found(place) or [place]]
    except InputError as error:
        # The reader's remedies speak of a study.toml, and there is none yet.
        message = str(error).replace("Name one with `sheet` in study.toml", f"Name one, as in {path}#NAME")
        raise InputError(message.replace("its `encoding` in study.toml", "its encoding with --encoding")) from None
    keys = {"file": _relative(place, folder), "sheet": sheet, "encoding": encoding}
    return Source(_stacked(pieces), {key: value for key, value in keys.items() if value}, pieces=len(pieces))


def _found(path: Path) -> list[Path]:
    return [file for file in map(Path, matching_files(Path(), [str(path)])) if file.is_file()]


def _relative(path: Path, folder: Path) -> str:
    """A relative path survives when the two are moved together; one that climbs far gains nothing from that."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    near = path.is_relative_to(folder.parent)
    return (Path(os.path.relpath(path, folder)) if near else path).as_posix()


def _stacked(pieces: list[TextTable]) -> TextTable:
    first = max(pieces, key=lambda piece: len(piece.columns))
    if len(pieces) == 1:
        return first
    columns = {}
    for name in first.columns:
        parts = [piece.column(name) if piece.matches(name) else Column.filled(len(piece)) for piece in pieces]
        columns[name] = Column.of(pa.concat_arrays([part.array() for part in parts]))
    return replace(first, columns=columns, lines=np.concatenate([piece.lines for piece in pieces]))
