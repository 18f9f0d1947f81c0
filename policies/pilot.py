"""Try a mode on a few cases before the plan commits money to it, or rules it out."""

import numpy as np

from policies.situation import Plan, Situation

_ENOUGH = 40  # attempts, after which a mode's yield is known to within about half
_SHARE = 0.01  # of the budget, for each mode
_SURPRISE = 2.5  # how many times better than expected an untried mode may prove


def pilot(situation: Situation, plan: Plan, made: np.ndarray) -> np.ndarray:
    """The mode to pilot on each open case today, or -1. `made` counts all attempts so far by mode."""
    chosen = np.full(len(situation.case), -1)
    if plan.worth is None or situation.budget is None or situation.slots < 3:
        return chosen
    today = plan.next_mode
    for mode in plan.modes_in_order:
        cost, interview = situation.prospects.cost[mode, 1], situation.prospects.interviews[mode, 1]
        # Cases that have failed elsewhere are the ones that the mode would get.
        fit = (situation.most[:, mode] > 0) & (situation.tries.sum(1) >= 2) & (situation.least == 0) & (chosen < 0)
        fit = np.flatnonzero(fit & (today != mode) & (_SURPRISE * plan.worth * interview > cost))
        fit = fit[np.argsort(situation.lot[fit])][: max(_ENOUGH - made[mode] - (today == mode).sum(), 0)]
        if made[mode] < _ENOUGH / 4:
            chosen[fit[np.cumsum(cost[fit]) <= _SHARE * situation.budget]] = mode
    return chosen
