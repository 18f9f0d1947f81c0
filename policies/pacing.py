"""Learn before spending: while the calendar has slack, let the first calls show which times and cases pay."""

import numpy as np

from policies.situation import Plan, Situation

_FIRST_DAY = 400  # attempts; about what it takes to tell a good calling time from a poor one
_LEARNED = 3000  # attempts, after which another day's results change little
_MARGIN = 3  # spare attempts, for a case that is reached and needs calling back


def await_results(situation: Situation, plan: Plan, made: np.ndarray, ready: np.ndarray) -> np.ndarray:
    """Which of the cases that are ready for an interviewer should wait a day or two. `made` counts attempts by mode.

    Each day may double what is known of a mode. A case waits only if its plan still fits in the days left.
    """
    later, today = np.zeros(len(ready), bool), plan.next_mode
    slack = (plan.attempts.sum(1) + _MARGIN <= situation.slots) & (situation.least == 0)
    for mode in np.flatnonzero(made < _LEARNED):
        due = ready & (today == mode)
        queue = np.flatnonzero(due & slack)
        room = max(max(_FIRST_DAY, made[mode]) - (due & ~slack).sum(), 0)
        later[queue[np.argsort(-plan.priority[queue], kind="stable")][room:]] = True
    return later
