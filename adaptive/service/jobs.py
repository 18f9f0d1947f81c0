"""Work that is too long for the process that answers requests. Each job opens the study for itself."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from markupsafe import Markup

from adaptive import process, workflows
from adaptive.dispositions import NAMES
from adaptive.errors import InputError
from adaptive.reports import mailings
from adaptive.reports.briefing import Briefing
from adaptive.reports.case_index import CaseIndex
from adaptive.reports.morning import morning_page
from adaptive.reports.proposals import waiting_in_words
from adaptive.reports.report import report_page
from adaptive.service.entries import QueueEntries
from adaptive.store.outputs import excel_bytes, spreadsheet_csv
from adaptive.study import Study
from adaptive.workflows import DecisionRun

Result = TypeVar("Result")
FORM_SLOT = Markup("<!-- approval -->")
_TRIM_SECONDS = 30


@dataclass(frozen=True)
class ServedPage:
    """A review's page, as content for a screen and as files."""

    number: int
    as_of: date
    kind: str
    subtitle: str
    content: Markup
    html: str = ""
    workbook: bytes = b""
    approval: str = "none"
    waiting: dict[str, str] = field(default_factory=dict)  # by part of the proposals, the words of a link to it


def workers() -> Executor:
    """Two, so that the queue can be brought up to date during a review."""
    pool = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), _begin)
    for _ in range(2):  # each starts with its first job, and takes most of a second to load
        pool.submit(os.getpid)
    return pool


def _begin() -> None:
    process.tune()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides when to stop
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    """End with the server, and until then give back the memory that the last job has freed."""
    if parent := multiprocessing.parent_process():
        while parent.is_alive():
            parent.join(_TRIM_SECONDS)
            pa.default_memory_pool().release_unused()
        os._exit(1)


def queue_entries(folder: Path, day: date) -> QueueEntries | None:
    with Study.open(folder) as study:
        return QueueEntries.of(study, day)


def review(folder: Path, as_of: date, user: str | None) -> int:
    with Study.open(folder, user=user) as study:
        return workflows.review(study, as_of).number


def decide(folder: Path, how: Callable[..., DecisionRun], **order: Any) -> DecisionRun:
    """`how` is the workflow of approve, override or undo."""
    with Study.open(folder, user=order.get("user")) as study:
        return how(study, **order)


def act(folder: Path, workflow: Callable[..., Result], user: str, *arguments: Any) -> Result:
    with Study.open(folder, user=user) as study:
        return workflow(study, *arguments)


def refresh_lists(folder: Path) -> list[str]:
    with Study.open(folder) as study:
        return workflows.after_intake(study, page=False)


def morning(folder: Path, today: date | None) -> ServedPage | None:
    """For a screen on that day; without one, as a file. Like the next two, it gives None before the first review."""
    with Study.open(folder) as study:
        if (live := study.latest_review()) is None:
            return None
        brief = Briefing(study.load_review(), study, today)
        live, page = brief.stored or live, morning_page(brief, FORM_SLOT if today else None)
        content, html = (page.content(), "") if today else (Markup(), page.html())
        state: dict[str, Any] = {"approval": live.approval, "waiting": waiting_in_words(brief.proposals)}
        return ServedPage(live.number, live.as_of, page.kind, page.subtitle, content, html, **state)


def report(folder: Path, closing: bool, annex: bool) -> ServedPage | None:
    with Study.open(folder) as study:
        if (live := study.latest_review()) is None:
            return None
        page = report_page(Briefing(study.load_review(), study), final=closing or None, annex=annex)
        files = page.html(), excel_bytes(page.sheets(), "The report's workbook")
        return ServedPage(live.number, live.as_of, page.kind, page.subtitle, page.content(), *files)


def case_index(folder: Path) -> CaseIndex | None:
    with Study.open(folder) as study:
        return CaseIndex.of(study) if study.latest_review() else None


def printer_file(folder: Path, name: str) -> tuple[str, bytes]:
    with Study.open(folder) as study:
        for piece, table in mailings.printer_tables(study):
            if piece.name == name:
                return Path(mailings.file_name(piece)).name, spreadsheet_csv(table)
    raise InputError(f"No list for {name!r} is due on the day of the live review.")


def estimates(folder: Path) -> dict[str, Any]:
    with Study.open(folder) as study:
        summary = study.estimation().summary
        if "intake" in study.logged:
            workflows.after_intake(study, page=False)
        return summary


def case(folder: Path, case_id: str) -> dict[str, Any] | None:
    with Study.open(folder) as study:
        snapshot, modes = study.whole_snapshot(take_in=False), np.array(list(study.settings.modes))
    records = snapshot.records
    found = np.flatnonzero(records.cases["case_id"] == case_id)
    if not len(found):
        return None
    at = int(found[0])
    calls = records.calls[records.calls["case"] == at].drop(columns="case")
    calls = calls.assign(result=np.array(NAMES)[calls["result"]], mode=modes[calls["mode"]], day=calls["day"].dt.date)
    answers = records.answers[records.responses["case"].to_numpy() == at]
    return as_rows(records.cases.iloc[[at]])[0] | {
        "status": NAMES[snapshot.status[at]],
        "subsampling_weight": float(snapshot.subsampling[at]),
        "covariates": next(iter(as_rows(records.covariates.iloc[[at]])), {}),
        "calls": as_rows(calls),
        "answers": next(iter(as_rows(answers)), None),
        "decisions": as_rows(snapshot.decisions[snapshot.decisions["case"] == at].drop(columns="case")),
    }


def as_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
