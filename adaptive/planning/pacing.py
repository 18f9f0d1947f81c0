"""In a long field period, leave for later what need not be done today. These are plans, not limits."""

from __future__ import annotations

import numpy as np

from adaptive.fieldwork.calendar import day_number
from adaptive.models.paradata import Paradata
from adaptive.rules.groups import running
from policies import Plan, Situation

_RECENT = 14  # days
_LONG, _DECENT_REST = 28, 3  # days: with that many left, nobody needs calling on daily


def resting(paradata: Paradata, situation: Situation, plan: Plan, slots: np.ndarray | int) -> np.ndarray:
    """Cases tried more lately than the team usually goes back, whose plan fits in half the days left anyway."""
    made, led, settings = paradata.attempts, paradata.predictors.led, paradata.settings
    days, by_interviewer = slots // settings.attempts_per_day, led[made.mode]
    usual = paradata.call_history.usual_wait(by_interviewer[1:] & by_interviewer[:-1])
    least = np.maximum(usual, np.where(days >= _LONG, _DECENT_REST, 1))
    if (least < 2).all():
        return np.zeros(len(situation.case), bool)
    last = paradata.call_history.latest(made.day, 0) * paradata.call_history.latest(by_interviewer, False)
    rest = np.minimum(least, days // np.maximum(2 * plan.attempts.sum(1), 1))
    return day_number(paradata.snapshot.as_of) - last[situation.case] < rest


def beyond_pace(
    paradata: Paradata, situation: Situation, plan: Plan, queue: np.ndarray, owner: np.ndarray, slots: np.ndarray | int
) -> np.ndarray:
    """Which of the queue of interviewers' attempts can wait. `owner` is each open case's interviewer, or -1.

    The pace, for each interviewer and for the team, is that of the busier recent days, or that which ends the plan
    in half the time left, which is `slots` attempts for a case.
    """
    made, led = paradata.attempts, paradata.predictors.led
    if situation.slots <= 2 * plan.attempts.sum(1).max(initial=0):
        return np.zeros(len(queue), bool)
    today = day_number(paradata.snapshot.as_of)
    recent = np.flatnonzero(led[made.mode] & (made.day >= today - _RECENT))
    age, who = today - made.day[recent], made.interviewer[recent]
    needed = 2 * (situation.outlook(plan).attempts @ led) / np.maximum(slots, 1)
    later = np.zeros(len(queue), bool)
    if (loads := np.bincount((who + 1) * (_RECENT + 1) + age)[_RECENT + 1 :]).any():
        own = np.maximum(np.quantile(loads[loads > 0], 0.9), np.ceil(np.bincount(owner + 1, needed)))
        later = (owner[queue] >= 0) & (running(owner[queue]) > own[owner[queue] + 1])
    pace = max(np.quantile(np.bincount(age, minlength=_RECENT + 1)[1:], 0.75), needed.sum())
    pressed = (slots <= 2 * plan.attempts.sum(1))[queue]  # by an earlier end of its own
    return (later | (np.cumsum(~later) > np.ceil(pace))) & ~pressed
