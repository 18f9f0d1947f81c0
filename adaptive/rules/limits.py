"""What may be done with each open case."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.history import closing_results
from adaptive.fieldwork.treatments import control_group
from adaptive.models.paradata import Paradata
from adaptive.rules.commitments import Appointments, Overrides, barred
from adaptive.rules.contact_points import ContactPoints
from adaptive.rules.effort import Caps, Minimum, floor_cases, left_by_mode, reachable, trip_shares
from adaptive.rules.enforcement import checked
from adaptive.rules.hours import LAST_WEEK, Hours, silence
from adaptive.rules.mailings import MailingCalendar
from adaptive.rules.team import Owners, StaffRoster
from policies import Plan

_ANSWERS_IN = 0.7  # of those that an invitation brings; until then the case is left alone
_MAILED_ANSWERS_IN = 0.85  # the calendar times the pieces, so this delays only the dear move to an interviewer


@dataclass(frozen=True)
class Barriers:
    """What keeps a case from being worked, or from being given up, today."""

    barred: np.ndarray
    unreachable: np.ndarray  # lacks the contact details for every mode
    unserved: np.ndarray  # has attempts left, but only in modes in which no interviewer fits it
    waiting: np.ndarray  # for an answer to an invitation
    stale: bool  # the records are too old to stop or drop a case on
    unsynced: np.ndarray  # the same is true of its interviewer's


@dataclass(frozen=True)
class Duties:
    """What is owed to each case."""

    least: np.ndarray  # further attempts, in any mode
    owed: np.ndarray  # those of them that the minimum effort asks for, in the modes that count
    minimum: Minimum
    floor: np.ndarray  # it keeps its stratum or cluster at the floor
    control: np.ndarray  # it is in the control group
    protected: np.ndarray  # it may be neither stopped nor dropped


@dataclass(frozen=True)
class TimeLeft:
    hours: Hours
    windows: np.ndarray  # cases x windows: allowed today
    slots: int  # attempts that one case can still get
    mail: MailingCalendar


@dataclass(frozen=True)
class Staff:
    owners: Owners
    roster: StaffRoster | None


@dataclass(frozen=True)
class Limits:
    """A row for each open case."""

    case: np.ndarray
    most: np.ndarray  # cases x modes: further attempts allowed
    most_once_released: np.ndarray  # the same, were no case held back
    caps: Caps  # over all modes together, the time left included
    in_order: bool  # of the modes
    barriers: Barriers
    duties: Duties
    time: TimeLeft
    staff: Staff
    booked: Appointments
    orders: Overrides
    points: ContactPoints
    trip_shares: np.ndarray

    @classmethod
    def of(cls, paradata: Paradata) -> Limits:
        snapshot, settings, rules = paradata.snapshot, paradata.settings, paradata.settings.rules
        closes = closing_results(settings)
        never, ordered = barred(paradata), Overrides.of(paradata, closes)
        reopened = ordered.attempt & ~never & ~snapshot.responded
        case = np.flatnonzero((~is_in(snapshot.status, closes) | reopened) & ~snapshot.expired)
        never, orders, owners = never[case], ordered.take(case), Owners.of(paradata)
        held_back = snapshot.held_back[case] & ~orders.attempt
        idle = never | orders.hold | orders.stop | ((snapshot.subsampling[case] == 0) & ~orders.attempt & ~held_back)
        booked, hours = Appointments.of(paradata, case, void=never), Hours.of(paradata, case, excused=orders.fresh)
        points, caps = ContactPoints.of(paradata, case), Caps.of(paradata, case)

        mail = MailingCalendar.of(snapshot, settings, paradata.attempts, case)
        has_details = reachable(paradata, case) & points.usable
        possible = has_details & mail.possible
        most = np.minimum(left_by_mode(paradata, case), points.left) * (possible & ~idle[:, None])
        for mode in range(most.shape[1]):
            np.minimum(most[:, mode], caps.fitting(mode, caps.room), out=most[:, mode])
        roster, unserved = None, np.zeros(len(case), bool)
        if settings.team:
            roster, unserved = StaffRoster.of(paradata, settings.team, owners, case, hours.days), most.any(1)
            most *= roster.served | ~paradata.predictors.led
            unserved &= ~most.any(1)
        np.minimum(caps.room[:, 0], hours.slots(settings, day_number(snapshot.as_of)), out=caps.room[:, 0])
        slots = len(hours.days) * settings.attempts_per_day
        if snapshot.as_of <= settings.end and (booked.live | orders.attempt).any():
            _keep_commitments(paradata, case, most, caps, possible & ~idle[:, None], booked, orders)
            slots = max(slots, int(booked.fixed.any()))

        most_once_released, most = most, most * ~held_back[:, None]
        workable, minimum = most.any(1), Minimum.of(paradata, case)
        owed, floor = minimum.short * most[:, minimum.modes].any(1), floor_cases(paradata, case, workable)
        least = np.maximum(owed, workable & (booked.live | orders.attempt | floor))
        stale, unsynced = False, np.zeros(len(case), bool)
        if rules.stale_after_days:
            overall, quiet = silence(paradata)
            stale = overall >= rules.stale_after_days
            unsynced = np.append(quiet >= rules.stale_after_days, False)[owners.last[case]]
        control = control_group(paradata.snapshot, paradata.settings)[case]
        enough = _MAILED_ANSWERS_IN if settings.mailings and len(hours.days) > LAST_WEEK else _ANSWERS_IN
        waiting = paradata.call_history.latest(paradata.attempts.matured, 1.0)[case] < enough
        return cls(
            case=case,
            most=most,
            most_once_released=most_once_released,
            caps=caps,
            in_order=settings.modes_in_order,
            barriers=Barriers(never, ~has_details.any(1), unserved & ~workable, waiting, stale, unsynced),
            duties=Duties(least, owed, minimum, floor, control, protected=(least > 0) | control | unsynced),
            time=TimeLeft(hours, _windows_today(hours, minimum, owed, caps, orders), slots, mail),
            staff=Staff(owners, roster),
            booked=booked,
            orders=orders,
            points=points,
            trip_shares=trip_shares(paradata, case, most),
        )

    def enforce(self, answer: Any) -> Plan:
        """Bring any policy's answer within the limits on each case."""
        plan = checked(answer, *self.most.shape)
        plan = replace(plan, attempts=np.minimum(plan.attempts, self.most), order=None if self.in_order else plan.order)
        attempts = plan.attempts
        over = (attempts @ self.caps.load.T > self.caps.room).any(1)
        rows = np.flatnonzero(
            over | (attempts.sum(1) < self.duties.least) | (attempts @ self.duties.minimum.modes < self.duties.owed)
        )
        if len(rows):
            owed = self.owed_within(plan)[rows]
            attempts[rows] = self._add(rows, owed, attempts[rows], plan.modes_in_order, attempts[rows].sum(1))
        return replace(
            plan, stop=np.asarray(plan.stop) & ~attempts.any(1) & ~self.duties.protected & (not self.barriers.stale)
        )

    def owed_within(self, plan: Plan) -> np.ndarray:
        """Cases x modes: the attempts that are owed, as far as the caps allow, in the plan's modes where possible."""
        owed, rows, order = np.zeros_like(self.most), np.flatnonzero(self.duties.least), plan.modes_in_order
        wanted, most, counted = plan.attempts[rows], self.most[rows], order[self.duties.minimum.modes[order]]
        got = owed[rows]
        for source in (wanted, most):
            got = self._add(rows, got, source, counted, self.duties.owed[rows])
        # Where burden points run out first, the lightest modes may still reach the minimum.
        lightest = counted[np.argsort(self.caps.load[-1, counted], kind="stable")]
        light = self._add(rows, owed[rows], most, lightest, self.duties.owed[rows])
        got = np.where((light.sum(1) > got.sum(1))[:, None], light, got)
        for source in (wanted, most):
            got = self._add(rows, got, source, order, self.duties.least[rows])
        owed[rows] = got
        return owed

    def _add(
        self, rows: np.ndarray, got: np.ndarray, wanted: np.ndarray, modes: np.ndarray, total: np.ndarray
    ) -> np.ndarray:
        """Raise `got` toward `wanted`, mode by mode, up to a total and as far as there is room."""
        got = got.copy()
        for mode in modes:
            fits = self.caps.fitting(mode, self.caps.room[rows] - got @ self.caps.load.T)
            got[:, mode] += np.maximum(np.min([wanted[:, mode] - got[:, mode], total - got.sum(1), fits], axis=0), 0)
        return got


def _keep_commitments(
    paradata: Paradata,
    case: np.ndarray,
    most: np.ndarray,
    caps: Caps,
    possible: np.ndarray,
    booked: Appointments,
    orders: Overrides,
) -> None:
    """Narrow `most` to the mode that was agreed or ordered. A promise or a new order gets one attempt past the caps."""
    rows = np.flatnonzero((booked.live | orders.attempt) & possible.any(1))
    offered = np.array([mode.max_attempts != 0 for mode in paradata.settings.modes.values()])
    live, led, modes = booked.live[rows, None], paradata.predictors.led, np.arange(len(offered))
    passes = booked.fixed[rows] | orders.fresh[rows]
    asked = modes == orders.mode[rows, None]
    allowed = possible[rows] & ((most[rows] > 0) | (passes[:, None] & (offered | asked)))
    usual = np.where(booked.live, booked.mode, paradata.call_history.latest(paradata.attempts.mode, 0)[case])[
        rows, None
    ]
    preferences = [
        asked & ~booked.fixed[rows, None],
        live & led,
        live & (modes == usual),
        most[rows] > 0,
        modes == usual,
    ]
    mode = (allowed * (1 + sum(each * 2.0**-place for place, each in enumerate(preferences)))).argmax(1)
    # An order that names no mode leaves the choice to the plan, while there is a choice.
    narrowed = allowed.any(1) & (booked.live[rows] | (asked & allowed).any(1) | ~most[rows].any(1))
    most[rows[narrowed]] = ((modes == mode[:, None]) * np.maximum(most[rows], 1))[narrowed]
    passes &= allowed.any(1)
    caps.room[rows[passes]] = np.maximum(caps.room[rows[passes]], caps.load.T[mode[passes]])


def _windows_today(hours: Hours, minimum: Minimum, owed: np.ndarray, caps: Caps, orders: Overrides) -> np.ndarray:
    """The open windows; only the required ones, once the attempts owed or the time leave no room for others."""
    windows = ~np.isnan(hours.opens[:, :-1])
    if minimum.by_window.any():
        required, count = windows & (minimum.by_window > 0), minimum.by_window.sum(1)
        pressing = (np.minimum(owed, caps.room[:, 0]) <= count) | (hours.left <= LAST_WEEK)
        windows = np.where((pressing & required.any(1) & (orders.window < 0))[:, None], required, windows)
    if (orders.window >= 0).any():
        windows &= (orders.window < 0)[:, None] | (np.arange(windows.shape[1]) == orders.window[:, None])
    return windows
