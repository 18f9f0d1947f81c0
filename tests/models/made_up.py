"""Small surveys built from arrays, whose truth the test knows."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.special import expit

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.records import CALL_COLUMNS, RESPONSE_COLUMNS, Records, table
from adaptive.settings import Settings

START = date(2025, 1, 6)
MORNING = np.datetime64(START, "s")
DAY = np.timedelta64(86400, "s")
WEB_THEN_VISIT = {"web": {"interviewer_led": False, "max_attempts": 3}, "visit": {"attempt_cost": 9, "max_attempts": 6}}


def settings(*, observed=(), **keys):
    return Settings.model_validate(
        {
            "start": START,
            "end": START + timedelta(19),
            "frame": {"id": "id", "covariates": observed, "observed": observed},
            "calls": {"id": "id", "time": "time", "disposition": "result"},
            "responses": {"id": "id"},
            "outcomes": {"y": "continuous"},
            "dispositions": {name: [name] for name in ("interview", "noncontact", "refusal", "contact")},
        }
        | keys
    )


def records(covariates, *, case, day, result, mode=0, minute=600, y=None, answered=None, weight=1.0, interviewer=None):
    """`answered` maps a case to the day of a response that has no interview call."""
    size, calls = len(covariates), pd.DataFrame({"case": case, "day": day, "result": result, "mode": mode})
    calls["day"] = MORNING + calls["day"].to_numpy(int) * DAY
    calls["time"] = calls["day"] + pd.to_timedelta(np.broadcast_to(minute, len(calls)), unit="min")
    calls["interviewer"] = interviewer
    calls = calls.sort_values(["case", "time"], kind="stable").reset_index(drop=True)
    done = calls[calls["result"] == Disposition.INTERVIEW]
    days = dict(zip(done["case"], done["day"], strict=True)) | {
        c: MORNING + d * DAY for c, d in (answered or {}).items()
    }
    who = np.array(sorted(days), int)
    blank = pd.Series([None] * size, dtype="category")
    cases = {"case_id": np.arange(size).astype(str), "weight": weight, "stratum": pd.Categorical(["all"] * size)}
    return Records(
        cases=pd.DataFrame(cases | {"cluster": blank, "interviewer": blank}),
        covariates=covariates,
        calls=table(CALL_COLUMNS, **calls),
        responses=table(RESPONSE_COLUMNS, case=who, day=pd.to_datetime([days[c] for c in who])),
        answers=pd.DataFrame({"y": (np.zeros(size) if y is None else np.asarray(y, float))[who]}),
    )


def worked(covariates, logits, rng, *, modes=None, **others):
    """Try every open case once a day. `logits` holds each day's chance of an interview, case by case."""
    still_open, rows = np.arange(len(covariates)), []
    for day, logit in enumerate(logits):
        answers = rng.random(len(still_open)) < expit(np.broadcast_to(logit, len(covariates))[still_open])
        result = np.where(answers, Disposition.INTERVIEW, Disposition.NONCONTACT)
        rows.append(
            pd.DataFrame({"case": still_open, "day": day, "result": result, "mode": modes[day] if modes else 0})
        )
        still_open = still_open[~answers]
    return records(covariates, **pd.concat(rows, ignore_index=True), **others)


def snapshot(made, chosen, day=20, **others):
    return Snapshot.take(made, chosen, START + timedelta(day), **others)
