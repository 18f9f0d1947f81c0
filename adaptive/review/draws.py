"""Cut effort by a random draw, whose probabilities reach the weights, rather than by score."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaptive.models.outcomes import Outcomes
from adaptive.review.limits import Limits
from policies import Plan, Policy, Situation, subsample

_SMALLEST = 0.1  # chance of being kept; a weight above ten times the others costs more than it saves
_WORTH_A_DRAW = 0.9  # share kept
_DEEPER = 1.5  # the kept cases are worked as if the budget were this many times as large


@dataclass(frozen=True)
class Draw:
    """Among the open cases."""

    phase: str
    at_risk: np.ndarray
    kept: np.ndarray
    probability: np.ndarray


def propose_draw(outcomes: Outcomes, limits: Limits, situation: Situation, plan: Plan, policy: Policy) -> Draw | None:
    """Draw once for each mode, on the day when it becomes the main work, if the money cannot cover everyone."""
    evidence = outcomes.hazard.evidence
    settings, snapshot, today = evidence.settings, evidence.snapshot, plan.next_mode
    differ = any(verdict.selective.max() > 0.5 for verdict in outcomes.verdicts.values())
    wanted = settings.plan.subsampling == "always" or (settings.plan.subsampling == "auto" and differ)
    if not wanted or not situation.budget or not situation.tries.any() or (today < 0).all():
        return None
    mode = int(np.bincount(today[today >= 0]).argmax())
    phase = list(settings.modes)[mode]
    earlier = snapshot.decisions[snapshot.decisions["kind"] == "draw"]
    cheapest = mode == plan.modes_in_order[0] and plan.attempts[:, plan.modes_in_order[1:]].any()
    late = settings.plan.subsampling == "auto" and (situation.tries[today == mode, mode] > 0).mean() > 0.5
    if cheapest or late or (earlier["detail"] == phase).any():
        return None

    deep = limits.enforce(policy(replace(situation, budget=_DEEPER * situation.budget)))
    usual = np.median(deep.attempts[deep.attempts.any(1)], axis=0).round().astype(int)
    deep = replace(
        deep, attempts=np.where(deep.attempts.any(1)[:, None], deep.attempts, np.minimum(usual, situation.most))
    )
    outlook = situation.outlook(deep)
    cost, at_risk = outlook.cost.sum(1), situation.most.any(1)
    # Neyman's rule: the chance of being kept goes with the root of worth per unit of cost.
    merit = np.sqrt((1.0 if plan.worth is None else plan.worth) * outlook.interviews.sum(1) / np.maximum(cost, 1e-9))
    fraction = np.ones(len(cost))
    scale = 1 / max(merit.mean(), 1e-9)
    for _ in range(30):
        fraction = np.where(limits.protected | (limits.least > 0), 1.0, np.clip(scale * merit, _SMALLEST, 1))
        scale *= np.clip(situation.budget / max(fraction @ cost, 1e-9), 0.5, 2)
    if fraction[at_risk].mean() > _WORTH_A_DRAW:
        return None
    drawn = subsample(snapshot.lots(settings.seed, f"draw {phase}")[limits.case], fraction)
    return Draw(phase, at_risk, drawn.kept | ~at_risk, drawn.probability)
