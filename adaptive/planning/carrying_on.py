"""Where fieldwork ends if the team goes on as it has: at its own pace, and with its own habit of giving up.

Every case is followed through the modes in turn, each attempt being made with the chance that the team's record
gives it. That demand is then fitted into the days, the team's pace and the money that are left.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.history import closing_results
from adaptive.models.call_sequence import call_sequence
from adaptive.models.hazard import Hazard
from adaptive.models.one_stage import LAST_RESULT
from adaptive.models.predictors import Stage
from adaptive.models.team import Pace, Persistence, result_class, workload

_MODEL_DRAWS, _CASES, _CASES_A_DRAW = 48, 1200, 40
_HORIZON, _LONGEST = 20, 400  # attempts in a mode, and working days
_USUAL_DEPTH = 6  # attempts, after which a mode with a far limit is taken to hand over to the next


@dataclass(frozen=True)
class _Demand:
    """What some cases would bring, as callbacks x draws."""

    attempts: np.ndarray
    interviews: np.ndarray
    mode: np.ndarray  # of each callback
    position: np.ndarray  # how many waits lie before it


def carried_on(
    hazard: Hazard,
    available: np.ndarray,
    days: int,
    budget: float | None,
    count: int,
    rng: np.random.Generator,
    *,
    team_share: float = 1.0,
) -> np.ndarray:
    """Draws of the interviews, attempts and cost still to come. `available` is cases x modes: what may be tried."""
    paradata, call_history = hazard.paradata, hazard.paradata.call_history
    ended = [each for each in closing_results(paradata.settings) if each != Disposition.REFUSAL]
    available = available & ~is_in(paradata.snapshot.status, ended)[:, None]
    if not days or not available.any() or budget == 0:
        return np.zeros((3, count))
    pace, persistence, hazard = Pace.of(paradata), Persistence.fit(paradata), hazard.with_unseen_filled(rng)
    # Until a whole week has been seen, the team may yet take weekends off.
    share = np.minimum(pace.working_share, rng.uniform(5 / 7, 1.15, count) if pace.days_seen < 7 else 1)
    left = np.broadcast_to(np.clip(days * share, 1, _LONGEST), count).astype(float)
    longest = int(np.ceil(left.max()))
    varied = hazard.coefficients(rng, _MODEL_DRAWS), persistence.draws(rng, _MODEL_DRAWS)
    begun, fresh = (
        _with_doubt(hazard, persistence, np.flatnonzero(available.any(1) & which), available, longest, varied, count)
        for which in (call_history.count > 0, call_history.count == 0)
    )
    gaps, waits = np.pad(persistence.gaps, (0, longest)), int(max(begun.position.max(), fresh.position.max()))
    # A case under way has served part of its wait. What is left of it has the distribution of a renewal process's.
    rest = np.append(0, np.cumsum(gaps[::-1])[-2::-1]) / (gaps @ np.arange(len(gaps)))
    timing = tuple(_timing(first[: longest + 1], gaps, waits) for first in (rest, np.eye(1, longest + 1)[0]))
    daily, first_share = team_share * pace.draws(rng, count), pace.first_share * rng.random(count)

    for _ in range(1 if budget is None else 4):
        begun_made, fresh_made = _within_capacity(begun, fresh, workload(paradata), timing, left, daily, first_share)
        totals = np.zeros((3, count))
        for demand, made in ((begun, begun_made), (fresh, fresh_made)):
            attempts, interviews = demand.attempts * made, demand.interviews * made
            cost = paradata.prices.attempt[demand.mode] @ attempts + paradata.prices.interview[demand.mode] @ interviews
            totals += interviews.sum(0), attempts.sum(0), cost + paradata.prices.trips[demand.mode] @ attempts
        paid = np.minimum((budget or np.inf) / np.maximum(totals[2], 1e-9), 1)
        if (paid == 1).all():
            break
        left = np.maximum(left * paid, 1)  # the money ends fieldwork early
    return totals * paid


def _with_doubt(
    hazard: Hazard,
    persistence: Persistence,
    case: np.ndarray,
    available: np.ndarray,
    days: int,
    varied: tuple[dict[Stage, np.ndarray], np.ndarray],
    count: int,
) -> _Demand:
    """The demand of many cases at the posterior mode, varied as that of a few varies between the draws."""
    modal = hazard.coefficients(), persistence.posterior.mean[:, None]
    shuffled = np.random.default_rng(0).permutation(case)
    centre = _demand(hazard, persistence, shuffled[:_CASES], available, days, *modal)
    both = {stage: np.hstack([modal[0][stage], each]) for stage, each in varied[0].items()}
    few = _demand(
        hazard, persistence, shuffled[:_CASES_A_DRAW], available, days, both, np.hstack([modal[1], varied[1]])
    )
    scale, draw = len(case) / max(min(len(case), _CASES), 1), np.arange(count) % _MODEL_DRAWS
    attempts, interviews = (
        (scale * whole * (part[:, 1:] + 1e-9) / (part[:, :1] + 1e-9)).take(draw, axis=1)
        for whole, part in ((centre.attempts, few.attempts), (centre.interviews, few.interviews))
    )
    return _Demand(attempts, interviews, centre.mode, centre.position)


def _demand(
    hazard: Hazard,
    persistence: Persistence,
    case: np.ndarray,
    available: np.ndarray,
    days: int,
    coefficients: dict[Stage, np.ndarray],
    habits: np.ndarray,
) -> _Demand:
    paradata, call_history, settings = hazard.paradata, hazard.paradata.call_history, hazard.paradata.settings
    offered = np.array([mode.max_attempts != 0 for mode in settings.modes.values()])
    latest = np.where(call_history.tries[case] * offered > 0, np.arange(len(offered)), 0).max(1, initial=0)
    refusing = paradata.snapshot.status[case] == Disposition.REFUSAL
    waiting, before, parts = np.ones((len(case), habits.shape[1])), 0, []
    for place, mode in enumerate(settings.modes.values()):
        limit = _HORIZON if mode.max_attempts is None else mode.max_attempts
        step, tries = (
            np.arange(min(max(limit, 1), _HORIZON, days * settings.attempts_per_day)),
            call_history.tries[case, place],
        )
        totals = np.zeros((2, len(step), habits.shape[1]))
        allowed = (latest <= place) & (tries + step[:, None] < (np.inf if mode.max_attempts is None else limit))
        allowed &= available[case, place] & ~(refusing & (tries == 0) & ("refusal" in settings.closes))
        if allowed.any():
            # Cases are called at the team's own mix of times.
            windows = np.append(paradata.attempts.window[paradata.attempts.mode == place], np.int16(-1))
            window = windows[(len(windows) * np.random.default_rng(0).random(len(case))).astype(int)]
            history = call_history.next(case, np.full(len(case), place), window, day_number(paradata.snapshot.as_of))
            daily, states = persistence.daily(place, habits), result_class(LAST_RESULT)[:, None]
            by_depth = persistence.returns(daily, states, np.arange(tries.max() + len(step)), np.zeros(1), days)
            goes_on = by_depth[:, tries + step[:, None]].swapaxes(0, 1).astype(np.float32)
            first = persistence.returns(daily, result_class(history.last), tries, persistence.waited[case], days)
            goes_on[0, 0] = np.where(tries[:, None] > 0, first, 1)
            history = history.after(paradata.usual_gap)
            ahead = call_sequence(hazard, case, history, len(step), coefficients, goes_on * allowed[:, None, :, None])
            totals = (np.array([ahead.made, ahead.interview]) * waiting).sum(2)
            waiting = waiting * np.clip(1 - (ahead.made - ahead.still_open).sum(0), 0, 1)
        parts.append((*totals, np.full(len(step), place), before + step // settings.attempts_per_day))
        before += round(min(allowed.sum(0).mean(), _USUAL_DEPTH)) if len(case) else 0
    return _Demand(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def _timing(first: np.ndarray, gaps: np.ndarray, waits: int) -> np.ndarray:
    """The chance that the first attempt, and each of `waits` further ones, is made within 0, 1, ... days."""
    spread = [first]
    for _ in range(waits):
        spread.append(np.convolve(spread[-1], gaps[: len(first)])[: len(first)])
    return np.cumsum(spread, axis=1)


def _within_capacity(
    begun: _Demand,
    fresh: _Demand,
    load: np.ndarray,
    timing: tuple[np.ndarray, ...],
    days: np.ndarray,
    daily: np.ndarray,
    first_share: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The share of each callback that is made, for the cases under way and for the new ones.

    New cases are begun at an even rate, with the time that callbacks leave, or at their recent share of the work if
    that is more. Where callbacks then do not fit, each further one is made a little less often than the one before.
    """
    capacity, whole_days = daily * days, np.round(days).astype(int)
    old_work, new_work = (load[each.mode][:, None] * each.attempts for each in (begun, fresh))
    old = timing[0][begun.position][:, whole_days]
    starting = np.clip(np.ceil(((old_work * old).sum(0) + new_work.sum(0)) / daily), 1, whole_days).astype(int)
    running = np.pad(np.cumsum(timing[1][fresh.position], axis=1), ((0, 0), (1, 0)))
    new = (running[:, whole_days] - running[:, whole_days - starting]) / starting
    if np.isinf(capacity).all():
        return old, new
    spare = (capacity - (old_work * old).sum(0)) / np.maximum((new_work * new).sum(0), 1e-9)
    new = new * np.clip(np.maximum(spare, first_share * capacity / np.maximum(new_work[0], 1e-9)), 0, 1)
    # The work is a polynomial in the share kept from one callback to the next.
    power = np.concatenate([begun.position + 1, fresh.position])
    terms = (np.arange(power.max() + 1)[:, None] == power) @ np.vstack([old_work * old, new_work * new])
    # New cases often fill the time exactly, and rounding must not make that too much.
    kept, step, capacity = np.ones(len(days)), 0.5, capacity * (1 + 1e-9)
    for _ in range(11):
        work = terms[-1].copy()
        for term in terms[-2::-1]:
            work *= kept
            work += term
        kept, step = np.minimum(kept + np.where(work > capacity, -step, step), 1), step / 2
    powers = np.ones_like(terms)
    for place in range(1, len(powers)):
        powers[place] = powers[place - 1] * kept
    return old * powers[begun.position + 1], new * powers[fresh.position]
