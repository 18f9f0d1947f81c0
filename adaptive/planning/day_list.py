"""From the plan for all the days left to what is done today, by whom, and why."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adaptive.dispositions import NO_ANSWER, Disposition
from adaptive.fieldwork.calendar import DAY, spans, weekday, window_of
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.clock import respondent_time
from adaptive.fieldwork.history import REACHED
from adaptive.fieldwork.labels import own_cluster
from adaptive.planning.field_plan import FieldPlan
from adaptive.planning.pacing import beyond_pace, resting
from adaptive.planning.reasons import ATTEMPT, CODE, HOLD, STOP, Reason
from adaptive.rules.hours import LAST_WEEK
from adaptive.settings.protocol import WEEKDAYS

_SETTLED = 1 / 3  # of the period or the budget; before that, the models know too little to give a case up
_WELL_TRIED = 4  # attempts; early in the period, a case with fewer is held and not stopped


@dataclass(frozen=True)
class DayList:
    """A row for each open case. Codes are positions in ACTIONS, the modes, windows and owners' names, and Reason."""

    action: np.ndarray
    until_approved: np.ndarray
    mode: np.ndarray
    window: np.ndarray
    interviewer: np.ndarray
    attempts: np.ndarray  # at most, today
    reason: np.ndarray
    queue: np.ndarray  # the rows, most pressing first


def today(planned: FieldPlan) -> DayList:
    """Until approval, no case is newly dropped or stopped, and one that was stopped stays so."""
    now = meanwhile = _day(planned)
    if planned.unapproved:
        meanwhile = _day(planned.unapproved, like=now)
        own = now.action == ATTEMPT
        shown = ("mode", "window", "interviewer", "attempts")
        now = replace(now, **{name: np.where(own, getattr(now, name), getattr(meanwhile, name)) for name in shown})
    interim = np.where(meanwhile.reason == CODE[Reason.HOPELESS], HOLD, meanwhile.action)
    limits = planned.limits
    interim[planned.paradata.snapshot.stopped[limits.case] & ~limits.orders.attempt & ~limits.orders.hold] = STOP
    return replace(now, until_approved=interim)


def _first(lines: list[tuple[Any, int, Reason]], size: int) -> tuple[np.ndarray, np.ndarray]:
    """The action and reason of the first line that fits each case. The last line fits all."""
    line = np.empty(size, np.intp)
    for place in reversed(range(len(lines))):
        line[lines[place][0]] = place
    action, reason = np.array([[action, CODE[reason]] for _, action, reason in lines]).T
    return action[line], reason[line]


def _day(planned: FieldPlan, like: DayList | None = None) -> DayList:
    """A case that is attempted in `like` keeps the mode, window and interviewer that it has there."""
    paradata, limits = planned.paradata, planned.limits
    booked, rows = limits.booked, np.arange(len(limits.case))
    mode, window = planned.mode, planned.window[rows, planned.mode]
    tied = np.where(booked.live, booked.interviewer, -1)
    if like:
        same = (like.action == ATTEMPT) & (mode >= 0)
        mode, window = np.where(same, like.mode, mode), np.where(same, like.window, window)
        tied = np.where(same, like.interviewer, tied)
    led = paradata.predictors.led[mode]
    action, reason = _first([*_obstacles(planned, mode, window), *_grounds(planned, mode, window)], len(rows))
    count = _attempts_today(planned, mode, window)
    if like:
        count = np.where(same, like.attempts, count)

    def hold(which: np.ndarray, why: Reason) -> None:
        action[which], reason[which] = HOLD, CODE[why]

    # In the last week, a required window may not come round again.
    last_chance = (reason == CODE[Reason.MINIMUM_WINDOW]) & (limits.time.hours.left <= LAST_WEEK)
    promised, urgent = booked.today, booked.live | limits.orders.attempt | last_chance
    order, roster = _order(planned, mode), limits.staff.roster
    owner = np.where(tied >= 0, tied, limits.staff.owners.current[limits.case])
    slots = (
        limits.time.hours.left * paradata.settings.attempts_per_day
        if paradata.settings.periods
        else planned.situation.slots
    )
    hold(
        (action == ATTEMPT) & led & ~urgent & resting(paradata, planned.situation, planned.plan, slots), Reason.RESTING
    )
    queue = order[((action == ATTEMPT) & led)[order]]
    if not roster or np.isinf(roster.capacity[:, paradata.predictors.led]).any():
        later = beyond_pace(paradata, planned.situation, planned.plan, queue, owner, slots) & ~urgent[queue]
        hold(queue[later], Reason.LATER)
        queue = queue[~later]
    if roster:
        given = roster.share_out(queue, mode, count, booked=promised, tied=tied)
        owner[queue] = np.where((given >= 0) | promised[queue], given, owner[queue])
        hold(queue[(given < 0) & ~promised[queue]], Reason.NO_CAPACITY)
    if planned.situation.budget is not None:
        queue = order[(action == ATTEMPT)[order]]
        cost = _costs(planned, queue, mode[queue], count[queue])
        exempt = promised[queue] | limits.orders.fresh[queue] | (cost == 0)
        hold(queue[(np.cumsum(cost) > planned.situation.budget) & ~exempt], Reason.NO_MONEY)

    if booked.live.any():
        clocked = promised & (booked.time != booked.time.astype("datetime64[D]"))
        local = respondent_time(
            paradata.snapshot.records, paradata.settings, limits.case[clocked], booked.time[clocked]
        )
        window = np.where((promised | booked.undated) & (limits.orders.window < 0), -1, window)
        window[clocked] = window_of(local, paradata.settings)
    made = action == ATTEMPT
    order = order[np.argsort(action[order], kind="stable")]
    return DayList(
        action, action, np.where(made, mode, -1), np.where(made, window, -1), owner, count * made, reason, order
    )


def _obstacles(planned: FieldPlan, mode: np.ndarray, window: np.ndarray) -> list[tuple[Any, int, Reason]]:
    paradata, limits, hours = planned.paradata, planned.limits, planned.limits.time.hours
    snapshot, settings, orders, booked = paradata.snapshot, paradata.settings, limits.orders, limits.booked
    wanted, led, stopped = mode >= 0, paradata.predictors.led[mode], snapshot.stopped[limits.case]
    shut = led & np.isnan(hours.opens[np.arange(len(mode)), window])
    given_up, capped = _given_up(planned, ~wanted & ~stopped & limits.most.any(1) & ~limits.barriers.waiting)
    return [
        (limits.barriers.barred, STOP, Reason.BARRED),
        (orders.stop, STOP, Reason.OVERRIDE),
        (orders.hold, HOLD, Reason.OVERRIDE),
        (snapshot.held_back[limits.case] & ~orders.attempt, HOLD, Reason.HELD_BACK),
        ((snapshot.subsampling[limits.case] == 0) & ~orders.attempt, STOP, Reason.DROPPED),
        (snapshot.as_of > settings.end, HOLD, Reason.OVER),
        (booked.today & wanted, ATTEMPT, Reason.APPOINTMENT),
        (booked.fixed, HOLD, Reason.BOOKED),
        (planned.to_send.any(1), ATTEMPT, Reason.MAILING),
        (wanted & (mode < len(settings.mailings)), HOLD, Reason.NEXT_MAILING),
        (_elapsed(planned) < 0, HOLD, Reason.NOT_BEGUN),
        (stopped & ~wanted | given_up, STOP, Reason.HOPELESS),
        (limits.barriers.waiting & ~orders.fresh & ~booked.live, HOLD, Reason.WAITING),
        (limits.barriers.unserved, HOLD, Reason.NO_INTERVIEWER),
        (booked.live & ~limits.most.any(1), HOLD, Reason.EXHAUSTED),
        (limits.barriers.unreachable, STOP, Reason.UNREACHABLE),
        (~limits.most.any(1), STOP, Reason.EXHAUSTED),
        (not hours.working, HOLD, Reason.DAY_OFF),
        (hours.ready >= DAY, HOLD, Reason.COOLING),
        (capped, HOLD, Reason.STOP_CAP),
        (~wanted & (limits.barriers.stale | limits.barriers.unsynced), HOLD, Reason.STALE),
        (~wanted & (limits.duties.control | (planned.situation.budget == 0)), HOLD, Reason.NO_MONEY),
        (~wanted, HOLD, Reason.NOT_WORTH if planned.situation.budget is None else Reason.NOT_NOW),
        (shut & (hours.ready > 0), HOLD, Reason.COOLING),
        (shut, HOLD, Reason.CLOSED_TODAY),
        (_owed_another_window(planned, mode, window), HOLD, Reason.NEEDS_WINDOW),
    ]


def _grounds(planned: FieldPlan, mode: np.ndarray, window: np.ndarray) -> list[tuple[Any, int, Reason]]:
    paradata, limits, worth = planned.paradata, planned.limits, planned.plan.worth
    made, case, rows = paradata.attempts, limits.case, np.arange(len(mode))
    status, reached, tried_then = paradata.snapshot.status[case], *np.zeros((2, paradata.snapshot.size), bool)
    reached[made.case[REACHED[made.result]]] = True
    chosen = np.full(paradata.snapshot.size, -1, made.window.dtype)
    chosen[case] = window
    tried_then[made.case[made.window == chosen[made.case]]] = True
    required = limits.duties.minimum.by_window.any() and (window >= 0) & (
        limits.duties.minimum.by_window[rows, window] > 0
    )
    grounds = [
        (limits.booked.missed, Reason.MISSED),
        (limits.booked.undated, Reason.UNDATED),
        (limits.orders.attempt, Reason.OVERRIDE),
        (limits.duties.control, Reason.CONTROL),
        (planned.pilot >= 0, Reason.PILOT),
        (status == Disposition.UNTOUCHED, Reason.UNTOUCHED),
        (status == Disposition.APPOINTMENT, Reason.LAPSED),
        (required, Reason.MINIMUM_WINDOW),
        (limits.duties.owed > 0, Reason.MINIMUM),
        (limits.duties.floor, Reason.FLOOR),
        (
            bool(paradata.settings.screener)
            and paradata.snapshot.records.cases["screened"].to_numpy()[case] & (status != Disposition.REFUSAL),
            Reason.SCREENED,
        ),
        (status == Disposition.PARTIAL, Reason.PARTIAL),
        (worth is None, Reason.POLICY),
        (status == Disposition.REFUSAL, Reason.CONVERSION),
        (planned.situation.tries[rows, mode] == 0, Reason.NEW_MODE),
        (worth is not None and len(worth) > 0 and worth > 1.3 * np.median(worth), Reason.UNDER_REPRESENTED),
        (reached[case] & is_in(status, [Disposition.CONTACT, *NO_ANSWER]), Reason.WARM),
        ((window >= 0) & ~tried_then[case] & ~reached[case], Reason.NEW_WINDOW),
        (True, Reason.WORTHWHILE),
    ]
    return [(fits, ATTEMPT, reason) for fits, reason in grounds]


def _elapsed(planned: FieldPlan) -> np.ndarray | float:
    """The share of the field period that has gone; in a continuous survey, of each open case's own."""
    snapshot, settings = planned.paradata.snapshot, planned.paradata.settings
    if not snapshot.periods:
        return (snapshot.as_of - settings.start).days / ((settings.end - settings.start).days + 1)
    begins, ends = (each[planned.limits.case] for each in snapshot.own_period)
    return (snapshot.periods.today - begins) / (ends - begins + 1)


def _given_up(planned: FieldPlan, idle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The new stops by score, the least promising first; and those that the daily cap leaves for another day."""
    snapshot, settings, situation = planned.paradata.snapshot, planned.paradata.settings, planned.situation
    spent = situation.spent if settings.budget is None else settings.budget - (situation.budget or 0)
    well_tried = situation.tries.sum(1) >= _WELL_TRIED
    settled = (_elapsed(planned) >= _SETTLED) | (well_tried & (spent >= _SETTLED * (settings.budget or np.inf)))
    hopeless, capped = idle & np.asarray(planned.plan.stop) & settled, np.zeros(len(idle), bool)
    if settings.rules.max_stops_per_day is not None:
        done = (snapshot.decided("stop").day == np.datetime64(snapshot.as_of, "s")).sum()
        rows = np.flatnonzero(hopeless)
        chance = (situation.prospects.interviews[:, 1] * (situation.most.T > 0)).max(0)[rows]
        capped[rows[np.argsort(chance, kind="stable")[max(settings.rules.max_stops_per_day - done, 0) :]]] = True
    return hopeless & ~capped, capped


def _owed_another_window(planned: FieldPlan, mode: np.ndarray, window: np.ndarray) -> np.ndarray | bool:
    """Cases whose planned attempts are all needed for required windows that open on a later day."""
    limits, by_window = planned.limits, planned.limits.duties.minimum.by_window
    if not by_window.any():
        return False
    coming = np.zeros(by_window.shape[1], bool)
    for day in np.unique(weekday(limits.time.hours.days[1:])):
        coming[[place for place, _, _ in spans(planned.paradata.settings, WEEKDAYS[day])]] = True
    useful = (window >= 0) & (by_window[np.arange(len(mode)), window] > 0)
    none_spare = planned.plan.attempts @ limits.duties.minimum.modes <= by_window @ coming
    return limits.duties.minimum.modes[mode] & none_spare & ~useful & ~limits.booked.live & ~limits.orders.attempt


def _attempts_today(planned: FieldPlan, mode: np.ndarray, window: np.ndarray) -> np.ndarray:
    """One, unless the study allows more and the plan, the caps, the hours and an interviewer's day all have room."""
    settings, limits, rows = planned.paradata.settings, planned.limits, np.arange(len(mode))
    if settings.attempts_per_day == 1:
        return np.ones(len(mode), int)
    count = np.minimum(planned.plan.attempts[rows, mode], limits.points.left_on_best[rows, mode])
    count = np.minimum(count, settings.attempts_per_day)
    if wait := 60 * settings.rules.cooling_off_hours.get("noncontact", 0):
        count = np.fmin(count, np.ceil((limits.time.hours.closes - limits.time.hours.opens)[rows, window] / wait))
    if limits.staff.roster:
        count = np.minimum(
            count, np.where(limits.staff.roster.capacity > 0, limits.staff.roster.capacity, np.inf).min(0)[mode]
        )
    single = ~planned.paradata.predictors.led[mode] | limits.booked.live | limits.duties.minimum.by_window.any(1)
    return np.where(single, 1, np.maximum(count, 1)).astype(int)


def _order(planned: FieldPlan, mode: np.ndarray) -> np.ndarray:
    """Appointments, overrides and what is owed; then by priority. Where trips cost money, a cluster goes together."""
    paradata, limits, priority = planned.paradata, planned.limits, planned.plan.priority
    booked, trip = limits.booked, []
    lapsed = paradata.snapshot.status[limits.case] == Disposition.APPOINTMENT
    pressing = [
        booked.today,
        limits.orders.attempt,
        booked.live,
        lapsed & ~limits.duties.control,
        limits.duties.least > 0,
    ]
    tier = np.select(pressing, range(len(pressing)), len(pressing))
    if paradata.settings.rules.trip_cost:
        cluster = own_cluster(paradata.snapshot.records.cases)[limits.case]
        best = np.full(cluster.max(initial=0) + 1, -np.inf)
        np.maximum.at(best, cluster[mode >= 0], priority[mode >= 0])
        trip = [cluster, -best[cluster]]
    clock = [np.where(booked.today, booked.time.view(np.int64), 0)] if booked.today.any() else []
    return np.lexsort((-priority, *trip, *clock, tier))


def _costs(planned: FieldPlan, queue: np.ndarray, mode: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The expected cost of each attempt in the queue. The first in a cluster bears the whole trip."""
    settings, prospects, case = planned.paradata.settings, planned.situation.prospects, planned.limits.case[queue]
    at = mode, np.minimum(count, prospects.cost.shape[1] - 1), queue
    cost = prospects.cost[at].astype(float)
    for name, price in settings.rules.trip_cost.items():
        place = list(settings.modes).index(name)
        rows = np.flatnonzero(mode == place)
        _, first, trip = np.unique(
            own_cluster(planned.paradata.snapshot.records.cases)[case[rows]], return_index=True, return_inverse=True
        )
        shares = planned.limits.trip_shares[queue[rows], place] * prospects.attempts[at][rows]
        cost[rows] += price * (np.arange(len(rows)) == first[trip]) - shares
    return cost
