"""What fieldwork has cost. Every total, by case, day or mode, is a sum of these charges."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.attempts import Attempts, interview_days, interviewed_once
from adaptive.fieldwork.calendar import day_numbers
from adaptive.fieldwork.deliveries import returned_rows
from adaptive.fieldwork.labels import own_cluster
from adaptive.fieldwork.snapshot import Snapshot
from adaptive.fieldwork.treatments import Treated
from adaptive.settings import Settings


@dataclass(frozen=True)
class Charges:
    """First a row for each call; then for each interview that came in without one, and for each treatment."""

    case: np.ndarray
    day: np.ndarray
    mode: np.ndarray  # -1 for a treatment
    amount: np.ndarray

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, attempts: Attempts) -> Charges:
        calls, answered, treated = snapshot.calls, interview_days(snapshot), Treated.of(snapshot, settings)
        fees, credited = (
            np.array([m.interview_cost for m in settings.modes.values()]),
            np.flatnonzero(attempts.outcome != attempts.result),
        )
        case, mode = attempts.case[credited], attempts.mode[credited]
        parts = [
            (calls["case"], day_numbers(calls), calls["mode"], call_costs(snapshot, settings)),
            (case, answered[case], mode, fees[mode]),
        ]
        for since, given, treatment in zip(treated.since.T, treated.given.T, settings.treatments.values(), strict=True):
            promised = given & snapshot.responded, answered, treatment.interview_cost
            for paid, day, price in ((given, since, treatment.cost), promised):
                parts.append((np.flatnonzero(paid), day[paid], np.full(paid.sum(), -1), np.full(paid.sum(), price)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def list_prices(settings: Settings, mode: np.ndarray, interviews: np.ndarray) -> np.ndarray:
    """What attempts that bring so many interviews cost at the prices in study.toml."""
    attempt, fee = np.array([[each.attempt_cost, each.interview_cost] for each in settings.modes.values()], float).T
    return attempt.take(mode) + fee.take(mode) * interviews


def call_costs(snapshot: Snapshot, settings: Settings, *, trips: bool = True) -> np.ndarray:
    """What each call row cost: its own figure, else its mode's prices and its share of the trip."""
    calls = snapshot.calls
    mode, stated = calls["mode"], calls["cost"]
    # With a roster, one visit may bring several persons' interviews.
    won = calls["interviews"] if "interviews" in calls else interviewed_once(calls) == Disposition.INTERVIEW.value
    priced = list_prices(settings, mode, won)
    priced[returned_rows(calls, settings)[0]] = 0
    for name, price in settings.rules.trip_cost.items() if trips else ():
        rows = mode == list(settings.modes).index(name)
        made = snapshot.records.calls.loc[rows, ["day", "interviewer"]]
        made["cluster"] = own_cluster(snapshot.records.cases)[calls["case"][rows]]
        priced[rows] += price / made.groupby(list(made), dropna=False)["day"].transform("size").to_numpy()
    return np.where(np.isnan(stated), priced, stated)


def case_costs(snapshot: Snapshot, settings: Settings, attempts: Attempts) -> np.ndarray:
    charges = Charges.of(snapshot, settings, attempts)
    return np.bincount(charges.case, charges.amount, snapshot.size).astype(float)


def spent(snapshot: Snapshot, settings: Settings, attempts: Attempts) -> float:
    return float(Charges.of(snapshot, settings, attempts).amount.sum())
