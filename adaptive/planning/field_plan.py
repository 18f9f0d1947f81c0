"""From the fitted models to a plan that keeps every limit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from adaptive.estimation import FittedModels
from adaptive.fieldwork.treatments import Treated
from adaptive.models.paradata import Paradata
from adaptive.planning.aims import StudyPolicy
from adaptive.planning.control_group import usual_plan, usual_windows, with_control
from adaptive.planning.expected_yield import best_windows, situation_of
from adaptive.planning.proposals import Proposed
from adaptive.planning.reserve import advise_release
from adaptive.planning.subsampling import Draw, engine_draw, random_cut, stated_draw
from adaptive.planning.treatments import propose_treatments
from adaptive.results.compliance import ReserveAdvice
from adaptive.rules.enforcement import LEEWAY, cut_to_budget, sealed
from adaptive.rules.limits import Limits
from policies import Plan, Policy, Situation
from policies.pilot import pilot
from policies.random_cuts import RandomCut
from policies.situation import ExpectedYield

_CAPACITY_ROUNDS = 3


@dataclass(frozen=True)
class FieldPlan:
    """Arrays have a row for each open case."""

    paradata: Paradata  # as if today's draw and treatments were approved
    limits: Limits
    situation: Situation  # with the money and the attempts allowed before any draw or treatment proposed today
    plan: Plan
    mode: np.ndarray  # of the next attempt, or -1
    window: np.ndarray  # cases x modes: the best for today
    pilot: np.ndarray  # the mode to pilot, or -1
    draw: Draw | None = None
    proposed: tuple[Proposed, ...] = ()  # the draw and the treatments
    unapproved: FieldPlan | None = None  # the plan without them
    release: ReserveAdvice | None = None
    cut: RandomCut | None = None  # the random cuts that the plan foresees, today's aside

    @property
    def to_send(self) -> np.ndarray:
        """Cases x modes: the pieces whose lists go to the printer today."""
        mail, attempts = self.limits.time.mail, self.plan.attempts
        return mail.due & (attempts > 0) & (mail.invited | (attempts[:, 0] > 0))[:, None]

    @property
    def cases_reaching(self) -> np.ndarray:
        """Cases x modes: the chance that a case gets any attempt in each."""
        attempts = self.situation.prospects.attempts
        depth = np.minimum(self.cut.attempts if self.cut else self.plan.attempts, attempts.shape[1] - 1)
        whole = np.take_along_axis(attempts, depth.T[:, None], axis=1)[:, 0].T
        return np.minimum(self.outlook.attempts / np.maximum(whole, 1e-9), 1)

    @cached_property
    def outlook(self) -> ExpectedYield:
        """What is expected by the end, with any cases still to be released or dropped."""
        return self.cut.outlook if self.cut else self.situation.outlook(self.plan)


def make_plan(models: FittedModels, policy: Policy | None, *, foresee: bool = True) -> FieldPlan:
    """Plan, propose a draw and treatments, and plan again just as a review after their approval would.

    Without `foresee`, the plan's outlook may leave out the draws and releases of later days.
    """
    snapshot, chosen = models.snapshot, StudyPolicy(models) if policy is None else policy
    today = np.datetime64(snapshot.as_of, "s")

    def with_cut(models: FittedModels, planned: FieldPlan) -> FieldPlan:
        wanted = models.settings.plan.subsampling == "always" or (
            policy is None and models.settings.plan.aim == "error"
        )
        cut = random_cut(models, planned.limits, planned.situation, planned.window) if wanted else None
        spoils = cut and policy is None and StudyPolicy(models).spoiled_by(planned.situation, planned.plan, cut.outlook)
        return replace(planned, cut=None if spoils else cut)

    first = planned = with_cut(models, _plan(models, chosen))
    draw, proposed = None, []
    if first.limits.most_once_released.any() and not (snapshot.decided("treatment").day == today).any():
        # There is at most one draw a day, and none on records that are too old.
        if not first.limits.barriers.stale and not (snapshot.decided("draw").day == today).any():
            draw = (
                engine_draw(models.paradata, first.limits, first.situation, first.cut)
                if first.situation.budget != 0
                else None
            )
            draw = draw or stated_draw(models.paradata, first.limits, first.situation, first.plan)
        if draw:
            proposed.append(draw.proposed)
            models = _as_if_approved(models, proposed[-1])
            planned = _plan(models, chosen)
        if offers := propose_treatments(models.hazard, planned.limits, planned.situation, planned.plan, planned.window):
            proposed.append(offers)
            models = _as_if_approved(models, offers)
            planned = _plan(models, chosen)
    if proposed and foresee:
        planned = with_cut(models, planned)
    if snapshot.reserve:
        guarded = _guarded(chosen, models, planned.limits)
        planned = replace(planned, release=advise_release(models, planned.situation, planned.plan, guarded))
    if not proposed:
        return planned
    most = np.maximum(first.situation.most, planned.situation.most)
    situation = replace(first.situation, prospects=planned.situation.prospects, most=most)
    return replace(planned, situation=situation, draw=draw, proposed=tuple(proposed), unapproved=first)


def _as_if_approved(models: FittedModels, proposed: Proposed) -> FittedModels:
    paradata, snapshot = models.paradata, models.snapshot
    decisions = pd.concat([snapshot.decisions, Proposed.table([proposed], snapshot.as_of)], ignore_index=True)
    snapshot = snapshot.with_decisions(decisions)
    call_history = replace(paradata.call_history, treated=Treated.of(snapshot, paradata.settings))
    return models.with_paradata(replace(paradata, snapshot=snapshot, call_history=call_history))


def facts_for(models: FittedModels, limits: Limits) -> tuple[Situation, np.ndarray]:
    """What a policy is told, and the windows in which that takes the attempts to be made."""
    window = best_windows(models.hazard, limits) if limits.time.slots else np.full(limits.most.shape, -1)
    window = usual_windows(models.paradata, limits.case, limits.duties.control, limits.time.windows, window)
    return _told(models.paradata, limits, situation_of(models, limits, window)), window


def _plan(models: FittedModels, policy: Policy) -> FieldPlan:
    paradata = models.paradata
    limits = Limits.of(paradata)
    situation, window = facts_for(models, limits)
    trial = np.full(len(limits.case), -1)
    if not situation.most.any():
        nothing = Plan(np.zeros_like(limits.most), np.zeros(len(trial)), stop=np.zeros(len(trial), bool))
        return FieldPlan(paradata, limits, situation, nothing, trial, window, trial)

    plan = _guarded(policy, models, limits)(situation)
    if not limits.in_order:
        free = ~limits.duties.control & ~paradata.snapshot.stopped[limits.case]
        trial = pilot(replace(situation, most=situation.most * free[:, None]), plan, paradata.call_history.tries.sum(0))
    mode = np.where(trial >= 0, trial, plan.next_mode)
    if limits.duties.control.any():
        mode = np.where(limits.duties.control, replace(plan, order=None).next_mode, mode)
    planned = FieldPlan(paradata, limits, situation, plan, mode, window, trial)
    return replace(planned, mode=np.where(planned.to_send.any(1), planned.to_send.argmax(1), mode))


def _told(paradata: Paradata, limits: Limits, situation: Situation) -> Situation:
    """Add what a policy must know to plan within the rules: caps over all modes, their order, and further costs."""
    settings, rules, prospects = paradata.settings, paradata.settings.rules, situation.prospects
    load, room = limits.caps.load, limits.caps.room
    if limits.duties.owed.any() and not limits.duties.minimum.modes.all():
        load, room = np.vstack([load, -1.0 * limits.duties.minimum.modes]), np.column_stack([room, -limits.duties.owed])
    if (reminders := len(settings.mailings) - 1) > 0 and not limits.time.mail.invited.all():
        # No reminder without the invitation.
        pieces = np.r_[-reminders, np.ones(reminders), np.zeros(load.shape[1] - reminders - 1)]
        load, room = np.vstack([load, pieces]), np.column_stack([room, np.where(limits.time.mail.invited, np.inf, 0)])
    if len(load) > 1 or (room[:, 0] < limits.time.slots).any():
        situation = replace(situation, load=load, room=room)
    if limits.in_order:
        situation = replace(situation, order=np.arange(len(settings.modes)))
    if not rules.trip_cost and not settings.treatments:
        return situation

    cost = prospects.cost + limits.trip_shares.T[:, None].astype(np.float32) * prospects.attempts
    promised = [treatment.interview_cost for treatment in settings.treatments.values()]
    cost += Treated.of(paradata.snapshot, settings).given[limits.case] @ np.array(promised) * prospects.interviews
    return replace(situation, prospects=replace(prospects, cost=cost))


def _guarded(policy: Policy, models: FittedModels, limits: Limits) -> Policy:
    """The policy as it is really applied: never to the control group, and within the limits, money and staff."""
    paradata, roster = models.paradata, limits.staff.roster

    def within_money(situation: Situation, usual: Plan | None) -> Plan:
        answer = with_control(policy, situation, usual, limits.duties.control) if usual else policy(sealed(situation))
        plan = limits.enforce(answer)
        plan = replace(plan, attempts=np.minimum(plan.attempts, situation.most))
        if situation.budget is None or situation.outlook(plan).cost.sum() <= LEEWAY * situation.budget:
            return plan
        owed = np.where(
            limits.duties.control[:, None], plan.attempts, np.minimum(limits.owed_within(plan), plan.attempts)
        )
        return cut_to_budget(situation, plan, owed, situation.budget)

    def guarded(situation: Situation) -> Plan:
        usual = usual_plan(paradata, situation, limits.duties.control) if limits.duties.control.any() else None
        plan = within_money(situation, usual)
        # Staff time is rationed as money is: the policy is told how much can really be spent.
        for _ in range(_CAPACITY_ROUNDS if roster else 0):
            outlook, led = situation.outlook(plan), paradata.predictors.led
            needed, days = (roster.days_needed(outlook.attempts.sum(0) * led), roster.days.sum()) if roster else (0, 0)
            if needed <= LEEWAY * days:
                break
            money = outlook.cost.sum(0) @ np.where(led, days / needed, 1)
            usual = usual and usual_plan(paradata, situation, limits.duties.control, ration=money)
            plan = within_money(replace(situation, budget=money), usual)
        return plan

    return guarded
