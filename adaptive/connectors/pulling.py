"""Bringing the store up to date with the server."""

from collections.abc import Callable

import pandas as pd

from adaptive.connectors.registry import connected
from adaptive.errors import InputError
from adaptive.intake.layouts import TABLES
from adaptive.study import Intake, Study


def pull(
    study: Study, *, everything: bool = False, confirm: bool = False, announce: Callable[[str], object] = str
) -> dict[str, Intake]:
    """Take in each table that has no `file`. If the server fails on the way, nothing is taken in.

    `everything` forgets where the last pull ended; `confirm` allows that many rows are withdrawn.
    """
    settings = study.settings
    tables = [name for name in TABLES if (table := getattr(settings, name)) and not table.file]
    tables = [name for name in tables if name != "frame" or not settings.frame.from_calls]
    if not tables:
        raise InputError(
            "Every table in study.toml has a `file`. Delete that line from each table that is to be pulled."
        )
    with connected(study) as connector:
        fetched = {}
        for table in tables:
            announce(table)
            fetched[table] = connector.pull(table, None if everything else connector.bookmark(table))
    intakes = {}
    for table, pulled in fetched.items():
        rows = pd.DataFrame(pulled.rows, dtype="str")
        intakes[table] = study.take_in(
            table, rows, source=connector.connection.system, whole=pulled.whole, confirm=confirm
        )
        connector.keep_bookmark(table, pulled.bookmark)
    return intakes
