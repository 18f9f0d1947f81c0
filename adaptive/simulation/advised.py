"""A simulated team that approves each review and follows its plan."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from adaptive.dispositions import NAMES, Disposition
from adaptive.estimation import FittedModels
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.calendar import DAY, day_number, spans, works_on
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.history import closing_results
from adaptive.fieldwork.selection import common_random_numbers
from adaptive.fieldwork.treatments import Treated
from adaptive.models.paradata import Paradata
from adaptive.models.updating import Updater
from adaptive.planning.reasons import ATTEMPT, CODE, STOP, Reason
from adaptive.records import DECISION_COLUMNS, table
from adaptive.review import Recommendation
from adaptive.settings import Settings
from adaptive.settings.protocol import WEEKDAYS
from adaptive.simulation.setups import Setup
from adaptive.simulation.world import NO_TIME, AttemptResults, Log, Round

TOLERANCE = 0.25  # of the solver, in posterior standard deviations
_AWAIT_ANSWERS = 3  # days that an invitation is given, however short the time
_USUAL_HOURS = (-1, 9 * 60, 20 * 60)  # as a span, where the study names no hours


@dataclass(frozen=True)
class Instructions:
    """What interviewers go by until the next review. Arrays have a row for every case."""

    attempts: np.ndarray  # cases x modes still planned
    order: np.ndarray  # of the modes
    rank: np.ndarray  # lower goes first
    mode_today: np.ndarray  # -1: not today
    window: np.ndarray  # cases x modes: the best on the day of the review, or -1
    allowed: np.ndarray  # cases x modes: further attempts that the limits allow
    tries: np.ndarray
    last_day: np.ndarray
    last_mode: np.ndarray
    interviewer: np.ndarray  # position in `interviewers`, or -1
    interviewers: list[str]
    pace: float  # interviewers' attempts a day, if the review left some for later
    spent: float
    proposals: pd.DataFrame
    updater: Updater  # with the review's fits

    @classmethod
    def of(cls, review: Recommendation) -> Instructions:
        planned, now, call_history = review.planned, review.day_list, review.models.paradata.call_history
        open_ = planned.situation.case

        def spread(case: np.ndarray, values: np.ndarray, otherwise: int) -> np.ndarray:
            everyone = np.full((review.models.snapshot.size, *values.shape[1:]), otherwise)
            everyone[case] = values
            return everyone

        working, mode = spread(open_, now.action != STOP, 0)[:, None], np.where(now.action == ATTEMPT, now.mode, -1)
        by_interviewers = (mode >= 0) & review.models.paradata.predictors.led[mode]
        return cls(
            attempts=spread(open_, planned.plan.attempts, 0) * working,
            order=planned.plan.modes_in_order,
            rank=spread(open_[now.queue], np.arange(len(open_)), len(open_)),
            mode_today=spread(open_, mode, -1),
            window=spread(open_, planned.window, -1),
            allowed=spread(open_, planned.limits.most, 0) * working,
            tries=call_history.tries,
            last_day=call_history.latest(call_history.attempts.day, -(10**6)),
            last_mode=call_history.latest(call_history.attempts.mode, 0),
            interviewer=spread(open_, now.interviewer, -1),
            interviewers=planned.limits.staff.owners.names,
            pace=by_interviewers.sum() if (now.reason == CODE[Reason.LATER]).any() else np.inf,
            spent=planned.situation.spent,
            proposals=review.proposals,
            updater=review.models.updater,
        )


def refitted(
    snapshot: Snapshot, settings: Settings, last: Updater, like: Paradata, *, final: bool = False
) -> FittedModels:
    """A review's models, but each search from the last fit ends sooner: well inside the noise between runs.

    The `final` standard errors rest on the outcome models' covariances, so those are always formed anew.
    """
    kept = {label: fit for label, fit in (last.searched or {}).items() if not (final and label.startswith("outcome"))}
    return FittedModels.of(snapshot, settings, Updater(last.saved, TOLERANCE, kept), like)


def instructions_for(snapshot: Snapshot, setup: Setup, last: Updater) -> Instructions:
    models = refitted(snapshot, setup.settings_on(snapshot.as_of), last, setup.start)
    return Instructions.of(Recommendation.of(models, setup.policy, foresee=False))


class AdvisedTeam:
    """A team in one run of a scenario. It has a review every `review_every` days, and follows that plan in between."""

    def __init__(
        self, start: Snapshot, setup: Setup, instructions: Instructions, log: Log, *, review_every: int, seed: int
    ) -> None:
        self.start, self.setup, self.log, self.seed, self._every = start, setup, log, seed, review_every
        settings, self._decisions = setup.settings, start.decisions
        self._led = np.array([mode.interviewer_led for mode in settings.modes.values()])
        self._closes = closing_results(settings)
        self._drawn_on = np.full(start.size, NO_TIME)
        self._kept = common_random_numbers(seed + 1, np.arange(start.size), 0, 1)[0] < getattr(
            setup.subsample, "fraction", 1
        )
        self._latest = start.status.copy()
        self._treated = Treated.of(start, settings)
        self._promised = np.array([each.interview_cost for each in settings.treatments.values()])
        self._cooling_off = np.array([settings.rules.cooling_off_hours.get(name, 0) for name in NAMES]) / 24
        self._take(instructions)

    def _booked(self, case: np.ndarray) -> np.ndarray:
        return self._latest[case] == Disposition.APPOINTMENT

    @property
    def _has_money(self) -> bool:
        """With less than the dearest interview costs, there is nothing left for a review to decide."""
        budget = self.setup.settings.budget
        return budget is None or budget - self._spent >= (self.setup.price + self.setup.fee).max()

    def rounds(self, day: date) -> Iterator[Round]:
        setup, elapsed = self.setup, (day - self.start.as_of).days
        regular = setup.adapts or bool(setup.settings.subsample.phases)
        due = regular and not elapsed % self._every and self._has_money
        reviewed = not elapsed or day == setup.scenario.switch_on or due
        if reviewed and elapsed:
            self._take(instructions_for(self.snapshot(day), setup, self.updater))
        working = works_on(setup.settings, np.array([day_number(day)])).item()
        for turn in range(setup.settings.attempts_per_day * working):
            yield from self._work(day, turn, listed=reviewed and setup.adapts and not turn)

    def snapshot(self, day: date) -> Snapshot:
        decisions, drawn = self._decisions, np.flatnonzero(~np.isnat(self._drawn_on))
        if rule := self.setup.subsample:
            draw = {"case": drawn, "day": self._drawn_on[drawn], "chosen": self._kept[drawn]}
            rows = table(DECISION_COLUMNS, **draw, kind="draw", detail="scenario", probability=rule.fraction)
            decisions = pd.concat([decisions, rows], ignore_index=True)
        records, waves = self.log.records(), self.start.earlier_waves
        return Snapshot.take(records, self.setup.settings, day, decisions=decisions, earlier_waves=waves)

    def _take(self, instructions: Instructions) -> None:
        copied = ("attempts", "allowed", "tries", "last_day", "last_mode")
        self._instructions = replace(instructions, **{name: getattr(instructions, name).copy() for name in copied})
        self._spent, self.updater = instructions.spent, instructions.updater
        place = {name: k for k, name in enumerate(self.log.interviewers.tolist())}
        self._interviewer = np.array([*(place.get(name, -1) for name in instructions.interviewers), -1])[
            instructions.interviewer
        ]
        if len(instructions.proposals):
            self._decisions = pd.concat([self._decisions, instructions.proposals], ignore_index=True)
        if len(instructions.proposals) and (treatments := self.setup.settings.treatments.values()):
            before = self._treated.given
            self._treated = Treated.of(replace(self.start, decisions=self._decisions), self.setup.settings)
            self._spent += (self._treated.given & ~before).sum(axis=0) @ [each.cost for each in treatments]

    def _work(self, day: date, turn: int, *, listed: bool) -> Iterator[Round]:
        instructions = self._instructions
        case, mode = self._due(day, turn, listed)
        case, mode = self._subsample(day, case, mode)
        if not len(case):
            return
        hours = spans(self.setup.settings, WEEKDAYS[day.weekday()])
        hour, possible = self._hours(hours, day, turn, case, mode), ~self._led[mode] | bool(hours)
        # Appointments first; then by the review's ranks or, under the usual protocol, whoever has waited longest.
        queue = np.lexsort(
            (instructions.rank[case], instructions.last_day[case] * (not self.setup.adapts), ~self._booked(case))
        )
        queue = queue[possible[queue]]
        effort = self.setup.practice.effort[mode[queue]]
        queue = queue[
            (np.cumsum(effort) <= self.setup.team / self.setup.settings.attempts_per_day + 1e-9) | (effort == 0)
        ]
        if self.setup.adapts and not listed:
            # Working faster than the review advised would spend the money before later reviews could release cases.
            queue = queue[~self._led[mode[queue]] | (np.cumsum(self._led[mode[queue]]) <= instructions.pace)]
        budget = self.setup.settings.budget
        while len(queue):
            # Near the end of the money, work goes in lots small enough to be paid for whatever they bring.
            dearest = np.cumsum(self._cost(case[queue], mode[queue], True))
            size = len(queue) if budget is None else np.searchsorted(dearest, budget - self._spent, "right")
            if not size:
                break
            part, queue = queue[:size], queue[size:]
            interviewer = np.where(self._led[mode[part]], self._interviewer[case[part]], -1)
            treatment = self._treated.code(case[part], day_number(day))
            yield Round(day, case[part], mode[part], hour[part], interviewer, treatment)

    def _cost(self, case: np.ndarray, mode: np.ndarray, interviewed: np.ndarray | bool) -> np.ndarray:
        promised = self._treated.given[case] @ self._promised
        return self.setup.price[mode] + interviewed * (self.setup.fee[mode] + promised)

    def _due(self, day: date, turn: int, listed: bool) -> tuple[np.ndarray, np.ndarray]:
        instructions, settings = self._instructions, self.setup.settings
        planned = instructions.mode_today + 1 if listed else instructions.attempts @ np.ones(len(self._led), int)
        case = np.flatnonzero(planned > 0)
        case = case[~(self.log.answered_on[case] < np.datetime64(day, "s"))]
        if listed:
            return case, instructions.mode_today[case]
        last = instructions.last_mode[case]
        rest = np.maximum(self.setup.practice.rest[last], 1 if settings.attempts_per_day == 1 else 0)
        if self.setup.adapts:
            # A plan counts on all its attempts being made, so interviewers hurry where time is short.
            slots = ((settings.end - day).days + 1) * settings.attempts_per_day - turn
            hurried = np.minimum(rest, slots // planned[case] // settings.attempts_per_day)
            rest = np.where(self._led[last], hurried, np.maximum(hurried, np.minimum(rest, _AWAIT_ANSWERS)))
        case = case[
            day_number(day) - instructions.last_day[case]
            >= np.maximum(rest, self._cooling_off[self._latest[case]].round())
        ]
        return case, instructions.order[
            (instructions.attempts.take(case, axis=0) > 0)[:, instructions.order].argmax(axis=1)
        ]

    def _subsample(self, day: date, case: np.ndarray, mode: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draw each case once, when it first comes to the attempt from which only a share is kept."""
        rule, instructions = self.setup.subsample, self._instructions
        if not rule:
            return case, mode
        start = list(self.setup.settings.modes).index(rule.mode or "")
        there = (mode > start) | ((mode == start) & (instructions.tries[case, start] + 1 >= rule.from_attempt))
        drawn = there & np.isnat(self._drawn_on[case]) & ~self._booked(case)
        self._drawn_on[case[drawn]] = np.datetime64(day, "s")
        kept = ~drawn | self._kept[case]
        instructions.attempts[case[~kept]] = 0
        return case[kept], mode[kept]

    def _hours(self, hours: list, day: date, turn: int, case: np.ndarray, mode: np.ndarray) -> np.ndarray:
        """Each attempt's hour: in the advised window if that is open today, else in one that the team is used to."""
        window, opens, closes = np.array([_USUAL_HOURS] if hours in ([], [(-1, 0, DAY)]) else hours).T
        which, when = common_random_numbers(self.seed, case, day.toordinal() % 2**15 * 32 + turn % 32, 2)
        use = self.setup.practice.window_use[window + 1, None] + 1
        if self.setup.adapts:
            advised = window[:, None] == self._instructions.window[case, mode]
            use = use * (advised | ~advised.any(axis=0))
        span = (use.cumsum(axis=0) < which * use.sum(axis=0)).sum(axis=0)
        share = (turn + 0.05 + 0.9 * when) / self.setup.settings.attempts_per_day
        return (opens[span] + share * (np.minimum(closes, DAY) - opens)[span]) / 60

    def note(self, attempts: Round, results: AttemptResults) -> np.ndarray:
        instructions, case, mode = self._instructions, attempts.case, attempts.mode
        self._spent += self._cost(case, mode, results.answers_in >= 0).sum()
        instructions.tries[case, mode] += 1
        instructions.allowed[case, mode] -= 1
        instructions.last_day[case], instructions.last_mode[case] = day_number(attempts.day), mode
        self._latest[case] = results.result
        # The engine's plan counts on calling back whoever was just reached.
        warm = (results.result == Disposition.CONTACT) & (self.setup.policy is None)
        owed = (warm | (results.result == Disposition.APPOINTMENT)) & (instructions.allowed[case, mode] > 0)
        instructions.attempts[case, mode] = np.maximum(instructions.attempts[case, mode] - 1, owed)
        instructions.attempts[case[is_in(results.result, self._closes)]] = 0
        return self.setup.price[mode] + self.setup.fee[mode] * (results.result == Disposition.INTERVIEW)
