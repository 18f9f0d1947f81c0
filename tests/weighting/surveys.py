"""Small simulated surveys with a known truth, and their snapshots."""

from datetime import date

import numpy as np
import pandas as pd
from scipy.special import expit

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.records import CALL_COLUMNS, DECISION_COLUMNS, RESPONSE_COLUMNS, Records, table
from adaptive.settings import Settings

DAY = np.datetime64("2025-03-03", "s")
TRUTH = {"score": 10.5, "owner": 0.3}


def survey(rng, size=600):
    """Clusters of 10 in 4 strata. Weights are unrelated to the outcomes; response depends on tenure and age."""
    cluster = np.arange(size) // 10
    renting, age = rng.random(size) < 0.5, rng.normal(size=size)
    responded = rng.random(size) < expit(0.6 - 1.2 * renting + 0.5 * age)
    score = 10 + renting - age + rng.normal(0, 0.4, size)[cluster] + rng.normal(size=size)
    return pd.DataFrame(
        {
            "weight": 50.0 + 25 * (cluster % 4),
            "stratum": cluster % 4,
            "cluster": cluster,
            "tenure": np.where(renting, "rents", "owns"),
            "age": age,
            "status": np.where(responded, Disposition.INTERVIEW, Disposition.REFUSAL),
            "score": score,
            "owner": (rng.random(size) < np.where(renting, 0.1, 0.5)).astype(float),
        }
    )


def snapshot_of(data, *, covariates=("tenure", "age"), labels=(), observed=(), earlier=(), **settings):
    """One call a case gives its `status`. Cases with a `chance` under 1 were in a draw, and `kept` or not."""
    outcomes = {name: kind for name, kind in {"score": "continuous", "owner": "binary"}.items() if name in data}
    settings = Settings(
        start=date(2025, 3, 3),
        end=date(2025, 3, 30),
        frame={"id": "id", "covariates": list(covariates), "observed": list(observed)},
        calls={"id": "id", "time": "time", "disposition": "result"},
        dispositions={"interview": "1", "ineligible": "4"},
        outcomes=outcomes,
        **settings,
    )
    text = {name: data[name].astype("str").astype("category") for name in ("stratum", "cluster", *labels)}
    ids = data.get("id", data.index)
    cases = pd.DataFrame({"case_id": ids.astype("str"), "weight": data["weight"], **text, "interviewer": None})
    status = data["status"].to_numpy()
    called, answered = np.flatnonzero(status != Disposition.UNTOUCHED), np.flatnonzero(status == Disposition.INTERVIEW)
    chance, kept = (data[name].to_numpy() if name in data else np.ones(len(data)) for name in ("chance", "kept"))
    drawn = np.flatnonzero(chance < 1)
    day = DAY + ((chance < 1) & (kept > 0)) * np.timedelta64(2, "D")
    records = Records(
        cases.drop(columns=list(labels)).astype({"interviewer": "category"}),
        pd.DataFrame(
            {name: data[name].astype(float if data[name].dtype.kind in "if" else "category") for name in covariates},
            index=data.index,
        ),
        table(CALL_COLUMNS, case=called, day=day[called], result=status[called], mode=np.zeros(len(called))),
        table(RESPONSE_COLUMNS, case=answered, day=day[answered]),
        data[list(outcomes)].iloc[answered].reset_index(drop=True),
        cases[list(labels)],
    )
    draw = {"day": DAY + np.timedelta64(1, "D"), "kind": "draw", "detail": "1"}
    decisions = table(DECISION_COLUMNS, case=drawn, probability=chance[drawn], chosen=kept[drawn], **draw)
    return Snapshot.take(records, settings, date(2025, 3, 20), decisions=decisions, earlier_waves=earlier), settings


def with_follow_up(data, rng, fraction):
    """A share of the nonrespondents is followed up, and they all answer."""
    waiting = data["status"] != Disposition.INTERVIEW
    kept = rng.random(len(data)) < fraction
    status = np.where(waiting & kept, Disposition.INTERVIEW, data["status"])
    return data.assign(chance=np.where(waiting, fraction, 1.0), kept=kept | ~waiting, status=status)
