"""What had happened to a case before an attempt."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.treatments import Treated
from adaptive.settings import Settings

REACHED = np.isin(
    np.arange(len(Disposition)),
    [Disposition[name] for name in ("INTERVIEW", "PARTIAL", "APPOINTMENT", "CONTACT", "REFUSAL", "UNABLE", "OPT_OUT")],
)
GAPS = (1, 2, 7, 21)  # days since the last attempt at which a new band begins
_BAND = np.searchsorted(GAPS, np.arange(GAPS[-1] + 1), side="right").astype(np.int8)
MOST_COUNTED = 24  # counts stop here, which keeps the number of distinct histories small
_BY_MODE = 4  # the first of the counts that are kept by mode


def closing_results(settings: Settings) -> list[Disposition]:
    """The results that end work on a case. An interview and an opt-out always do."""
    return [Disposition.INTERVIEW, Disposition.OPT_OUT, *(Disposition[name.upper()] for name in settings.closes)]


def median_of_counts(counts: np.ndarray) -> float:
    """Of numbers from 0 up, given how often each occurs."""
    below = np.cumsum(counts)
    return float(np.searchsorted(below, [(below[-1] - 1) // 2, below[-1] // 2], side="right").mean())


@dataclass(frozen=True)
class History:
    """An attempt's circumstances. Each field holds one value an attempt."""

    mode: np.ndarray
    window: np.ndarray
    misses: np.ndarray  # earlier attempts in this mode that reached nobody
    window_misses: np.ndarray  # those of them in this window
    other_misses: np.ndarray  # the same in other modes
    contacts: np.ndarray
    reached_in_window: np.ndarray
    refused: np.ndarray
    appointed: np.ndarray
    last: np.ndarray  # the previous result
    gap: np.ndarray  # band of GAPS
    new_interviewer: np.ndarray
    treatment: np.ndarray  # as Treated.code gives it
    screened: np.ndarray  # the household's screener was done on an earlier attempt

    def take(self, rows: np.ndarray | tuple) -> History:
        return History(*[values[rows] for values in vars(self).values()])

    def after(self, gap: int) -> History:
        """The same, were the attempts made after this band of days, however long the cases have really waited."""
        return replace(self, gap=np.where(self.last == Disposition.UNTOUCHED, self.gap, gap))

    def distinct(self) -> tuple[History, np.ndarray]:
        """The different histories, and each row's position among them."""
        pattern, found = pd.factorize(self._key(), size_hint=min(len(self.mode), 16_384))
        example = np.empty(len(found), np.intp)
        example[pattern] = np.arange(len(pattern))
        return self.take(example), pattern

    def _key(self) -> np.ndarray:
        key = np.zeros(len(self.mode), np.int64)
        for values in vars(self).values():
            key *= 2 if values.dtype == bool else int(np.maximum.reduce(values, initial=0)) + 2
            key += values
        return key


@dataclass(frozen=True)
class Tallies:
    """All that a history needs of the earlier attempts, in a row for each case or for each past attempt."""

    modes: int
    windows: int
    counts: np.ndarray  # with the columns of `_events`
    result: np.ndarray  # this and the rest are of the last attempt
    day: np.ndarray
    screened: np.ndarray

    def add(self, rows: np.ndarray, mode: np.ndarray, window: np.ndarray, day: int, result: np.ndarray) -> None:
        """Count one more attempt in each of these rows."""
        self.counts[rows] += _events(self.modes, self.windows)[mode, window, result]
        self.result[rows], self.day[rows] = result, day

    def history(self, rows: np.ndarray | slice, mode: np.ndarray, window: np.ndarray, day: np.ndarray | int) -> History:
        """For attempts by the same interviewer as the last, and with no treatment."""
        counts = self.counts[rows] if isinstance(rows, slice) else self.counts.take(rows, axis=0)
        flat, first = counts.ravel(), np.arange(_BY_MODE, counts.size + _BY_MODE, counts.shape[1])
        contacts, refusals, appointments, all_misses = counts[:, :_BY_MODE].T
        slot = np.minimum(np.maximum(window, 0), self.windows - 1)
        tried = window == slot  # else it has no time, or a window in which no attempt was ever made
        misses, last = flat[first + mode], self.result[rows]
        slot = slot + first + self.modes
        window_misses = np.where(window >= 0, tried * flat[slot + (mode + 1) * self.windows], misses // 2)
        waited = np.where(last == Disposition.UNTOUCHED.value, 1, day - self.day[rows])
        return History(
            mode=mode,
            window=window,
            misses=np.minimum(misses, MOST_COUNTED),
            window_misses=np.minimum(window_misses, MOST_COUNTED),
            other_misses=np.minimum(all_misses - misses, MOST_COUNTED),
            contacts=np.minimum(contacts, 5),
            reached_in_window=tried & (flat[slot] > 0),
            refused=refusals > 0,
            appointed=appointments > 0,
            last=last,
            gap=_BAND.take(waited, mode="clip"),
            new_interviewer=np.zeros(len(last), bool),
            treatment=np.zeros(len(last), np.int8),
            screened=self.screened[rows],
        )


@cache
def _events(modes: int, windows: int) -> np.ndarray:
    """What an attempt adds to the counts, by its mode, window (the last for none) and result.

    The counts are of contacts, refusals, appointments and misses; then of misses by mode, of contacts by window, and of
    misses by both. Zeros fill them up to a multiple of four.
    """
    mode, window, result = np.indices((modes, windows + 1, len(Disposition)))
    reached, within = REACHED[result], [window == each for each in range(windows)]
    missed = [(mode == each) & ~reached for each in range(modes)]
    events = [reached, result == Disposition.REFUSAL, result == Disposition.APPOINTMENT, ~reached, *missed]
    events += [then & kind for kind in (reached, *missed) for then in within]
    return np.stack(events + [np.zeros_like(reached)] * (-len(events) % 4), axis=-1, dtype=np.int16)


@dataclass(frozen=True)
class CallHistory:
    """Tallies of each case's attempts, before each past attempt and for one made next."""

    attempts: Attempts
    cases: int
    modes: int
    treated: Treated | None = None
    windows: int = 1  # to keep tallies for, if attempts in new ones are to be added

    @cached_property
    def count(self) -> np.ndarray:
        return np.bincount(self.attempts.case, minlength=self.cases)

    @cached_property
    def tries(self) -> np.ndarray:
        """Attempts by case and mode."""
        cell = self.attempts.case * self.modes + self.attempts.mode
        return np.bincount(cell, minlength=self.cases * self.modes).reshape(self.cases, self.modes)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each attempt's number among its case's attempts in that mode, from 1."""
        made, numbers = self.attempts, np.zeros(len(self.attempts.case), np.int32)
        for mode in range(self.modes):
            rows = np.flatnonzero(made.mode == mode)
            numbers[rows] = (
                np.arange(1, len(rows) + 1) - (np.cumsum(self.tries[:, mode]) - self.tries[:, mode])[made.case[rows]]
            )
        return numbers

    def usual_wait(self, after: np.ndarray) -> float:
        """The median days from these attempts to their cases' next ones, or 1. `after` leaves out the last row."""
        made = self.attempts
        rows = np.flatnonzero(after & (made.case[1:] == made.case[:-1]))
        # A call may be dated before the one it follows.
        waits = made.day[1:][rows] - made.day[rows]
        return median_of_counts(np.bincount(waits - waits.min())) + waits.min() if len(rows) else 1.0

    @cached_property
    def ends(self) -> np.ndarray:
        """One past each case's last row."""
        return np.cumsum(self.count)

    @cached_property
    def exposure(self) -> np.ndarray:
        """How much of a failure each silent invitation is so far.

        With answer rate p and a share F of answers in, a weight of F (1 - p) / (1 - p F) makes the fitted rate p.
        """
        made, young = self.attempts, np.flatnonzero(self.attempts.matured < 1)
        if not len(young):
            return made.matured
        weight, mode, come = made.matured.copy(), made.mode[young], made.matured[young]
        weight[young], reached, share = 0, REACHED[made.outcome], come
        settled = np.array([np.bincount(made.mode, each) for each in (reached * weight, weight)])
        for _ in range(8):
            answers, total = settled + [
                np.bincount(mode, each, settled.shape[1]) for each in (reached[young] * share, share)
            ]
            rate = (answers / (total + 1))[mode]
            share = come * (1 - rate) / (1 - rate * come)
        weight[young] = share
        return weight

    def latest(self, values: np.ndarray, otherwise: float) -> np.ndarray:
        """Each case's value at its last attempt."""
        found = values[self.ends - 1] if len(values) else np.zeros(self.cases, values.dtype)
        return np.where(self.count > 0, found, otherwise)

    @cached_property
    def past(self) -> History:
        made, begun = self.attempts, self.count > 0
        first, counts = (self.ends - self.count)[begun], self._running()[:-1]
        counts -= np.repeat(counts[first], self.count[begun], axis=0)

        def previous(values: np.ndarray, otherwise: int) -> np.ndarray:
            shifted = np.empty_like(values)
            shifted[1:], shifted[first] = values[:-1], otherwise
            return shifted

        history = self._tallies(counts, previous).history(slice(None), made.mode, made.window, made.day)
        before = previous(made.interviewer, -1)
        changed = (made.interviewer >= 0) & (before >= 0) & (made.interviewer != before)
        return self._with_treatment(replace(history, new_interviewer=changed), made.case, made.day)

    @cached_property
    def so_far(self) -> Tallies:
        """A row for each case."""
        return self._tallies(np.diff(self._running().take(np.append(0, self.ends), axis=0), axis=0), self.latest)

    def next(self, case: np.ndarray, mode: np.ndarray, window: np.ndarray, day: int) -> History:
        """For attempts on `day`, by the interviewer who had the case last."""
        return self._with_treatment(self.so_far.history(case, mode, window, day), case, day)

    def _with_treatment(self, history: History, case: np.ndarray, day: np.ndarray | int) -> History:
        return replace(history, treatment=self.treated.code(case, day)) if self.treated else history

    @cached_property
    def _windows(self) -> int:
        return max(int(self.attempts.window.max(initial=0)) + 1, self.windows)

    def _running(self) -> np.ndarray:
        """The counts over all earlier rows, added four at a time. They overflow, but a case's differences are exact."""
        made, events = self.attempts, _events(self.modes, self._windows).view(np.uint64)
        kind = np.ravel_multi_index((made.mode, made.window, made.result), events.shape[:3], mode="wrap")
        totals = np.zeros((len(kind) + 1, events.shape[3]), np.uint64)
        events.reshape(-1, events.shape[3]).take(kind, axis=0, out=totals[1:], mode="clip")
        return np.cumsum(totals, axis=0, out=totals)

    def _tallies(self, counts: np.ndarray, last: Callable[[np.ndarray, int], np.ndarray]) -> Tallies:
        made = self.attempts
        screened = np.zeros(len(counts), bool) if made.screened is None else last(made.screened, False)
        result, day = last(made.result, Disposition.UNTOUCHED.value), last(made.day, 0)
        return Tallies(self.modes, self._windows, counts.view(np.int16), result, day, screened)
