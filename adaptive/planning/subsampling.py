"""Cut effort by a random draw, whose probabilities reach the weights, rather than by score."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from adaptive.estimation import FittedModels
from adaptive.fieldwork.labels import own_cluster
from adaptive.fieldwork.phases import stated_fractions
from adaptive.fieldwork.selection import CALLBACKS, HOLDBACK, fingerprints, lots
from adaptive.models.paradata import Paradata
from adaptive.planning.expected_yield import varied_totals
from adaptive.planning.periods import too_late_to_release
from adaptive.planning.proposals import Proposed
from adaptive.rules.limits import Limits
from policies import Plan, Situation, subsample
from policies.depth import Callbacks
from policies.random_cuts import Caution, Holdback, RandomCut, cut_at_random

# Cost x variance is flat near its least: with a chance a fifth too high it rises by about 1%. So smaller cuts wait,
# and the manager is not asked to approve a draw every day.
_WORTH_A_DRAW, _WORTH_HOLDING_BACK = 0.8, 0.9
_WORTH_ASKING = 0.002  # of the budget, wasted by putting the draw off for one more attempt
_WORTH_RELEASING = 0.01  # of the cases in the draw
_TOO_LATE = 0.05  # of a new case's interviews, lost for want of days


@dataclass(frozen=True)
class Draw:
    """A row for each case in today's draws. Cases are positions in the sample."""

    case: np.ndarray
    phases: np.ndarray
    kept: np.ndarray
    probability: np.ndarray

    @property
    def proposed(self) -> Proposed:
        return Proposed("draw", self.case, self.phases, self.probability, self.kept)


def holdback_of(paradata: Paradata, limits: Limits) -> Holdback:
    """The draw of cases to release as it stands, with the untouched cases that could still join it."""
    snapshot = paradata.snapshot
    earlier, probability = snapshot.decided("draw").of_phase(HOLDBACK)[1], np.ones(snapshot.size)
    drawn, protected, new = np.zeros((3, snapshot.size), bool)
    drawn[earlier.case], probability[earlier.case] = True, earlier.probability
    protected[limits.case], new[limits.case] = limits.duties.protected, limits.most.any(1) & ~limits.duties.protected
    new &= (paradata.call_history.count == 0) & (snapshot.subsampling == 1) & ~drawn
    others = np.where(snapshot.held_back, 1, snapshot.subsampling * probability)
    late = too_late_to_release(snapshot)
    drawn, new = drawn & ~late, new & ~late
    return Holdback(drawn | new, probability * ~new, snapshot.held_back | new, others, protected)


def random_cut(models: FittedModels, limits: Limits, situation: Situation, window: np.ndarray) -> RandomCut | None:
    """The engine's own cut, for a study that has a budget and states no phases."""
    settings = models.settings
    if settings.subsample.phases or settings.plan.subsampling == "never" or not situation.budget:
        return None
    depth = situation.prospects.cost.shape[1] - 1
    offered = replace(situation, most=np.minimum(limits.most_once_released, depth))
    holdback, everything = holdback_of(models.paradata, limits), Plan(offered.most, situation.lot)
    if not models.snapshot.held_back.any() and offered.outlook(everything).cost.sum() <= situation.budget:
        return None

    def caution() -> Caution:
        rng = np.random.default_rng([settings.seed, models.snapshot.as_of.toordinal()])
        interviews, cost = np.log(varied_totals(models.hazard, offered, everything, window, rng))
        # New cases can wait until tomorrow unless that would cut their attempts short.
        gain = Callbacks.of(offered, offered.most, everything.modes_in_order).interviews[:, holdback.held[limits.case]]
        waiting = gain[max(limits.time.slots - settings.attempts_per_day, 0) :].sum() <= _TOO_LATE * gain.sum()
        return Caution(float(cost.std()), float((cost - interviews).std()), waiting)

    return cut_at_random(offered, holdback, caution=caution, deepest=settings.plan.subsampling == "always")


def engine_draw(paradata: Paradata, limits: Limits, situation: Situation, cut: RandomCut | None) -> Draw | None:
    """Hold back or release new cases, and subsample the callbacks, as far as the cut asks today.

    With no cut, whatever is still held back is released.
    """
    snapshot, holdback = paradata.snapshot, holdback_of(paradata, limits)
    lot, parts = _lots(paradata, HOLDBACK), []
    released = _by_unit(paradata, cut.released, holdback.drawn) if cut else np.ones(snapshot.size)
    released = np.maximum(released, holdback.probability)
    new, chosen = holdback.drawn & (holdback.probability == 0), (lot < released) | ~holdback.held
    waiting = snapshot.held_back & holdback.drawn
    freed = (waiting & chosen).sum()
    changed = holdback.drawn & ~new & (freed >= min(_WORTH_RELEASING * holdback.drawn.sum(), waiting.sum()))
    changed &= freed > 0
    if new.any() and released[new].mean() < _WORTH_HOLDING_BACK:
        changed |= new
    if len(case := np.flatnonzero(changed)):
        parts.append((case, np.full(len(case), HOLDBACK), chosen[case], released[case]))

    if cut:
        keep, earlier = np.ones(snapshot.size), snapshot.decided("draw")
        free = np.zeros(snapshot.size, bool)
        keep[limits.case] = cut.keep
        # A case with no attempt planned is held, and one that waits for an answer is drawn when it is next due.
        free[limits.case] = (
            cut.attempts.any(1) & limits.most.any(1) & ~limits.duties.protected & ~limits.barriers.waiting
        )
        free &= ~holdback.held
        keep = _by_unit(paradata, keep, free)
        number = np.bincount(earlier.case[earlier.detail != HOLDBACK], minlength=snapshot.size) + 1
        due = free & (keep < _WORTH_A_DRAW)
        # Working a case that should have been kept with chance p wastes (1 - p)^2 of what it costs.
        mode = Plan(cut.attempts, situation.lot, cut.order).next_mode
        waste = situation.prospects.cost[mode, 1, np.arange(len(mode))] @ (due * (1 - keep) ** 2)[limits.case]
        due &= waste > _WORTH_ASKING * (paradata.settings.budget or 0)
        for nth in np.unique(number[due]):
            case, phase = np.flatnonzero(due & (number == nth)), CALLBACKS + f" {nth}" * bool(nth > 1)
            drawn = subsample(_lots(paradata, phase)[case], keep[case])
            parts.append((case, np.full(len(case), phase), drawn.kept, drawn.probability))
    return Draw(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _by_unit(paradata: Paradata, probability: np.ndarray, among: np.ndarray) -> np.ndarray:
    """One probability for each stratum or cluster, if the study asks for that."""
    cases, by = paradata.snapshot.records.cases, paradata.settings.subsample.by
    if by == "case":
        return probability
    unit = own_cluster(cases) if by == "cluster" else cases["stratum"].array.codes
    return (np.bincount(unit, probability * among) / np.maximum(np.bincount(unit, among), 1))[unit]


def stated_draw(paradata: Paradata, limits: Limits, situation: Situation, plan: Plan) -> Draw | None:
    """Each case enters each phase once, on the first day on which it is due and nothing protects it."""
    snapshot, settings, case = paradata.snapshot, paradata.settings, limits.case
    earlier, free, parts = snapshot.decided("draw"), situation.most.any(1) & ~limits.duties.protected, []
    for name, phase in settings.subsample.phases.items():
        if phase.selected:
            continue
        fraction = stated_fractions(snapshot.records, name, phase)[case]
        due = free & (situation.tries.sum(1) >= phase.after_attempts) & (fraction < 1)
        due &= ~np.isin(case, earlier.case[earlier.detail == name])
        due &= snapshot.as_of >= (phase.begins or snapshot.as_of)
        if phase.mode:
            mode = list(settings.modes).index(phase.mode)
            due &= (plan.next_mode == mode) | (situation.tries[:, mode] > 0)
        if due.any():
            drawn = subsample(_lots(paradata, name, whole_clusters=phase.whole_clusters)[case[due]], fraction[due])
            parts.append((case[due], np.full(due.sum(), name), drawn.kept, drawn.probability))
        free = free & ~due
    return Draw(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _lots(paradata: Paradata, phase: str, *, whole_clusters: bool | None = None) -> np.ndarray:
    seed, lot = paradata.settings.seed, paradata.snapshot.lots(paradata.settings.seed, f"draw {phase}")
    if not (paradata.settings.subsample.by == "cluster" if whole_clusters is None else whole_clusters):
        return lot
    clusters = paradata.snapshot.records.cases["cluster"].array
    shared = lots(fingerprints(pd.Index(clusters.categories)), seed, f"clusters {phase}")
    return np.where(clusters.codes >= 0, np.append(shared, 0)[clusters.codes], lot)
