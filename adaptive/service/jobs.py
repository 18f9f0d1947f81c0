"""Work that is too long for the process that answers requests. Each job opens the study for itself."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from adaptive import reports
from adaptive.dispositions import NAMES
from adaptive.service.day_list import DayList
from adaptive.study import Decision, Study

FORM_SLOT = "<!-- approval -->"


def workers() -> Executor:
    """Two, so that the queue can be brought up to date during a review."""
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), _begin)


def _begin() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides when to stop
    if hasattr(os, "nice"):
        os.nice(5)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def day_list(folder: Path, day: date) -> DayList | None:
    with Study.open(folder) as study:
        return DayList.of(study, day)


def review(folder: Path, as_of: date) -> int:
    """Review, write the morning's files, and return the review's number."""
    with Study.open(folder) as study:
        made = study.review(as_of)
        number = study.stored_review().number
        reports.write_morning_files(study, made)
        return number


def decide(folder: Path, how: Callable[..., Decision], **order: Any) -> Decision:
    """`how` is Study's approve, override or undo."""
    with Study.open(folder) as study:
        decision = how(study, **order)
        reports.refresh_work_lists(study)
        return decision


def page(folder: Path, number: int) -> str:
    with Study.open(folder) as study:
        return reports.review_html(study, study.recall(number), form=Markup(FORM_SLOT))


def estimates(folder: Path) -> dict[str, Any]:
    with Study.open(folder) as study:
        return study.estimation().summary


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
