"""Today's action for each open case, with its reason, and the decisions that approval would record."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

import numpy as np
import pandas as pd

from adaptive.dispositions import NAMES, Disposition
from adaptive.fieldwork.attempts import day_number
from adaptive.models.hazard import Evidence
from adaptive.records import DECISION_COLUMNS, table
from adaptive.review.planning import Planned

ACTIONS = ("attempt", "hold", "stop")
ATTEMPT, HOLD, STOP = range(3)
_SETTLED = 1 / 3  # of the period or the budget; before that, the models know too little to give a case up


class Reason(Enum):
    WORTHWHILE = "Its chance of an interview is worth the cost."
    UNTOUCHED = "Not tried yet."
    UNDER_REPRESENTED = "Cases like this are short among the respondents, so its answers count for more."
    WARM = "Reached before, so a good chance of an interview."
    APPOINTMENT = "Has an appointment."
    PILOT = "Trial of a mode whose yield is not known yet."
    WAITING = "An answer to the last invitation may still come."
    CLOSED_TODAY = "No calling window is open today."
    LATER = "Planned for a later day."
    NOT_NOW = "The money buys more elsewhere. Kept in case some is left."
    OVER = "Fieldwork is over."
    NOT_BEGUN = "Fieldwork has not begun."
    HOPELESS = "Further attempts would cost far more than they would add."
    EXHAUSTED = "Has had all the attempts allowed."
    DROPPED = "Left out of the random subsample. The kept cases are weighted up for it."


@dataclass(frozen=True)
class Today:
    """A row for each open case. Codes are positions in ACTIONS, the settings' modes and windows, and Reason."""

    action: np.ndarray
    until_approved: np.ndarray
    mode: np.ndarray
    window: np.ndarray
    reason: np.ndarray


def today(evidence: Evidence, planned: Planned) -> Today:
    snapshot, settings = evidence.snapshot, evidence.settings
    limits, situation, plan = planned.limits, planned.situation, planned.plan
    case, rows = limits.case, np.arange(len(limits.case))
    mode = np.where(planned.pilot >= 0, planned.pilot, plan.next_mode)
    wanted, status = mode >= 0, snapshot.status[case]
    fallback = plan.modes_in_order[(limits.most[:, plan.modes_in_order] > 0).argmax(1)]
    mode = np.where(wanted, mode, fallback)
    window = planned.window[rows, mode]
    closed_today = evidence.predictors.led[mode] & (window < 0) & bool(settings.windows)
    elapsed = (snapshot.as_of - settings.start).days / ((settings.end - settings.start).days + 1)
    settled = elapsed >= _SETTLED or situation.spent >= _SETTLED * (settings.budget or np.inf)
    newly_dropped = np.zeros(len(case), bool) if planned.draw is None else ~planned.draw.kept
    worth = np.zeros(len(case)) if plan.worth is None else plan.worth
    typical = np.median(worth) if len(case) else 0.0

    # The first line that fits a case decides.
    lines = [
        (snapshot.subsampling[case] == 0, STOP, Reason.DROPPED),
        (limits.slots == 0, HOLD, Reason.OVER),
        (snapshot.as_of < settings.start, HOLD, Reason.NOT_BEGUN),
        (newly_dropped, STOP, Reason.DROPPED),
        (limits.waiting, HOLD, Reason.WAITING),
        (~limits.most.any(1), STOP, Reason.EXHAUSTED),
        (~wanted & (snapshot.stopped[case] | plan.stop & settled), STOP, Reason.HOPELESS),
        (~wanted, HOLD, Reason.NOT_NOW),
        (closed_today, HOLD, Reason.CLOSED_TODAY),
        (planned.pilot >= 0, ATTEMPT, Reason.PILOT),
        (status == Disposition.APPOINTMENT, ATTEMPT, Reason.APPOINTMENT),
        (_paced_out(evidence, planned, wanted & ~closed_today & ~limits.waiting), HOLD, Reason.LATER),
        (status == Disposition.UNTOUCHED, ATTEMPT, Reason.UNTOUCHED),
        (status == Disposition.CONTACT, ATTEMPT, Reason.WARM),
        (worth > 1.3 * typical, ATTEMPT, Reason.UNDER_REPRESENTED),
        (True, ATTEMPT, Reason.WORTHWHILE),
    ]
    line = np.array([np.broadcast_to(fits, len(case)) for fits, _, _ in lines]).argmax(0)
    action = np.array([action for _, action, _ in lines])[line]
    reason = np.array([list(Reason).index(reason) for _, _, reason in lines])[line]

    # Until approval, a case that is to be dropped or given up carries on, and one that was stopped stays so.
    given_up = reason == list(Reason).index(Reason.HOPELESS)
    carries_on = np.where(closed_today | limits.waiting, HOLD, ATTEMPT)
    until_approved = np.where((action == STOP) & (newly_dropped | given_up), carries_on, action)
    until_approved[snapshot.stopped[case]] = STOP
    shown = (action == ATTEMPT) | (until_approved == ATTEMPT)
    return Today(action, until_approved, np.where(shown, mode, -1), np.where(shown, window, -1), reason)


def _paced_out(evidence: Evidence, planned: Planned, ready: np.ndarray) -> np.ndarray:
    """In a long field period, leave for later what interviewers need not do today.

    The pace is the team's own on its busier recent days, or that which ends the plan in half the time left.
    """
    situation, plan, made = planned.situation, planned.plan, evidence.attempts
    led, later = evidence.predictors.led, np.zeros(len(ready), bool)
    if situation.slots <= 2 * plan.attempts.sum(1).max(initial=0):
        return later
    age = day_number(evidence.snapshot.as_of) - made.day[led[made.mode]]
    recent = np.quantile(np.bincount(age[age <= 14], minlength=15)[1:], 0.75)
    pace = max(recent, 2 * situation.outlook(plan).attempts[:, led].sum() / situation.slots)
    queue = np.flatnonzero(ready & led[plan.next_mode])
    later[queue[np.argsort(-plan.priority[queue], kind="stable")][int(np.ceil(pace)) :]] = True
    return later


def action_table(evidence: Evidence, planned: Planned, now: Today) -> pd.DataFrame:
    """Attempts first, appointments before the rest, then by what they buy for their cost."""
    snapshot, settings, ledger = evidence.snapshot, evidence.settings, evidence.ledger
    situation, plan = planned.situation, planned.plan
    booked = now.reason == list(Reason).index(Reason.APPOINTMENT)
    order = np.lexsort((-plan.priority, ~booked, now.action))
    case, mode, outlook = situation.case[order], now.mode[order], situation.outlook(plan)

    def labelled(codes: np.ndarray, labels: list[str] | tuple[str, ...]) -> pd.Categorical:
        return pd.Categorical.from_codes(codes, pd.Index(labels, dtype="str"), validate=False)

    def of_today(by_mode: np.ndarray) -> np.ndarray:
        return np.where(mode >= 0, by_mode[mode, 1, order], np.nan).astype(float)

    # The interviewer who had the case last, else the one it was issued to.
    issued, names = snapshot.records.cases["interviewer"].array, evidence.attempts.interviewers
    everyone = list(dict.fromkeys([*names, *issued.categories.tolist()]))
    first = np.append(pd.Index(everyone).get_indexer(issued.categories), -1)[issued.codes[case]]
    last = ledger.latest(evidence.attempts.interviewer, -1)[case]
    return pd.DataFrame(
        {
            "case_id": snapshot.records.cases["case_id"].array.take(case),
            "action": labelled(now.action[order], ACTIONS),
            "mode": labelled(mode, list(settings.modes)),
            "window": labelled(now.window[order], list(settings.windows)),
            "reason": labelled(now.reason[order], [reason.value for reason in Reason]),
            "interviewer": labelled(np.where(last >= 0, last, first), everyone),
            "rank": np.arange(1, len(case) + 1),
            "status": labelled(snapshot.status[case], NAMES),
            "attempts_made": ledger.count[case],
            "attempts_planned": plan.attempts.sum(1)[order],
            "chance_today": of_today(situation.prospects.interviews).round(4),
            "cost_today": of_today(situation.prospects.cost).round(2),
            "chance_by_end": outlook.interviews.sum(1)[order].round(4),
            "cost_by_end": outlook.cost.sum(1)[order].round(2),
            "worth": np.nan if plan.worth is None else plan.worth[order].round(2),
            "until_approved": labelled(now.until_approved[order], ACTIONS),
        },
        copy=False,
    )


def proposals(evidence: Evidence, planned: Planned, now: Today) -> pd.DataFrame:
    """The draw, the new stops by score, and the stops to lift."""
    case, stopped = planned.limits.case, evidence.snapshot.stopped[planned.limits.case]
    draw = planned.draw
    parts = {
        "draw": np.flatnonzero(draw.at_risk) if draw else np.zeros(0, int),
        "stop": np.flatnonzero((now.reason == list(Reason).index(Reason.HOPELESS)) & ~stopped),
        "resume": np.flatnonzero((now.action != STOP) & stopped & planned.plan.attempts.any(1)),
    }
    rows, kind = np.concatenate(list(parts.values())), np.repeat(list(parts), [len(part) for part in parts.values()])
    drawn = {}
    if draw:
        drawn = {
            "detail": np.where(kind == "draw", draw.phase, None),
            "probability": np.where(kind == "draw", draw.probability[rows], np.nan),
            "chosen": (kind == "draw") & draw.kept[rows],
        }
    day = np.full(len(rows), np.datetime64(evidence.snapshot.as_of, "s"))
    return table(DECISION_COLUMNS, case=case[rows], day=day, kind=kind, **drawn)
