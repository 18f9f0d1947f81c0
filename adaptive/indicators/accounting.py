"""Where every case stands, how fresh the records are, and how the sample came to be as it is."""

from __future__ import annotations

from datetime import date

import numpy as np
import pandas as pd

from adaptive.dispositions import NAMES
from adaptive.fieldwork import Snapshot, closure
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.selection import HOLDBACK
from adaptive.records import is_among
from adaptive.results.exhibits import DrawMade, RecordState, SampleFacts
from adaptive.settings import Settings

_STANDINGS = (*NAMES, "dropped", "held_back", "stopped", "ordered_stop", "barred")


def standing_of(snapshot: Snapshot, settings: Settings, is_open: np.ndarray) -> pd.Categorical:
    """Each case's status; or, for an open case that gets no work, what keeps it out of the field."""
    standing, orders, ordered = snapshot.status.copy(), snapshot.decided("override"), np.zeros(snapshot.size, bool)
    ordered[orders.case] = orders.detail == "stop"
    causes = {
        "stopped": snapshot.stopped,
        "ordered_stop": ordered,
        "dropped": snapshot.subsampling == 0,
        "held_back": snapshot.held_back,
        "barred": closure.barred(snapshot, settings),
    }
    for name, cases in causes.items():
        standing[is_open & cases] = _STANDINGS.index(name)
    return pd.Categorical.from_codes(standing, _STANDINGS)


def standings(snapshot: Snapshot, settings: Settings, open_: np.ndarray) -> dict[str, dict[str, int]]:
    """Cases by standing, under `final` and `open`. Each is counted once. `open_` holds positions."""
    is_open = np.zeros(snapshot.size, bool)
    is_open[open_] = True
    standing = standing_of(snapshot, settings, is_open).codes
    return {
        name: {_STANDINGS[k]: int(count) for k, count in enumerate(np.bincount(standing[rows])) if count}
        for name, rows in {"final": ~is_open, "open": is_open}.items()
    }


def undated(snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """The cases whose calls have no date, and those whose interview has none."""
    records, answered = snapshot.records, np.zeros(snapshot.size, bool)
    calls, responses = (
        is_among(records.cases["case_id"], pd.Series(list(ids), dtype="str"))
        if (ids := records.undated.get(name))
        else answered.copy()
        for name in ("calls", "responses")
    )
    answered[records.responses["case"].to_numpy()] = True
    return calls, snapshot.responded & np.where(answered, responses, calls)


def record_state(snapshot: Snapshot, settings: Settings, attempts: Attempts, last_review: date | None) -> RecordState:
    records, calls = snapshot.records, snapshot.records.calls
    called = latest = None
    mailed = False
    if len(calls):
        day = calls["day"].to_numpy().view(np.int64)
        last = calls.iloc[np.where(undated(snapshot)[0][calls["case"]], day - day.max(), day).argmax()]
        called = latest = last["day"].date()
        mailed = not list(settings.modes.values())[last["mode"]].interviewer_led
        if mailed and len(records.responses):
            latest = max(called, records.responses["day"].max().date())
    by_interviewer = np.full(len(attempts.interviewers) + 1, -(10**6))
    np.maximum.at(by_interviewer, attempts.interviewer, attempts.day)
    silent = dict(zip(attempts.interviewers, (day_number(snapshot.as_of) - 1 - by_interviewer).tolist(), strict=False))
    then = int((calls["day"].to_numpy() < np.datetime64(last_review)).sum()) if last_review else None
    return RecordState(len(records.notices), called, latest, mailed, silent, then)


def sample_facts(snapshot: Snapshot, *, calibrated: bool) -> SampleFacts:
    drawn, draws = snapshot.decided("draw"), []
    for phase in np.unique(drawn.detail):
        first, last = drawn.of_phase(phase)
        day, chances = first.day.min().astype("M8[D]").item(), (last.probability.min(), last.probability.max())
        draws.append(DrawMade(phase == HOLDBACK, day, len(last.case), int(last.chosen.sum()), *chances))
    strata, clusters = (snapshot.records.cases[name].nunique() for name in ("stratum", "cluster"))
    weights = (snapshot.base_weight.min(), snapshot.base_weight.max()) if snapshot.size else (1.0, 1.0)
    return SampleFacts(strata, clusters, weights, list(snapshot.records.covariates.columns), draws, calibrated)
