"""What fieldwork has cost. Every total, by case, day or mode, is a sum of these charges."""

from __future__ import annotations

from collections.abc import Iterator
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
        calls = snapshot.calls
        parts = [(calls["case"], day_numbers(calls), calls["mode"], call_costs(snapshot, settings))]
        answered = interview_days(snapshot)
        for case, day, mode, amount in _beyond_calls(snapshot, settings, attempts):
            parts.append((case.astype(calls["case"].dtype), answered[case] if day is None else day, mode, amount))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _beyond_calls(
    snapshot: Snapshot, settings: Settings, attempts: Attempts
) -> Iterator[tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]]:
    """Columns of `Charges`. Those with no day fall on the day of the interview."""
    fees = np.array([mode.interview_cost for mode in settings.modes.values()])
    credited = np.flatnonzero(attempts.outcome != attempts.result)
    yield attempts.case[credited], None, attempts.mode[credited], fees[attempts.mode[credited]]
    treated = Treated.of(snapshot, settings)
    for since, given, treatment in zip(treated.since.T, treated.given.T, settings.treatments.values(), strict=True):
        promised = given & snapshot.responded, None, treatment.interview_cost
        for paid, day, price in ((given, since[given], treatment.cost), promised):
            yield np.flatnonzero(paid), day, np.full(paid.sum(), -1), np.full(paid.sum(), price)


def list_prices(settings: Settings, mode: np.ndarray, interviews: np.ndarray) -> np.ndarray:
    """What attempts that bring so many interviews cost at the prices in study.toml."""
    attempt, fee = np.array([[each.attempt_cost, each.interview_cost] for each in settings.modes.values()], float).T
    priced = fee[mode] * interviews
    priced += attempt[mode]
    return priced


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
    np.copyto(priced, stated, where=~np.isnan(stated))
    return priced


def case_costs(snapshot: Snapshot, settings: Settings, attempts: Attempts) -> np.ndarray:
    charges = Charges.of(snapshot, settings, attempts)
    return np.bincount(charges.case, charges.amount, snapshot.size).astype(float)


def spent(snapshot: Snapshot, settings: Settings, attempts: Attempts) -> float:
    further = sum(amount.sum() for *_, amount in _beyond_calls(snapshot, settings, attempts))
    return float(call_costs(snapshot, settings).sum() + further)
