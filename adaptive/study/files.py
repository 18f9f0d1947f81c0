"""Finding which of the user's files have changed, and checking them."""

import glob
import hashlib
import sys
from collections.abc import Collection
from pathlib import Path

import numpy as np

from adaptive.errors import InputError, suggestion
from adaptive.intake.batch import Batch
from adaptive.intake.checking import check
from adaptive.intake.layouts import TABLES, section, wanted_columns
from adaptive.intake.problems import Problems
from adaptive.intake.readers import matching_files, parse_table, read_bytes
from adaptive.settings import Settings
from adaptive.settings.tables import names_in
from adaptive.store.archive import Delivery, Source

_SLOW_BYTES = 10_000_000
_NOTHING = Batch({}, np.zeros(0, np.uint64))


def changed_files(
    folder: Path, settings: Settings, digest: str, known: list[Source], confirm: Collection[str]
) -> tuple[list[Delivery], list[str]]:
    """What must be taken in, and notices about pieces that are gone. Raises one error for all the files' problems."""
    deliveries, notices, problems, names = [], [], Problems(), []
    confirm = {Path(name).as_posix() for name in confirm}
    for kind in TABLES:
        patterns = _patterns(settings, kind)
        earlier = {source.name: source for source in known if source.is_file and source.kind == kind}
        present = list(dict.fromkeys(matching_files(folder, patterns)))
        names += [*present, *earlier]
        if patterns and not present and not earlier:
            notices.append(
                f"No file fits {' or '.join(patterns)} yet. If one should, correct [{kind}] file in study.toml."
            )
        for name in present:
            with problems.collect():
                # By content, since a file can be rewritten within one tick of its clock.
                data = read_bytes(folder / name, name)
                fingerprint = hashlib.sha256(data).hexdigest()
                before = earlier.get(name)
                vouched_for = before and before.may_be_cut and name in confirm
                if before and (before.fingerprint, before.settings) == (fingerprint, digest) and not vouched_for:
                    continue
                batch = _checked(data, name, settings, kind, partial=len(patterns) > 1 or name not in patterns)
                whole = not (kind == "calls" and settings.calls.count) or name in confirm  # snapshots accumulate
                deliveries.append(Delivery(kind, name, batch, True, whole, name in confirm, fingerprint))
        gone = [name for name, source in earlier.items() if name not in present and source.fingerprint]
        kept = [name for name in gone if name not in confirm and any(_fits(name, pattern) for pattern in patterns)]
        deliveries += [Delivery(kind, name, _NOTHING, True, True, name in confirm) for name in gone if name not in kept]
        if kept:
            notices.append(
                f"The rows of files that are no longer there still count ({', '.join(kept[:3])}"
                f"{', ...' * (len(kept) > 3)}). To withdraw a file's rows, run `adaptive intake DIR --confirm FILE`."
            )
    problems.raise_any()
    for name in confirm.difference(names):
        raise InputError(f"{name!r} is not one of this study's files. {suggestion(name, dict.fromkeys(names))}")
    return deliveries, notices


def doubtful_ends(sources: list[Source]) -> list[str]:
    return [
        f"{source.name} no longer ends with a line break, so it may be cut short within its last value. Export it "
        f'again; or, if its last row is right, run `adaptive intake DIR --confirm "{source.name}"`.'
        for source in sources
        if source.may_be_cut
    ]


def _checked(data: bytes, name: str, settings: Settings, kind: str, *, partial: bool) -> Batch:
    described, columns = section(settings, kind), wanted_columns(settings, kind)
    if len(data) > _SLOW_BYTES and sys.stderr and sys.stderr.isatty():
        print(f"Reading {name} ({len(data) / 1e6:,.0f} MB) ...", file=sys.stderr)
    table = parse_table(data, name, name, columns=columns, encoding=described.encoding, sheet=described.sheet)
    return check(table, settings, kind, partial=partial)


def _patterns(settings: Settings, kind: str) -> list[str]:
    described = getattr(settings, kind)
    return [Path(name.replace("\\", "/")).as_posix() for name in names_in(described.file if described else None)]


def _fits(name: str, pattern: str) -> bool:
    return glob.has_magic(pattern) and any(Path(name).match(p) for p in (pattern, pattern.replace("**/", "")) if p)
