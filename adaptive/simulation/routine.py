"""Fieldwork by a fixed routine in the agent-based model: each mode in turn, up to its cap, as staff allow."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.simulation.agents import AgentWorld, Channel
from adaptive.simulation.crew import Crew, assign, kilometres, rank_within
from adaptive.simulation.world import DAY, NO_TIME, Log, Round, luck

_CLOSING = [Disposition.REFUSAL, Disposition.UNABLE, Disposition.INELIGIBLE, Disposition.OPT_OUT]


@dataclass(frozen=True)
class Step:
    """One mode of the routine."""

    channel: Channel
    max_attempts: int
    rest_days: int  # from one of its attempts to the case's next
    attempt_cost: float
    interview_cost: float


def work_routine(world: AgentWorld, log: Log, steps: list[Step], crew: Crew, *, start: date, days: int) -> float:
    """Work the sample for some days, writing to the log. Returns the kilometres driven."""
    homes = world.households
    everyone, areas = np.arange(homes.size), len(homes.area_km)
    channel = np.array([step.channel for step in steps])
    rest = np.array([step.rest_days for step in steps])
    prices = np.array([[step.attempt_cost, step.interview_cost] for step in steps])
    capacity = np.select([channel == "visit", channel == "phone"], [crew.visits_a_day, crew.calls_a_day], homes.size)
    left = np.tile([step.max_attempts for step in steps], (homes.size, 1))
    left[np.ix_(~homes.frame["phone_known"].to_numpy(), channel == "phone")] = 0
    mode, ready_on = np.zeros(homes.size, int), np.zeros(homes.size, int)
    appointment, closed = np.full(homes.size, NO_TIME), np.zeros(homes.size, bool)
    driven = 0.0

    for elapsed in range(days):
        day = start + timedelta(elapsed)
        morning = np.datetime64(day, "s")
        booked = appointment >= morning
        mode = np.where(booked, mode, (left > 0).argmax(axis=1))
        is_open = ~closed & ~(log.answered_on < morning) & (booked | (left > 0).any(axis=1))
        staff = assign(homes, crew.post(np.bincount(homes.area[is_open], minlength=areas)))
        due = is_open & np.where(booked, appointment < morning + DAY, ready_on <= elapsed)
        case = everyone[due & ((staff >= 0) | (channel[mode] == "web"))]

        # Appointments come first; then interviewers take whole clusters, in an order that changes daily.
        case = case[np.lexsort((luck(world.seed + 2, homes.cluster[case], elapsed, 1)[0], ~booked[case]))]
        case = np.sort(case[rank_within(staff[case] * len(steps) + mode[case]) < capacity[mode[case]]])
        used = mode[case]
        hour = np.where(channel[used] == "web", 9.0, _calling_hour(luck(world.seed + 3, case, elapsed, 1)[0], day))
        hour = np.where(booked[case], (appointment[case] - morning) / np.timedelta64(1, "h"), hour)
        attempts = Round(day, case, used, hour, np.where(channel[used] == "web", -1, staff[case]))
        results = world.approach(attempts)

        km, visits = np.zeros(len(case)), channel[used] == "visit"
        if visits.any():
            km[visits] = kilometres(homes, crew.homes(areas), case[visits], attempts.interviewer[visits])
        driven += km.sum()
        cost = prices[used, 0] + prices[used, 1] * (results.result == Disposition.INTERVIEW) + crew.cost_per_km * km
        log.add(attempts, results, cost.round(2) if crew.cost_per_km else None)
        left[case, used] -= 1
        ready_on[case] = elapsed + rest[used]
        # No appointment is worked past the mode's cap.
        appointment[case] = np.where(left[case, used] > 0, results.appointment, NO_TIME)
        closed[case] = np.isin(results.result, _CLOSING)
    return float(driven)


def _calling_hour(lot: np.ndarray, day: date) -> np.ndarray:
    return 10 + 8 * lot if day.weekday() >= 5 else 9 + 12 * lot
