"""The policy that study.toml asks for, and how its targets stand."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from adaptive.estimation import FittedModels
from adaptive.models.predictors import Stage
from adaptive.planning.expected_yield import drawn_outlook, some_worked
from adaptive.planning.target_domains import Domains
from policies import Plan, Situation, allocate
from policies.aims import MostResponse, balance
from policies.situation import ExpectedYield
from policies.targets import Offers, Requirement, meet

_DRAWS, _CASES = 32, 400
_ROUNDS = 6
# The model's relative error in a group is known from the draws to about an eighth. It moves less than that when this
# share of the group's interviews come from other cases or modes, so such a plan needs no draws of its own.
_ALIKE = 0.25


@dataclass(frozen=True)
class _Redrawn:
    """Some of the cases to be worked, and their chances of an interview under draws from the response model."""

    rows: np.ndarray
    chances: np.ndarray
    expected: np.ndarray  # the plan's interviews, as open cases x modes

    def serves(self, expected: np.ndarray, needs: list[Requirement]) -> bool:
        moved, whole = np.abs(expected - self.expected).sum(1), expected.sum(1)
        return all((each.gain(moved) <= _ALIKE * each.gain(whole)).all() for each in needs)


@dataclass(frozen=True)
class StudyPolicy:
    """A policy: the study's aim, bent to meet its targets."""

    models: FittedModels

    @cached_property
    def targets(self) -> list[Domains]:
        return [Domains.of(target, self.models) for target in self.models.settings.plan.targets]

    def __call__(self, situation: Situation) -> Plan:
        planning = self.models.settings.plan
        free = self._without_targets(situation)
        pursued = [each for each in self.targets if each.target.pursue]
        # Until every target can be foreseen, the cheapest way to meet them is not known either.
        thrifty = planning.aim == "cost" and all(each.known for each in pursued)
        pursued = [each for each in pursued if each.known]
        if not pursued and not planning.next_wave_worth:
            return free
        expected = situation.outlook(free).interviews
        redrawn, interviews = None, expected.sum(1)
        needs = self._requirements(situation, interviews, None, pursued)
        # The model's error only widens the margins, so it is worked out for a plan that could otherwise stand.
        if not thrifty and not planning.next_wave_worth and (planning.assurance < 0.5 or _met(needs, interviews)):
            redrawn = self._redrawn(situation, free, expected)
            if _met(needs := self._requirements(situation, interviews, redrawn, pursued), interviews):
                return free
        offers = Offers.of(situation)
        worth = np.zeros(len(situation.case)) if thrifty or free.worth is None else free.worth
        worth = worth + planning.next_wave_worth
        plan = offers.plan(meet(offers, needs, worth, situation.budget), free.stop)
        # Credits and margins were those of another plan, so go round until plan and targets agree.
        for done in range(_ROUNDS if pursued else 0):
            expected = situation.outlook(plan).interviews
            if not (redrawn and redrawn.serves(expected, needs)):
                redrawn = self._redrawn(situation, plan, expected)
            interviews = expected.sum(1)
            before, needs = needs, self._requirements(situation, interviews, redrawn, pursued)
            if all(_agree(old, new, interviews) for old, new in zip(before, needs, strict=True)):
                break
            needs = [_blend(old, new, interviews, 0.5 ** (done + 1)) for old, new in zip(before, needs, strict=True)]
            plan = offers.plan(meet(offers, needs, worth, situation.budget), free.stop)
        return plan

    def spoiled_by(self, situation: Situation, plan: Plan, outlook: ExpectedYield) -> bool:
        """Whether a target that is pursued would be missed were the work cut to this outlook."""
        pursued = [each for each in self.targets if each.target.pursue and each.known]
        if self.models.settings.plan.subsampling == "always" or not pursued:
            return False
        interviews, chance = outlook.interviews.sum(1), situation.outlook(plan).interviews.sum(1)
        needs = (_need(each, situation, chance)[0] for each in pursued)
        return any((each.gain(interviews) < each.needed).any() for each in needs)

    def _without_targets(self, situation: Situation) -> Plan:
        aim, sample = self.models.settings.plan.aim, situation.sample
        if aim == "balance":
            return balance(situation)
        if aim in ("response_rate", "weighted_response_rate"):
            counts = np.ones(len(sample.weight)) if aim == "response_rate" else sample.weight
            budget = np.inf if situation.budget is None else situation.budget
            return allocate(replace(situation, budget=budget), MostResponse(counts))
        return allocate(situation)

    def _requirements(
        self, situation: Situation, chance: np.ndarray, redrawn: _Redrawn | None, targets: list[Domains]
    ) -> list[Requirement]:
        z = ndtri(self.models.settings.plan.assurance)
        gaps = (_gap(each, situation, chance, redrawn) for each in targets)
        return [replace(each, margin=z * each.margin) for each in gaps]

    def gaps(self, situation: Situation, plan: Plan, targets: list[Domains]) -> list[Requirement]:
        """What each target still needs, with a margin of one standard deviation of what this plan would bring."""
        if not targets:
            return []
        redrawn = self._redrawn(situation, plan, situation.outlook(plan).interviews)
        return [_gap(each, situation, redrawn.expected.sum(1), redrawn) for each in targets]

    def _redrawn(self, situation: Situation, plan: Plan, expected: np.ndarray) -> _Redrawn:
        few = some_worked(situation, plan, _CASES)
        case, attempts = situation.case[few], plan.attempts[few]
        any_window = np.full(attempts.shape, -1)
        drawn = drawn_outlook(self.models.hazard, case, attempts, plan.modes_in_order, any_window, self._draws)
        return _Redrawn(few, drawn[0], expected)

    @cached_property
    def _draws(self) -> dict[Stage, np.ndarray]:
        return self.models.hazard.coefficients(np.random.default_rng(self.models.settings.seed), _DRAWS)


def _need(domains: Domains, situation: Situation, chance: np.ndarray) -> tuple[Requirement, np.ndarray]:
    """What a target still needs if open cases respond with these chances; and the error in the goal itself."""
    standing, case = domains.standing(situation.sample, situation.eventual(chance)), situation.case
    needed = standing.total - domains.sum(standing.credit * situation.sample.responded)
    doubt = standing.doubt * np.where(np.isfinite(standing.total), standing.total, 0)
    return Requirement(domains.group[case], standing.credit[case], needed), doubt


def _gap(domains: Domains, situation: Situation, chance: np.ndarray, redrawn: _Redrawn | None) -> Requirement:
    need, goal = _need(domains, situation, chance)
    luck = need.gain(need.credit * chance * (1 - chance))
    shared = _shared_error(need.group[redrawn.rows], redrawn.chances, len(need.needed)) if redrawn else 0
    model = shared * need.gain(chance) ** 2
    spread = np.sqrt(luck + model + goal**2)
    return replace(need, margin=spread if domains.target.outcome else spread * (need.needed > 0))


def _met(needs: list[Requirement], interviews: np.ndarray) -> bool:
    return all((each.gain(interviews) >= each.needed + each.margin).all() for each in needs)


def _agree(old: Requirement, new: Requirement, interviews: np.ndarray) -> bool:
    """Whether a plan stands alike under both, to within a tenth of the margin or half an interview."""
    with np.errstate(invalid="ignore"):
        change = np.subtract(*(each.gain(interviews) - each.needed - each.margin for each in (old, new)))
    return not (np.abs(change) > np.maximum(0.1 * np.asarray(new.margin), 0.5 * np.median(new.credit))).any()


def _blend(old: Requirement, new: Requirement, interviews: np.ndarray, pace: float) -> Requirement:
    """The new gap, with credits only part of the way there: a group that is favoured loses credit, and would swing."""
    blended = replace(new, credit=old.credit + pace * (new.credit - old.credit))
    return replace(blended, needed=new.needed + blended.gain(interviews) - new.gain(interviews))


def _shared_error(group: np.ndarray, drawn: np.ndarray, groups: int) -> np.ndarray:
    """The relative variance of each group's interviews over the draws; the others' median where few cases show it."""
    draws = drawn.shape[1]
    cell = (group * draws)[:, None] + np.arange(draws)
    totals = np.bincount(cell.ravel(), drawn.ravel(), groups * draws).reshape(groups, draws)
    relative = totals.var(1, ddof=1) / np.maximum(totals.mean(1), 1e-9) ** 2
    shown = np.bincount(group, minlength=groups) >= 3
    return np.where(shown, relative, np.median(relative[shown]) if shown.any() else relative.max())
