"""Finding which of the user's files have changed, and checking them."""

import glob
import hashlib
import sys
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from adaptive.errors import InputError, suggestion
from adaptive.intake.batch import Batch
from adaptive.intake.checking import check
from adaptive.intake.layouts import TABLES, section, wanted_columns
from adaptive.intake.problems import Problems
from adaptive.intake.readers import matching_files, parse_table, read_bytes
from adaptive.intake.stored import natural_order
from adaptive.intake.table import TextTable
from adaptive.phrases import counted
from adaptive.results.labels import FileLabels
from adaptive.settings import Settings
from adaptive.settings.tables import names_in
from adaptive.store.sources import IncomingRows, RecordSource

_SLOW_BYTES = 10_000_000
_READERS = 2  # files at a time; each takes several times its size in memory
_SAME_MOMENT = 60  # seconds; files saved this close together, as when a folder is copied, go by their names
_NOTHING = Batch({}, np.zeros(0, np.uint64))


def changed_files(
    folder: Path,
    settings: Settings,
    digest: str,
    known: list[RecordSource],
    confirm: Collection[str],
    keep: Collection[str],
    staged: Mapping[str, Path],
) -> tuple[list[IncomingRows], list[str]]:
    """What must be taken in, in the order in which it came, and notices about pieces that are gone.

    The `staged` files are read as if they had these names in the folder. Raises one error for all the files' problems.
    """
    found: list[tuple[IncomingRows, Path | None, str | None]] = []
    notices, names = [], []
    confirm, keep = ({Path(name).as_posix() for name in named} for named in (confirm, keep))
    for name in confirm & keep:
        raise InputError(f"The rows that {name} lacks cannot be both withdrawn and kept.")
    for kind in TABLES:
        patterns, rolling = patterns_of(settings, kind), _is_rolling(settings, kind)
        earlier = {source.name: source for source in known if source.is_file and source.kind == kind}
        paths = {name: folder / name for name in matching_files(folder, patterns)}
        paths |= {n: path for n, path in staged.items() if n in patterns or any(fits(n, each) for each in patterns)}
        present = _in_order_of_coming(paths)
        names += [*present, *earlier]
        if patterns and not present and not earlier:
            notices.append(
                f"No file fits {' or '.join(patterns)} yet. If one should, correct [{kind}] file in study.toml."
            )
        for name in present:
            before = earlier.get(name)
            vouched_for = before and (before.may_be_cut or before.lacking) and name in confirm
            unchanged = before.fingerprint if before and before.settings == digest and not vouched_for else None
            whole = not (kind == "calls" and settings.calls.count) or name in confirm  # snapshots accumulate
            unread = IncomingRows(kind, name, _NOTHING, True, whole, rolling, name in confirm, name in keep)
            found.append((unread, paths[name], unchanged))
        gone = [n for n, source in earlier.items() if n not in present and (source.fingerprint or n in confirm)]
        kept = [name for name in gone if name not in confirm and any(fits(name, pattern) for pattern in patterns)]
        retired = [IncomingRows(kind, n, _NOTHING, True, True, rolling, n in confirm, n in keep) for n in gone]
        found += [(each, None, None) for each in retired if each.name not in kept]
        if kept and not rolling:
            notices.append(
                f"The rows of files that are no longer there still count ({', '.join(kept[:3])}"
                f"{', ...' * (len(kept) > 3)}). To withdraw a file's rows, run `adaptive intake DIR --confirm FILE`."
            )
    deliveries = _all_read(found, settings)
    for name in (confirm | keep).difference(names):
        raise InputError(f"{name!r} is not one of this study's files. {suggestion(name, dict.fromkeys(names))}")
    return deliveries, notices


def exports(folder: Path, settings: Settings) -> list[Path]:
    return [folder / name for kind in TABLES for name in matching_files(folder, patterns_of(settings, kind))]


def source_notices(sources: list[RecordSource], settings: Settings) -> Iterator[str]:
    for source in sources:
        confirm = (
            f'`adaptive intake DIR --confirm "{source.name}"`'
            if source.is_file
            else "`adaptive pull DIR --all --confirm`"
        )
        if source.may_be_cut:
            yield (
                f"{source.name} no longer ends with a line break, so it may be cut short within its last value. "
                f"Export it again; or, if its last row is right, run {confirm}."
            )
        if source.lacking and not _is_rolling(settings, source.kind):
            yield (
                f"{source.name} lacks {counted(source.lacking, 'row')} of the {source.kind} that it had before, which "
                f"still count. If it holds only the latest rows, set rolling = true under [{source.kind}]; if they "
                f"were meant to go, run {confirm}."
            )


def _is_rolling(settings: Settings, kind: str) -> bool:
    return bool(getattr(settings, kind) and section(settings, kind).rolling)


def _in_order_of_coming(paths: dict[str, Path]) -> list[str]:
    saved, names = np.zeros(len(paths)), list(paths)
    for place, path in enumerate(paths.values()):
        with suppress(OSError):  # reading it will say why
            saved[place] = path.stat().st_mtime
    moments = np.sort(saved)
    spell = np.searchsorted(moments[1:][np.diff(moments) > _SAME_MOMENT], saved, side="right")
    return [name for *_, name in sorted(zip(spell, map(natural_order, names), names, strict=True))]


def _all_read(files: list[tuple[IncomingRows, Path | None, str | None]], settings: Settings) -> list[IncomingRows]:
    deliveries, problems, readers = list[IncomingRows](), Problems(), ThreadPoolExecutor(_READERS)
    try:
        for reading in [readers.submit(_read, *file, settings) for file in files]:
            with problems.collect():
                deliveries += filter(None, [reading.result()])
    finally:
        readers.shutdown(cancel_futures=True)
    problems.raise_any()
    return deliveries


def _read(unread: IncomingRows, path: Path | None, unchanged: str | None, settings: Settings) -> IncomingRows | None:
    """The delivery with its file's rows; None if it has the `unchanged` fingerprint. A retired file has no path."""
    if path is None:
        return unread
    kind, name = unread.kind, unread.name
    # By content, since a file can be rewritten within one tick of its clock.
    data = read_bytes(path, name)
    if (fingerprint := hashlib.sha256(data).hexdigest()) == unchanged:
        return None
    described, columns, patterns = section(settings, kind), wanted_columns(settings, kind), patterns_of(settings, kind)
    if len(data) > _SLOW_BYTES and sys.stderr and sys.stderr.isatty():
        print(f"Reading {name} ({len(data) / 1e6:,.0f} MB) ...", file=sys.stderr)
    table = parse_table(data, name, name, columns=columns, encoding=described.encoding, sheet=described.sheet)
    del data
    batch = check(table, settings, kind, partial=len(patterns) > 1 or name not in patterns)
    return replace(unread, batch=batch, fingerprint=fingerprint, labels=_labels(table, settings, kind))


def _labels(table: TextTable, settings: Settings, kind: str) -> FileLabels:
    names = {"frame": settings.frame.covariates, "responses": tuple(settings.outcomes)}.get(kind, ())
    headings = {name: table.matches(name)[0] for name in names if table.matches(name)}
    titles = {name: table.variable_labels[h] for name, h in headings.items() if table.variable_labels.get(h)}
    if kind == "frame":
        return FileLabels(covariates=titles)
    yes = {}
    for name, heading in headings.items():
        if (outcome := settings.outcomes[name]).kind == "binary" and (answers := table.labels.get(heading)):
            yes[name] = {code: answers[code] for code in outcome.yes or ("1",) if code in answers}
    return FileLabels(outcomes=titles, yes=yes)


def patterns_of(settings: Settings, kind: str) -> list[str]:
    described = getattr(settings, kind)
    return [Path(name.replace("\\", "/")).as_posix() for name in names_in(described.file if described else None)]


def fits(name: str, pattern: str) -> bool:
    return glob.has_magic(pattern) and any(Path(name).match(p) for p in (pattern, pattern.replace("**/", "")) if p)
