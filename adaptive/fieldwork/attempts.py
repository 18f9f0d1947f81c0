"""Call rows as the models see them: bursts and returned mail merged, and late answers credited to their attempts."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from adaptive.dispositions import NO_ANSWER, Disposition
from adaptive.fieldwork.calendar import day_number, day_numbers, window_of
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.clock import respondent_time
from adaptive.fieldwork.deliveries import returned_rows
from adaptive.fieldwork.snapshot import Columns, Snapshot
from adaptive.settings import Settings

_LONGEST_DELAY = 30  # days; an invitation older than this has failed
_USUAL_DELAY, _BY_POST = 3.0, 8.0  # days to an answer, until this study's own answers say otherwise
_IN_THE_POST = 2  # days, within which no answer can be due to a letter


@dataclass(frozen=True)
class Attempts:
    """One row an attempt, sorted by case and then by order. Days count from 1970-01-01."""

    case: np.ndarray
    day: np.ndarray
    mode: np.ndarray
    window: np.ndarray  # position in Settings.windows, or -1
    interviewer: np.ndarray  # position in `interviewers`, or -1
    result: np.ndarray  # as recorded at the time
    outcome: np.ndarray  # the same, but for interviews that came in afterwards
    matured: np.ndarray  # the share of an invitation's answers that would have arrived by now
    interviewers: list[str]
    of_call: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))  # each call row's attempt
    screened: np.ndarray | None = None  # in a study with a screener: it was done by the end of the attempt

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings) -> Attempts:
        calls, begins = snapshot.calls, np.ones(len(snapshot.calls["case"]), bool)
        case, mode, time, result = calls["case"], calls["mode"], calls["time"], interviewed_once(calls)
        if settings.burst_minutes > 0:
            redial = np.abs(time[1:] - time[:-1]) <= np.timedelta64(int(settings.burst_minutes * 60), "s")
            begins[1:] = ~(redial & (case[1:] == case[:-1]) & (mode[1:] == mode[:-1]))
        back, sent = returned_rows(calls, settings)
        begins[back] = False
        first, burst = np.flatnonzero(begins), np.cumsum(begins, dtype=np.int32) - 1
        burst[back] = burst[sent]
        if len(first) < len(case):
            # A burst's result is its interview, else its last result that says more than "nobody answered".
            merged = result[first]
            said = result < Disposition.UNKNOWN
            for telling in (said, said & ~is_in(result, NO_ANSWER), result == Disposition.INTERVIEW):
                merged[burst[telling]] = result[telling]
            result = merged
        case, mode, day = case[first].astype(np.intp), mode[first].astype(np.int16), day_numbers(calls)[first]
        outcome, matured = _credit_answers(snapshot, settings, case, day, mode, result)
        who = snapshot.records.calls["interviewer"].array
        window = window_of(respondent_time(snapshot.records, settings, case, time[first]), settings).astype(np.int16)
        names = [str(name) for name in who.categories.tolist()]
        staged = settings.screener and "screened" in calls
        screened = np.bincount(burst, calls["screened"], len(first)) > 0 if staged else None
        interviewer = who.codes[first].astype(np.intp)
        return cls(case, day, mode, window, interviewer, result, outcome, matured, names, burst, screened)


def interviewed_once(calls: Columns) -> np.ndarray:
    """The calls' results. A case has one interview, so any further call that records it is a contact."""
    result = calls["result"].copy()
    rows = np.flatnonzero(result == Disposition.INTERVIEW.value)
    case = calls["case"][rows]
    result[rows[1:][case[1:] == case[:-1]]] = Disposition.CONTACT
    return result


def interview_days(snapshot: Snapshot) -> np.ndarray:
    """The number of the day of each respondent's response, else of its interview call. Meaningless for others."""
    calls, responses = snapshot.calls, snapshot.responses
    day, won = np.zeros(snapshot.size, np.int64), np.flatnonzero(calls["result"] == Disposition.INTERVIEW.value)[::-1]
    day[calls["case"][won]] = day_numbers({"day": calls["day"][won]})
    day[responses["case"]] = day_numbers(responses)
    return day


def _credit_answers(
    snapshot: Snapshot, settings: Settings, case: np.ndarray, day: np.ndarray, mode: np.ndarray, result: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    unled = np.array([not each.interviewer_led for each in settings.modes.values()])
    by_post = np.array([name in settings.mailings and settings.mailings[name].by == "post" for name in settings.modes])
    today, invitations = day_number(snapshot.as_of), np.flatnonzero(unled[mode])
    answered_on = np.full(snapshot.size, today)
    answered_on[snapshot.responses["case"]] = day_numbers(snapshot.responses)

    # The attempt behind an answer: its interview call, else the last invitation, else the last attempt.
    source, in_time = np.full(snapshot.size, -1), np.flatnonzero((day <= answered_on[case]) & snapshot.responded[case])
    sent = in_time[unled[mode[in_time]]]
    arrived = sent[day[sent] + _IN_THE_POST * by_post[mode[sent]] <= answered_on[case[sent]]]
    for rows in (in_time, sent, arrived, np.flatnonzero(result == Disposition.INTERVIEW.value)):
        source[case[rows]] = rows
    credited = source[snapshot.responded & (source >= 0)]
    outcome, matured = result.copy(), np.ones(len(case))
    outcome[credited] = Disposition.INTERVIEW

    def age(rows: np.ndarray) -> np.ndarray:
        return np.minimum(today - 1 - day[rows], _LONGEST_DELAY)

    silent = invitations[np.diff(case[invitations], append=-1) != 0]
    silent = silent[~snapshot.responded[case[silent]] & (result[silent] != Disposition.BAD_ADDRESS.value)]
    for alike, usual in ((unled & ~by_post, _USUAL_DELAY), (by_post, _BY_POST)):
        if len(last := silent[alike[mode[silent]]]):
            answers = credited[alike[mode[credited]]]
            on_the_row = result[answers] == Disposition.INTERVIEW.value
            delay = np.where(on_the_row, 0, np.clip(answered_on[case[answers]] - day[answers], 0, age(answers)))
            come = _arrived_by(delay, age(answers), usual)
            # Where the invitation's own row records the answer, there is nothing to wait for.
            at_once = on_the_row.sum() / (len(answers) + 0.1)
            matured[last] = at_once + (1 - at_once) * come[age(last)]
    return outcome, matured


def _arrived_by(delay: np.ndarray, age: np.ndarray, mean: float) -> np.ndarray:
    """P(delay <= d), from answers that could only be seen if delay <= age (the product-limit in reverse time)."""
    days = np.arange(_LONGEST_DELAY + 1)
    usual = (mean / (mean + 1)) ** days
    exactly = np.bincount(delay, minlength=len(days))
    at_risk = np.cumsum(exactly) - np.cumsum(np.bincount(age + 1, minlength=len(days) + 1))[:-1]
    hazard = (exactly + 5 * usual / np.cumsum(usual)) / (at_risk + 5)
    return np.append(np.cumprod(1 - hazard[:0:-1])[::-1], 1.0)
