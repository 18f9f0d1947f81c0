"""The list of actions, and the decisions that approval would record."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from adaptive.dispositions import NAMES
from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.households import what_is_due
from adaptive.fieldwork.treatments import Treated
from adaptive.models.call_sequence import call_sequence
from adaptive.models.hazard import Hazard
from adaptive.planning.control_group import propose_control
from adaptive.planning.day_list import DayList
from adaptive.planning.field_plan import FieldPlan
from adaptive.planning.periods import period_columns
from adaptive.planning.proposals import Proposed
from adaptive.planning.reasons import ACTIONS, CODE, STOP, Reason
from adaptive.rules.commitments import NO_TIME


def action_table(hazard: Hazard, planned: FieldPlan, now: DayList) -> pd.DataFrame:
    """A row for each open case: the attempts in their order, then the cases held, then those stopped."""
    snapshot, settings, call_history = (
        planned.paradata.snapshot,
        planned.paradata.settings,
        planned.paradata.call_history,
    )
    situation, plan, orders, order = planned.situation, planned.plan, planned.limits.orders, now.queue
    case, mode, outlook = situation.case[order], now.mode[order], situation.outlook(plan)
    reason = np.where(now.reason == CODE[Reason.OVERRIDE], len(Reason) + orders.reason, now.reason)
    reasons = [*(each.value for each in Reason), *(f"Override: {text}" for text in orders.reasons)]

    chance, cost = _of_today(replace(hazard, paradata=planned.paradata), planned, now)
    return pd.DataFrame(
        {
            "case_id": snapshot.records.cases["case_id"].array.take(case),
            "action": _labelled(now.action[order], ACTIONS),
            "mode": _labelled(mode, list(settings.modes)),
            "window": _labelled(now.window[order], list(settings.windows)),
            "reason": _labelled(reason[order], reasons),
            "interviewer": _labelled(now.interviewer[order], planned.limits.staff.owners.names),
            "rank": np.arange(1, len(case) + 1),
            **{name: values[order] for name, values in _instructions(planned, now).items()},
            "status": _labelled(snapshot.status[case], NAMES),
            "attempts_made": call_history.count[case],
            "last_attempt": snapshot.last_worked[case],
            "attempts_planned": plan.attempts.sum(1)[order],
            "chance_today": chance[order].round(4),
            "cost_today": cost[order].round(2),
            "chance_by_end": outlook.interviews.sum(1)[order].round(4),
            "cost_by_end": outlook.cost.sum(1)[order].round(2),
            "worth": _worth(planned)[order].round(2),
            "until_approved": _labelled(now.until_approved[order], ACTIONS),
        },
        copy=False,
    )


def _of_today(hazard: Hazard, planned: FieldPlan, now: DayList) -> np.ndarray:
    """The chance of an interview from today's attempts alone, and their cost. The plan's figures hold callbacks too."""
    paradata, prospects, found = planned.paradata, planned.situation.prospects, np.full((2, len(now.mode)), np.nan)
    for mode in np.unique(now.mode[now.mode >= 0]):
        rows = np.flatnonzero(now.mode == mode)
        case, count = planned.limits.case[rows], np.clip(now.attempts[rows], 1, prospects.cost.shape[1] - 1)
        history = paradata.call_history.next(
            case, now.mode[rows], now.window[rows], day_number(paradata.snapshot.as_of)
        )
        ahead, at = call_sequence(hazard, case, history, count.max(), hazard.coefficients()), (mode, count, rows)
        made, won = (each[..., 0].cumsum(0)[count - 1, np.arange(len(rows))] for each in (ahead.made, ahead.interview))
        later = paradata.prices.of_work(mode, prospects.attempts[at] - made, prospects.interviews[at] - won)
        found[:, rows] = won, prospects.cost[at] - later
    return found


def _worth(planned: FieldPlan) -> np.ndarray:
    """Blank where the policy gives none, or where money is no limit and so puts no price on an interview."""
    worth, dearest = planned.plan.worth, planned.situation.prospects.cost.max(initial=1)
    return np.full(len(planned.mode), np.nan) if worth is None else np.where(worth < 1e6 * dearest, worth, np.nan)


def _labelled(codes: np.ndarray, labels: Sequence[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, dtype=_categories(tuple(labels)), validate=False)


@lru_cache(32)
def _categories(labels: tuple[str, ...]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(pd.Index(labels, dtype="str"))


def _instructions(planned: FieldPlan, now: DayList) -> dict[str, Any]:
    """The columns that only some studies need."""
    paradata, limits = planned.paradata, planned.limits
    snapshot, settings, rules = paradata.snapshot, paradata.settings, paradata.settings.rules
    rows, made, columns = np.arange(len(now.mode)), now.mode >= 0, dict[str, Any]()
    columns |= what_is_due(snapshot, settings, limits.case) | period_columns(snapshot, limits.case)
    if settings.calls.appointment:
        columns["appointment"] = limits.booked.time
    if rules.calling_hours or rules.local_zone or rules.cooling_off_hours:
        columns["not_before"], columns["not_after"] = _clock(planned, now)
    if settings.attempts_per_day > 1:
        columns["attempts_today"] = now.attempts
    if rules.contact_points:
        columns["contact_point"] = _labelled(
            np.where(made, limits.points.best[rows, now.mode], -1), limits.points.names
        )
    if rules.modes_in_order:
        last = paradata.call_history.latest(paradata.attempts.mode, -1)[limits.case]
        columns["close_mode"] = _labelled(np.where(last < now.mode, last, -1), list(settings.modes))
    if settings.treatments:
        treated = Treated.of(snapshot, settings)
        given_today = treated.given & (treated.since == day_number(snapshot.as_of))
        new = given_today[limits.case] & (now.action != STOP)[:, None]
        columns["treatment"] = _labelled(np.where(new.any(1), new.argmax(1), -1), list(settings.treatments))
    if settings.control:
        columns["control"] = limits.duties.control
    return columns


def _clock(planned: FieldPlan, now: DayList) -> tuple[np.ndarray, np.ndarray]:
    """Between which times, on the study's clock, each attempt may be made; and until when a case is cooling off."""
    hours, booked, rows = planned.limits.time.hours, planned.limits.booked, np.arange(len(now.mode))
    called = (now.mode >= 0) & planned.paradata.predictors.led[now.mode] & ~booked.today
    opens, closes = hours.opens[rows, now.window], hours.closes[rows, now.window]
    if (undated := called & np.isnan(opens)).any():  # no window is named, so any that is open will do
        opens[undated], closes[undated] = np.nanmin(hours.opens[undated], 1), np.nanmax(hours.closes[undated], 1)
    minutes = np.where(called, [opens, closes], [np.where(hours.ready > 0, hours.ready, np.nan), opens * np.nan])
    offset = np.nan_to_num(60.0 * minutes.astype(float)).astype("timedelta64[s]")
    first, last = np.where(np.isnan(minutes), NO_TIME, np.datetime64(planned.paradata.snapshot.as_of, "s") + offset)
    return np.where(booked.fixed, booked.time, first), last


def proposals(planned: FieldPlan, now: DayList) -> pd.DataFrame:
    """The draw, treatments, control group, stops by score, stops to lift, and release of reserve sample."""
    snapshot, case, held = planned.paradata.snapshot, planned.limits.case, planned.paradata.snapshot.reserve
    stopped = snapshot.stopped[case]
    parts = [
        *planned.proposed,
        *propose_control(planned.paradata),
        Proposed("stop", case[(now.reason == CODE[Reason.HOPELESS]) & ~stopped]),
        Proposed("resume", case[stopped & (planned.mode >= 0)]),
    ]
    if (in_frame := snapshot.in_frame) is not None:
        parts = [replace(part, case=in_frame[part.case]) for part in parts]
    if held and planned.release:
        parts += [Proposed("release", held.batches[name], name) for name in planned.release.batches]
    return Proposed.table(parts, snapshot.as_of)
