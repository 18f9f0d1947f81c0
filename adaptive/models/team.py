"""How the team really works: its pace, how soon it goes back to a case, and when it gives one up.

A case that is waiting is attempted again with a daily chance that depends on its last result, its attempts and its
wait. A day counts towards that wait only as far as the team spent it on cases that had waited no longer. So weekends,
pauses and a backlog are no sign of giving up.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.history import REACHED, closing_results, median_of_counts
from adaptive.models.paradata import Paradata
from adaptive.models.penalised import Regression, expit, fit
from adaptive.models.posterior import Posterior, Prior, Term

_WAITS = 2 ** np.arange(9)  # the longest wait in each band; the last has no end
_DEEPEST = 16  # attempts; any more count as so many
_RESULTS = ("miss", "contact", "appointment", "refusal")
_CHANGE = 0.4  # in the log of the daily chance: a team may go back half as often again, or a third less
_TRICKLE = 0.05  # of a usual day's attempts
_PAUSE, _RECENT = 7, 7  # days


def result_class(result: np.ndarray) -> np.ndarray:
    """Positions in `_RESULTS`."""
    classes = REACHED.astype(np.int8)
    classes[[Disposition.APPOINTMENT, Disposition.REFUSAL]] = 2, 3
    return classes[result]


@dataclass(frozen=True)
class Pace:
    """Interviewers' work on the days that had any. Work is attempts at their price, so that modes can share a team."""

    work: np.ndarray
    attempts: np.ndarray
    first_share: float  # of recent attempts, those on new cases
    recent_yield: float  # interviews for each recent attempt
    working_share: float  # of the days, leaving out pauses
    days_seen: int

    @classmethod
    def of(cls, paradata: Paradata) -> Pace:
        made, led = paradata.attempts, paradata.predictors.led
        if not (by_interviewer := led[made.mode]).any():
            return cls(np.zeros(0), np.zeros(0), 1.0, 0.0, 1.0, 0)
        first, last = made.day.min(), made.day.max()
        counts = np.bincount((made.day - first) * len(led) + made.mode, minlength=(last - first + 1) * len(led))
        attempts, work = (counts.reshape(-1, len(led)) @ each for each in (led, workload(paradata)))
        # A straggler's few calls in a pause are no day's work.
        full = attempts >= _TRICKLE * median_of_counts(np.bincount(attempts, attempts))
        days = first + np.flatnonzero(full)
        between = np.diff(np.append(days, day_number(paradata.snapshot.as_of)))
        seen = int(np.where(between > _PAUSE, 1, between).sum())
        recent, history = by_interviewer & (made.day >= days[-_RECENT:][0]), paradata.call_history
        new = np.count_nonzero(recent[(history.ends - history.count)[history.count > 0]])
        won = np.count_nonzero(recent & (made.outcome == Disposition.INTERVIEW.value))
        total = np.count_nonzero(recent)
        return cls(work[full], attempts[full], new / total, won / total, len(days) / seen, seen)

    @property
    def recent_attempts(self) -> float:
        return float(self.attempts[-_RECENT:].mean())

    def draws(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """A day's work from now on: anywhere from the last week's pace to the whole period's, and some way beyond."""
        if not len(self.work):
            return np.full(count, np.inf)
        recent, share = self.work[-_RECENT:], rng.random(count)
        # Days differ by a third or so until the records say otherwise.
        spread = np.sqrt((len(recent) * recent.var() / recent.mean() ** 2 + 0.1) / (len(recent) + 1) / len(recent))
        pace = (share * recent.mean() + (1 - share) * self.work.mean()) * rng.lognormal(0, spread, count)
        # In its first week a team may still be building up, to whatever the sample needs.
        return np.where(rng.random(count) < 0.25 * (1 - self.days_seen / 7), 1e12, pace)


def workload(paradata: Paradata) -> np.ndarray:
    """By mode, what an attempt takes of the team's day."""
    return paradata.predictors.led * np.maximum(paradata.prices.attempt, 1e-6)


@dataclass(frozen=True)
class Persistence:
    posterior: Posterior
    modes: int
    waited: np.ndarray  # the days on which each case has been passed over since its last attempt
    gaps: np.ndarray  # the chance that a callback after a miss comes 0, 1, ... working days later

    @classmethod
    def fit(cls, paradata: Paradata) -> Persistence:
        made, call_history, settings = paradata.attempts, paradata.call_history, paradata.settings
        days, day = _days_worked(made.day)
        again = np.append((made.case[1:] == made.case[:-1]) & (made.mode[1:] == made.mode[:-1]), False)[: len(day)]
        until = day.max(initial=0)
        if paradata.snapshot.periods:  # a case whose period has ended was not given up
            until = (np.searchsorted(days, paradata.snapshot.own_period[1], side="right") - 1)[made.case]
        wait, gaps = _days_passed_over(made, day, again, until), _gaps(day, again & ~REACHED[made.result])
        number = call_history.numbers
        limit = np.array(
            [np.inf if mode.max_attempts is None else mode.max_attempts for mode in settings.modes.values()]
        )
        # Teams do go back to refusals that study.toml calls closed. After other closing results there is no habit.
        ended = [each for each in closing_results(settings) if each != Disposition.REFUSAL]
        rows = (
            ~is_in(made.outcome, ended) & (number < limit[made.mode]) & (paradata.snapshot.subsampling > 0)[made.case]
        )
        shape = len(settings.modes), len(_RESULTS), _DEEPEST, len(_WAITS)
        longest = int(wait.max(initial=0)) + 1
        cells = (
            made.mode[rows],
            result_class(made.result[rows]),
            np.minimum(number[rows], _DEEPEST) - 1,
            wait[rows],
            again[rows],
        )
        sizes = *shape[:3], longest, 2
        counts = np.bincount(np.ravel_multi_index(cells, sizes), minlength=np.prod(sizes)).reshape(-1, longest, 2)
        waits, returns = counts.sum(2), counts[..., 1]
        by_wait = _days_by_band(np.arange(longest))
        at_risk, events = (waits @ by_wait).ravel(), (returns[:, 1:] @ np.diff(by_wait, axis=0)).ravel()
        seen = np.flatnonzero(at_risk)
        design = Regression(_features(np.array(np.unravel_index(seen, shape)), shape[0]))
        prior = _prior(shape[0], refusals_close="refusal" in settings.closes)
        posterior = fit(design, events[seen] / at_risk[seen], prior, "binary", weight=at_risk[seen])
        return cls(posterior, shape[0], call_history.latest(wait, 0), gaps)

    def draws(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Coefficients for the rest of fieldwork. However well the past is known, habits change."""
        drawn = self.posterior.draws(rng, count)
        drawn[: self.modes] += rng.normal(0, _CHANGE, count)
        return drawn

    def daily(self, mode: int, coefficients: np.ndarray) -> np.ndarray:
        """The log chance of being left alone for a day, as results x attempts x bands of waits x draws."""
        logit = _every_cell(mode, self.modes) @ coefficients
        return np.log1p(-expit(np.minimum(logit, 15))).reshape(len(_RESULTS), _DEEPEST, len(_WAITS), -1)

    @staticmethod
    def returns(daily: np.ndarray, result: np.ndarray, made: np.ndarray, waited: np.ndarray, days: int) -> np.ndarray:
        """The chance of another attempt within so many days, with the draws last. The arrays must broadcast."""
        ahead = _days_by_band(waited + days) - _days_by_band(waited)
        return -np.expm1((daily[result, np.clip(made, 1, _DEEPEST) - 1] * ahead[..., None]).sum(-2))


def _days_worked(day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The days with any attempt, and each attempt's position among them."""
    first = day.min() if len(day) else 0
    worked = np.bincount(since := day - first) > 0
    return first + np.flatnonzero(worked), (np.cumsum(worked, dtype=np.int32) - 1)[since]


def _days_passed_over(made: Attempts, day: np.ndarray, again: np.ndarray, until: np.ndarray | int) -> np.ndarray:
    """After each attempt, until the next or the last day. A day counts by the share of its work that overtook it."""
    days, then = day.max(initial=0) + 1, np.roll(day, -1)
    overtaking = again & (made.result != Disposition.APPOINTMENT)
    by_days = np.bincount((day * days + then)[overtaking], minlength=days**2).reshape(days, days)
    share = np.cumsum(by_days[::-1], axis=0)[::-1] / np.maximum(np.bincount(day, minlength=days), 1)
    passed = np.round(np.cumsum(np.triu(share, 1), axis=1)).astype(np.int32)[day, np.where(again, then, until)]
    return np.maximum(passed, again)


def _gaps(day: np.ndarray, followed: np.ndarray) -> np.ndarray:
    """From the last two weeks' callbacks, with a prior of ten that waited three days on average."""
    then = np.roll(day, -1)
    seen = np.maximum((then - day)[followed & (then > day.max(initial=0) - 2 * _RECENT)], 1)
    counts = np.bincount(seen, minlength=_WAITS[-1]).astype(float)
    counts[1:] += 10 / 3 * (2 / 3) ** np.arange(len(counts) - 1)
    return counts / counts.sum()


def _days_by_band(wait: np.ndarray) -> np.ndarray:
    """How many days of each wait lie in each band."""
    return np.diff(np.minimum(np.asarray(wait)[..., None], np.append(_WAITS[:-1], np.inf)), prepend=0)


@lru_cache(16)
def _every_cell(mode: int, modes: int) -> np.ndarray:
    cells = np.indices((1, len(_RESULTS), _DEEPEST, len(_WAITS))).reshape(4, -1)
    cells[0] = mode
    return _features(cells, modes)


def _features(cells: np.ndarray, modes: int) -> np.ndarray:
    """Steps by attempts and by wait add up, so that what has not been seen yet goes on from what has."""
    mode, result, depth, band = cells
    of_mode, of_result = np.eye(modes)[mode], np.eye(len(_RESULTS))[result]
    longer, deeper = band[:, None] >= np.arange(1, len(_WAITS)), depth[:, None] >= np.arange(1, _DEEPEST)
    pairs = [(of_result, longer), (of_mode, longer), (of_mode, deeper), (of_result, np.log1p(depth)[:, None])]
    crossed = [
        (one[:, :, None] * other[:, None]).reshape(len(mode), one.shape[1] * other.shape[1]) for one, other in pairs
    ]
    return np.hstack([of_mode, of_result, *crossed])


def _prior(modes: int, *, refusals_close: bool) -> Prior:
    """Until the records say otherwise, nine first misses in ten are followed up, and half of the sixth ones.

    When its wait doubles, the daily chance falls by more than half: otherwise no case would ever be given up.
    """
    steps = len(_WAITS) - 1
    return Prior.of(
        [
            Term([""] * modes, 1.5, 0.5),
            Term(_RESULTS, np.array([0.1, 1.0, 1.0, 2.0]), np.array([0, 0, 0, -8 if refusals_close else -3])),
            Term([""] * (len(_RESULTS) * steps), 0.4),
            Term([""] * (modes * steps), np.tile(np.geomspace(1.5, 0.5, steps), modes), -1.0),
            Term([""] * (modes * (_DEEPEST - 1)), 0.6, -0.3),
            Term(_RESULTS, 0.4),
        ]
    )
