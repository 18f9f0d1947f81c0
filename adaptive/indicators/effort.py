"""What fieldwork has cost and brought: by day, by callback, by time of week and by interviewer."""

from __future__ import annotations

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import Attempts, interview_days
from adaptive.fieldwork.calendar import day_number, weekday
from adaptive.fieldwork.costs import Charges
from adaptive.fieldwork.history import REACHED, CallHistory
from adaptive.indicators.accounting import undated
from adaptive.results.exhibits import FEWEST_CALLS, HOUR_BANDS, CallingTimes, Returns, RunningTotals, Undated
from adaptive.settings import Settings

EVENING = 17  # the hour at which it begins
_DEEPEST = 12  # attempts in a mode; later ones count with this one


def progress(snapshot: Snapshot, settings: Settings, charges: Charges) -> RunningTotals:
    first, answered, calls = day_number(settings.start), interview_days(snapshot), len(snapshot.records.calls)
    last = min(day_number(snapshot.as_of), day_number(settings.end) + 1)
    length = max(last - first, 1)

    def running(day: np.ndarray, no_date: np.ndarray, amount: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        place = np.clip(day - (first - 1), 1, length)
        place[no_date] = 0
        sums = np.bincount(place, amount, length + 1).astype(float)
        return np.append(0, sums[1:].cumsum()), float(sums[0])

    no_calls, no_interview = undated(snapshot)
    no_charge = no_calls[charges.case] & (charges.mode >= 0)
    # After the calls' own charges come those of interviews that had no call, and of treatments.
    fee = calls + np.flatnonzero(charges.day[calls:] == answered[charges.case[calls:]])
    no_charge[fee] = no_interview[charges.case[fee]]
    parts = [
        running(answered[snapshot.responded], no_interview[snapshot.responded]),
        running(charges.day[:calls], no_charge[:calls]),
        running(charges.day, no_charge, charges.amount),
    ]
    totals, (interviews, attempts, cost) = [total for total, _ in parts], (lost for _, lost in parts)
    days = (first + np.arange(length + 1)).astype("datetime64[D]").tolist()
    if last <= first:
        days, totals = days[:1], [total[1:] for total in totals]
    return RunningTotals(days, totals[0], totals[1], totals[2], Undated(int(interviews), int(attempts), float(cost)))


def by_mode(settings: Settings, attempts: Attempts, charges: Charges) -> list[Returns]:
    """A row for each mode that has been used. The costs add up to the money spent, but for any treatments."""
    size, won = len(settings.modes), attempts.outcome == Disposition.INTERVIEW
    made, interviews = (np.bincount(attempts.mode, each, size).astype(int) for each in (None, won))
    cost = np.bincount(charges.mode + 1, charges.amount, size + 1)[1:]
    return [_returns(name, None, made[k], interviews[k], cost[k]) for k, name in enumerate(settings.modes) if made[k]]


def by_callback(settings: Settings, call_history: CallHistory, modes: list[Returns]) -> list[Returns]:
    """A row for each mode's first, second, ... attempt at a case, priced at the mode's average from `by_mode`."""
    made, rows = call_history.attempts, []
    for total in modes:
        place, fee = list(settings.modes).index(total.mode), settings.modes[total.mode].interview_cost
        own, tries = np.flatnonzero(made.mode == place), call_history.tries[:, place]
        callback = np.minimum(np.arange(len(own)) - (tries.cumsum() - tries)[made.case[own]], _DEEPEST - 1)
        counts = np.bincount(callback)
        interviews = np.bincount(callback[made.outcome[own] == Disposition.INTERVIEW], minlength=len(counts))
        fee = min(fee, total.cost / max(total.interviews, 1))
        each = (total.cost - fee * total.interviews) / total.attempts
        rows += [
            _returns(total.mode, f"{k + 1}{'+' * (k + 1 == _DEEPEST)}", count, won, each * count + fee * won)
            for k, (count, won) in enumerate(zip(counts, interviews, strict=True))
        ]
    return rows


def calling_times(snapshot: Snapshot, settings: Settings) -> CallingTimes | None:
    calls = snapshot.records.calls
    time, result, case = calls["time"].to_numpy("datetime64[s]"), calls["result"].to_numpy(), calls["case"].to_numpy()
    timed = np.array([mode.interviewer_led for mode in settings.modes.values()])[calls["mode"]] & ~np.isnat(time)
    if not timed.any():
        return None
    booked = np.append(False, (result[:-1] == Disposition.APPOINTMENT) & (case[:-1] == case[1:]))
    day, clock = np.empty((2, timed.sum()), np.int32)
    np.divmod(time.view(np.int64)[timed], 86400, out=(day, clock), casting="unsafe")
    of_week = weekday(day).astype(np.int16)
    band = (np.searchsorted(HOUR_BANDS, np.arange(24), side="right") - 1).astype(np.int16)
    cell, cold = of_week * len(HOUR_BANDS) + band[clock // 3600], (~booked & (result != Disposition.UNKNOWN))[timed]
    made, reached = (
        np.bincount(cell, each, 7 * len(HOUR_BANDS)).reshape(7, -1) for each in (cold, cold & REACHED[result[timed]])
    )
    return CallingTimes(
        made,
        np.where(made >= FEWEST_CALLS, reached / np.maximum(made, 1), np.nan),
        float(((of_week < 5) & (clock >= EVENING * 3600)).mean()),
        float((of_week >= 5).mean()),
        _hours(calls["interviewer"].array.codes[timed], day, clock),
    )


def _hours(interviewer: np.ndarray, day: np.ndarray, clock: np.ndarray) -> float:
    named = interviewer >= 0
    team, day = interviewer.max(initial=0) + np.int64(1), day[named]
    shift, shifts = pd.factorize(day * team + interviewer[named], size_hint=1024)
    first, last = np.full(len(shifts), 86400, np.int32), np.zeros(len(shifts), np.int32)
    np.minimum.at(first, shift, clock := clock[named])
    np.maximum.at(last, shift, clock)
    return float((last - first).sum() / 3600)


def _returns(mode: str, callback: str | None, attempts: int, interviews: int, cost: float) -> Returns:
    each = float(cost / interviews) if interviews else None
    return Returns(mode, callback, int(attempts), int(interviews), float(interviews / attempts), float(cost), each)
