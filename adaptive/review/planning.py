"""From the fitted models to a plan that keeps every limit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaptive.models.outcomes import Outcomes
from adaptive.review.draws import Draw, propose_draw
from adaptive.review.limits import Limits
from adaptive.review.prospects import best_windows, situation_of
from policies import Plan, Policy, Situation, allocate
from policies.pilot import pilot


@dataclass(frozen=True)
class Planned:
    """Arrays have a row for each open case."""

    limits: Limits
    situation: Situation  # before any draw proposed today
    plan: Plan
    draw: Draw | None
    window: np.ndarray  # cases x modes: the best for today
    pilot: np.ndarray  # the mode to pilot, or -1


def make_plan(outcomes: Outcomes, policy: Policy | None) -> Planned:
    evidence = outcomes.hazard.evidence
    limits = Limits.of(evidence)
    window = best_windows(outcomes.hazard, limits) if limits.slots else np.full(limits.most.shape, -1)
    situation = situation_of(outcomes, limits, window)
    no_pilot = np.full(len(limits.case), -1)
    if not situation.most.any():
        nothing = Plan(np.zeros_like(limits.most), np.zeros(len(limits.case)))
        return Planned(
            limits, situation, replace(nothing, stop=np.zeros(len(limits.case), bool)), None, window, no_pilot
        )

    policy = policy or allocate
    plan = limits.enforce(policy(situation))
    draw = propose_draw(outcomes, limits, situation, plan, policy)
    after = situation
    if draw:
        after = replace(situation, most=situation.most * draw.kept[:, None])
        plan = replace(limits, most=limits.most * draw.kept[:, None]).enforce(policy(after))
    return Planned(limits, situation, plan, draw, window, pilot(after, plan, evidence.ledger.tries.sum(0)))
