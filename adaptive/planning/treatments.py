"""Incentives and letters: tried on a random share, then offered where the response model says that they pay."""

from __future__ import annotations

from dataclasses import astuple, replace

import numpy as np

from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.treatments import NEVER, Treated
from adaptive.models.hazard import Hazard
from adaptive.models.paradata import Paradata
from adaptive.models.predictors import CONTACT, INTERVIEW
from adaptive.planning.control_group import contrast, ratio
from adaptive.planning.expected_yield import prospects
from adaptive.planning.proposals import Proposed
from adaptive.results.compliance import Contrast, TreatmentEffect
from adaptive.rules.limits import Limits
from adaptive.weighting.intervals import Z95
from policies import Plan, Situation
from policies.menu import Menu

_ON_TRIAL, _OFFERED = 0.5, 0.9  # chances of being given it; a tenth is always left out, so that learning goes on
# Of the money left, for one day's treatments: what pays is judged at today's price of money, which spending raises.
_DAILY_SHARE = 0.25


def propose_treatments(
    hazard: Hazard, limits: Limits, situation: Situation, plan: Plan, window: np.ndarray
) -> Proposed | None:
    """Today's lotteries. A case is in each treatment's once, and in at most one a day."""
    snapshot, settings, case = hazard.paradata.snapshot, hazard.paradata.settings, limits.case
    if not settings.treatments or limits.barriers.stale:
        return None
    treated, money = Treated.of(snapshot, settings), np.inf if situation.budget is None else situation.budget
    free = (
        situation.most.any(1)
        & ~limits.duties.control
        & ~limits.booked.live
        & ~limits.barriers.waiting
        & (limits.time.hours.ready <= 0)
    )
    names, probability, chosen = np.full(len(case), "", object), np.zeros(len(case)), np.zeros(len(case), bool)
    for place, (name, treatment) in enumerate(settings.treatments.items()):
        due = free & (treated.since[case, place] == NEVER) & (situation.tries.sum(1) >= treatment.after_attempts)
        if not due.any() or not limits.time.hours.working or snapshot.as_of < (treatment.begins or snapshot.as_of):
            continue
        if _on_trial(hazard.paradata, treated, place):
            lot, chance = snapshot.lots(settings.seed, f"trial {name}")[case], _ON_TRIAL
            rows = np.flatnonzero(due & plan.attempts.any(1) & (lot < treatment.trial_share / _ON_TRIAL))
            rows = rows[np.argsort(lot[rows])]
        else:
            rows, chance = np.flatnonzero(due), _OFFERED
            gain = _gain(hazard, situation, plan, window, rows, place)
            rows = rows[np.argsort(-gain, kind="stable")[: np.count_nonzero(gain > 0)]]
        # Who enters is settled before the lots are looked at, and as if all of them won.
        rows = rows[(1 + np.arange(len(rows))) * treatment.cost <= _DAILY_SHARE * money / len(settings.treatments)]
        names[rows], probability[rows], free[rows] = name, chance, False
        chosen[rows] = snapshot.lots(settings.seed, f"treatment {name}")[case[rows]] < chance
    entered = names != ""
    return (
        Proposed("treatment", case[entered], names[entered], probability[entered], chosen[entered])
        if entered.any()
        else None
    )


def _tested(paradata: Paradata, treated: Treated, place: int) -> int:
    """Cases that were given the treatment and then had an attempt whose result is in."""
    made = paradata.attempts
    after = treated.given[made.case, place] & (made.day >= treated.since[made.case, place]) & (made.matured > 0.5)
    return len(np.unique(made.case[after]))


def _on_trial(paradata: Paradata, treated: Treated, place: int) -> bool:
    return _tested(paradata, treated, place) < list(paradata.settings.treatments.values())[place].trial_cases


def _gain(
    hazard: Hazard, situation: Situation, plan: Plan, window: np.ndarray, rows: np.ndarray, place: int
) -> np.ndarray:
    """The profit of each case's best attempts with the treatment, less that without it and less its cost."""
    paradata, case = hazard.paradata, situation.case[rows]
    treatment, outlook = list(paradata.settings.treatments.values())[place], situation.outlook(plan)
    # A policy that names no worth is taken to value an interview at what it pays for one on average.
    worth = np.full(len(rows), outlook.cost.sum() / max(outlook.interviews.sum(), 1e-9))
    worth = worth if plan.worth is None else plan.worth[rows]
    part = replace(situation, most=situation.most[rows], least=situation.least[rows])
    part = replace(part, room=None if situation.room is None else situation.room[rows])
    profit = []
    for given in (False, True):
        treated = Treated.of(paradata.snapshot, paradata.settings)
        treated.since[case, place], treated.given[case, place] = day_number(paradata.snapshot.as_of), given
        supposed = replace(
            hazard, paradata=replace(paradata, call_history=replace(paradata.call_history, treated=treated))
        )
        ahead = prospects(supposed, case, window[rows], part.most.max(0))
        ahead = replace(ahead, cost=ahead.cost + given * treatment.interview_cost * ahead.interviews)
        menu = Menu.of(replace(part, prospects=ahead))
        interviews, cost = menu.expected(menu.choose(worth))
        profit.append(worth * interviews - cost)
    return profit[1] - profit[0] - treatment.cost


def treatment_summary(hazard: Hazard, proposed: tuple[Proposed, ...]) -> dict[str, TreatmentEffect]:
    paradata, summary = hazard.paradata, {}
    snapshot, treated = paradata.snapshot, Treated.of(paradata.snapshot, paradata.settings)
    today = next((each for each in proposed if each.kind == "treatment"), None)
    for place, (name, treatment) in enumerate(paradata.settings.treatments.items()):
        given, chance = treated.given[:, place], treated.probability[:, place]
        compared = (treated.since[:, place] != NEVER) & ~given
        # Weighting each arm by the other's chance makes them alike although the lotteries' odds differ.
        arms = [
            ratio(snapshot.responded[rows] * w[rows], w[rows]) for rows, w in ((given, 1 - chance), (compared, chance))
        ]
        odds = {}
        for stage in (CONTACT, INTERVIEW):
            posterior = hazard.posteriors[stage]
            at = posterior.prior.names.index(f"treatment[{name}]")
            limits = np.exp(posterior.mean[at] + posterior.sd[at] * np.array([0, -Z95, Z95]))
            odds[stage.name] = Contrast(*limits)
        tested, effect = _tested(paradata, treated, place), contrast(*arms)
        on_trial = tested < treatment.trial_cases
        message = f"On trial: {tested:,} of the {treatment.trial_cases:,} cases needed have been approached with it."
        if not on_trial:
            message = "Offered where it pays."
            if np.isfinite(effect.lower):
                told = "It has changed response by {:+.1f} points (95% interval {:+.1f} to {:+.1f})."
                message = f"{told.format(*(100 * each for each in astuple(effect)))} {message}"
        summary[name] = TreatmentEffect(
            status="trial" if on_trial else "learned",
            given=given.sum(),
            compared=compared.sum(),
            proposed=np.sum((today.detail == name) & today.chosen) if today else 0,
            cost=given @ (treatment.cost + treatment.interview_cost * snapshot.responded),
            response_given=arms[0][0],
            response_compared=arms[1][0],
            effect=effect,
            odds_ratio=odds,
            message=message,
        )
    return summary
