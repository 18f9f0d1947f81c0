"""The usual protocol, against which a plan is judged."""

import numpy as np

from policies.situation import Plan, Situation


def carry_on(situation: Situation) -> Plan:
    """Work every open case through each mode in turn, up to its limit, until the money or the days run out."""
    modes = situation.most.shape[1]
    reached = np.where(situation.tries > 0, np.arange(modes), 0).max(1, initial=0)
    allowed = np.where(np.arange(modes) >= reached[:, None], situation.most, 0)
    allowed = np.minimum(allowed, situation.prospects.cost.shape[1] - 1)
    before = np.cumsum(allowed, 1) - allowed

    def plan(rounds: float) -> Plan:
        # A round that the money only partly covers goes to that share of the cases.
        return Plan(np.clip((rounds + situation.lot).astype(int)[:, None] - before, 0, allowed), situation.lot)

    def affordable(rounds: float) -> bool:
        return situation.budget is None or situation.outlook(plan(rounds)).cost.sum() <= situation.budget

    low, high = 0.0, float(min(situation.slots, allowed.sum(1).max(initial=0)))
    if affordable(high):
        return plan(high)
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (middle, high) if affordable(middle) else (low, middle)
    return plan(low)
