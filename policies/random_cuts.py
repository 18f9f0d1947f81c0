"""When money is short: whom to hold back and whom to stop calling, at random and with known probabilities.

A case's chance of being worked goes with the root of (worth of its interviews still to come / their cost), and never
rises along its callbacks. That is Neyman's allocation over callbacks; Elliott, Little and Lewitzky (2000) give the
case of two steps. Cases not yet approached are held back together, and can be released as the costs become known.

Such a cut adds variance but no bias, while working everybody less deeply does the reverse. Plans from the broadest
to the deepest are each cut to the budget, and the one with the least mean squared error is taken.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np

from policies.depth import DEEPER, ENOUGH_CASES, Callbacks, effort, squared_bias
from policies.error import frame_factor
from policies.menu import Menu
from policies.search import price_level
from policies.situation import ExpectedYield, Situation

SMALLEST = 0.1  # chance of being kept in a draw; a weight above ten times the others costs more than it saves
_EVENLY = 1 / 3  # of the money, at most, goes to that least chance, so that the rest can follow the cases' worth
_NEARLY = 0.05  # more error; a day's new records can reorder plans that are this close
_WORTH_CUTTING = 0.99  # of the mean squared error without a draw


@dataclass(frozen=True)
class Holdback:
    """A value for every case of the sample."""

    drawn: np.ndarray  # it is, or may today be, in the draw of cases to release
    probability: np.ndarray  # with which it has been released so far: 0 before the draw, 1 outside it
    held: np.ndarray  # it is not released
    callback_factor: np.ndarray  # its subsampling factor from all other draws
    protected: np.ndarray  # no draw may drop it today

    def take(self, rows: np.ndarray) -> Holdback:
        return Holdback(*(getattr(self, field.name)[rows] for field in fields(self)))

    def present(self, released: np.ndarray) -> np.ndarray:
        """Each case's chance, given today, of being in the field once its probability has risen to `released`."""
        if not self.held.any():
            return np.ones(len(released))
        return np.where(self.held, (released - self.probability) / np.maximum(1 - self.probability, 1e-12), 1)


@dataclass(frozen=True)
class Caution:
    """A draw cannot be taken back, so callbacks are cut only as far as they must be should costs prove low; and, while
    `waiting` does no harm, cases are released only as far as they can be paid for should costs prove high.
    """

    cost: float = 0.0  # the relative error of the expected cost
    cost_per_interview: float = 0.0
    waiting: bool = False


@dataclass(frozen=True)
class RandomCut:
    released: np.ndarray  # every case's probability of release, as of today
    keep: np.ndarray  # each open case's chance of being kept in a draw today
    outlook: ExpectedYield  # to the end, with the draws and releases still to come
    factor: np.ndarray  # every case's expected subsampling factor, should it respond
    attempts: np.ndarray  # open cases x modes: how deep the kept cases are worked
    order: np.ndarray
    interviews: tuple[float, float]  # still to come under the deepest and the broadest plan that are nearly as good


def cut_at_random(
    situation: Situation,
    holdback: Holdback,
    *,
    caution: Callable[[], Caution] = Caution,
    deepest: bool = False,
) -> RandomCut | None:
    """None if no random cut is called for. The situation must offer the held cases' attempts too.

    `caution` is asked for only if there is a cut. With `deepest`, every cut is made at random.
    """
    few, share = situation.thinned(ENOUGH_CASES)
    if not situation.budget or not few.most.any():
        return None
    part = holdback if share == 1 else holdback.take(situation.thinning(ENOUGH_CASES))
    budget, standing = situation.budget * share, (holdback.probability[holdback.held] > 0).any()
    options: list[_Option] = []
    for variance, found in _ever_deeper(few, part, DEEPER[-1:] if deepest else DEEPER, budget, share):
        options += found
        loss, best, level = min(options, key=lambda option: option[0])
        cuts = deepest or loss <= _WORTH_CUTTING * options[0][0]
        # Deeper plans are cut harder, so a variance that has begun to rise is taken as a floor under their errors.
        if variance > ((1 + _NEARLY) * loss if cuts or standing else _WORTH_CUTTING * options[0][0]):
            break
    if not standing and (best.most <= budget or not cuts):
        return None

    doubt = caution()
    safe = best.level(budget / (1 + doubt.cost * doubt.waiting), level)
    ample = best.level(budget * (1 + doubt.cost), level) + doubt.cost_per_interview
    # Plans that are nearly as good today may well be the best tomorrow.
    rivals = [each.outlook(at)[0].interviews.sum() for rival, each, at in options if rival <= (1 + _NEARLY) * loss]
    range_ = np.array([min(rivals), max(rivals)]) / max(best.outlook(level)[0].interviews.sum(), 1e-9)
    if share < 1:
        menu = _menu(situation, holdback)
        value = _protocol(situation, holdback, menu)[0] / share**2
        attempts = menu.depths[menu.choose(best.worth * value[situation.case])]
        whole = _Allocation.of(situation, holdback, value, attempts, menu.order, 0)
        best = replace(whole, releasing=best.releasing, smallest=best.smallest)
    released, (outlook, factor) = best.released(level), best.outlook(level)
    keep = best.keep(ample, released[situation.case])[0].astype(float)
    lowest, highest = range_ * outlook.interviews.sum()
    return RandomCut(best.released(safe), keep, outlook, factor, best.attempts, best.order, (lowest, highest))


def _ever_deeper(
    situation: Situation, holdback: Holdback, depths: Sequence[float], budget: float, share: float
) -> Iterator[tuple[float, list[_Option]]]:
    """Each depth's plans, cut to the budget; and their least variance, or 0 unless it is more than the last depth's."""
    menu = _menu(situation, holdback)
    value, protocol = _protocol(situation, holdback, menu)
    spending = partial((Menu.of(situation) if holdback.held.any() else menu).spending, value[situation.case])
    guess = float(np.log(budget / len(situation.case) / value.mean()))
    broadest = np.exp(price_level(spending, budget, guess, within=1e-3))
    begun = (holdback.probability[holdback.held] > 0).all() and holdback.held.any()
    level, before = np.inf, np.inf
    for worth in broadest * np.array(depths):
        attempts = menu.depths[menu.choose(worth * value[situation.case])]
        allocation = _Allocation.of(situation, holdback, value, attempts, menu.order, worth).within(budget)
        options, least = [], np.inf
        for each in (allocation, replace(allocation, releasing=False))[: 1 + begun]:
            level = each.level(budget, level)
            variance, bias = each.errors(level, protocol, share)
            options.append((variance + bias, each, level))
            least = min(least, variance)
            if (each.released(level) == holdback.probability).all():
                break
        yield least * (least > before and level < np.inf), options
        before = least


def _menu(situation: Situation, holdback: Holdback) -> Menu:
    """A case that is released is approached."""
    owed = holdback.held[situation.case] & situation.most.any(1)
    return Menu.of(replace(situation, least=np.maximum(situation.least, owed)))


def _protocol(situation: Situation, holdback: Holdback, menu: Menu) -> tuple[np.ndarray, np.ndarray]:
    """Each case's worth as a respondent were the whole protocol worked, and the `effort` that this would take."""
    sample, deepest = situation.sample, menu.choose(np.full(len(situation.case), 1e12))
    # Cases released late cannot be worked to the end, so they are no guide to the protocol once others are under way.
    later = holdback.held & (holdback.probability > 0)
    weight = holdback.callback_factor * ~later / np.where(holdback.probability > 0, holdback.probability, 1)
    weight = weight * sample.if_eligible
    eventual = weight * situation.eventual(menu.expected(deepest)[0])
    callbacks = Callbacks.of(situation, menu.depths[deepest], menu.order)
    value = (
        (sample.weight * sample.if_eligible * frame_factor(sample, eventual)) ** 2 * sample.variance * sample.emphasis
    )
    return value + 1e-300, effort(situation, callbacks, sample.weight * weight)


@dataclass(frozen=True)
class _Allocation:
    """One depth of work, to be cut at any `level`: the log of the money that a unit of loss is worth."""

    situation: Situation
    holdback: Holdback
    attempts: np.ndarray
    order: np.ndarray
    worth: float  # in money, of a unit of value, at which the depth was chosen
    callbacks: Callbacks
    merit: np.ndarray  # callbacks x open cases: the root of worth over cost, made never to rise
    fresh_merit: np.ndarray  # of every case, were it new
    releasing: bool = True
    smallest: float = SMALLEST

    @classmethod
    def of(
        cls,
        situation: Situation,
        holdback: Holdback,
        value: np.ndarray,
        attempts: np.ndarray,
        order: np.ndarray,
        worth: float,
    ) -> _Allocation:
        callbacks = Callbacks.of(situation, attempts, order)
        ratio, held = _never_rising(callbacks.interviews, callbacks.cost), holdback.held[situation.case]
        fresh = ratio[0, held & (ratio[0] > 0)]
        # A release must not depend on who has been called, so every case is given the average new one's yield.
        fresh_merit = np.sqrt(value) * (np.sqrt(fresh).mean() if len(fresh) else 0)
        merit = np.sqrt(ratio, out=ratio)
        merit *= np.where(
            held, fresh_merit[situation.case] / np.maximum(merit[0], 1e-20), np.sqrt(value[situation.case])
        ).astype(np.float32)
        return cls(situation, holdback, attempts, order, worth, callbacks, merit, fresh_merit)

    def within(self, budget: float) -> _Allocation:
        """With a least chance that the budget can afford."""
        return replace(self, smallest=min(SMALLEST, SMALLEST * _EVENLY * budget / max(self.spending(-np.inf), 1e-300)))

    def released(self, level: float) -> np.ndarray:
        return self._released(level, self.holdback, self.fresh_merit)

    def _released(self, level: float, holdback: Holdback, merit: np.ndarray) -> np.ndarray:
        if not self.releasing or not holdback.drawn.any():
            return holdback.probability
        wanted = np.minimum(np.maximum(merit * _root_of(level), self.smallest), 1)
        return np.maximum(holdback.probability, wanted * holdback.drawn)

    def keep(self, level: float, released: np.ndarray) -> np.ndarray:
        """The chance that each callback is made, of an open case that is `released` and still open by then."""
        factor = self._open.callback_factor
        keep = self.merit * (factor * _root_of(level) / released).astype(np.float32)
        np.maximum(keep, (self.smallest * factor).astype(np.float32), out=keep)
        np.maximum(keep[0], self._open.protected, out=keep[0])
        return np.minimum(keep, 1, out=keep)

    @cached_property
    def _open(self) -> Holdback:
        return self.holdback.take(self.situation.case)

    def _worked(self, level: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every case's probability of release, its chance of being released given today, and `keep`."""
        released = self.released(level)
        return released, self.holdback.present(released), self.keep(level, released[self.situation.case])

    def spending(self, level: float) -> float:
        released = self._released(level, self._open, self.fresh_merit[self.situation.case])
        cost = np.einsum("ij,ij->j", self.keep(level, released), self.callbacks.cost)
        return float(cost @ self._open.present(released))

    @cached_property
    def most(self) -> float:
        return self.spending(np.inf)

    def level(self, budget: float, near: float) -> float:
        """The search starts from a level `near` it, unless that is infinite."""
        if self.most <= budget:
            return np.inf
        if np.isfinite(near) and abs(near + 2 * np.log(self.merit.max())) < 15:
            return price_level(self.spending, budget, near, 0.3)
        return price_level(self.spending, budget, float(-2 * np.log(self.merit.max())))

    def outlook(self, level: float) -> tuple[ExpectedYield, np.ndarray]:
        """What the plan brings, and each case's expected subsampling factor."""
        (released, present, keep), callbacks, case = self._worked(level), self.callbacks, self.situation.case
        tables = (each * keep for each in (callbacks.interviews, callbacks.attempts, callbacks.cost))
        factor = self.holdback.callback_factor / released
        factor[case] *= (callbacks.interviews.sum(0) + 1e-12) / ((callbacks.interviews * keep).sum(0) + 1e-12)
        return ExpectedYield(*((callbacks.by_mode(table) * present[case]).T for table in tables)), factor

    def errors(self, level: float, protocol: np.ndarray, share: float) -> tuple[float, float]:
        """The variance and the squared bias, given that the situation holds this `share` of the sample."""
        situation, sample, (released, present, keep) = self.situation, self.situation.sample, self._worked(level)
        factor, gain = self.holdback.callback_factor / released * sample.if_eligible, self.callbacks.interviews
        counts = present * factor * situation.eventual(gain.sum(0))
        weight = sample.weight * frame_factor(sample, counts)
        stands_for = weight @ counts
        squares = present * factor**2 * situation.eventual((gain / np.maximum(keep, 1e-9)).sum(0))
        variance = (weight**2 * sample.variance * sample.emphasis) @ squares / max(stands_for, 1e-150) ** 2
        planned = effort(situation, self.callbacks, sample.weight * present * factor)
        return share * float(variance), squared_bias(situation, planned, protocol)


_Option = tuple[float, _Allocation, float]  # its mean squared error, and its level


def _root_of(level: float) -> float:
    """Of the money that a unit of loss is worth; bounded, so that single precision holds it."""
    return math.exp(min(level / 2, 60))


def _never_rising(gain: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Gain over cost down each column, with neighbours pooled wherever it would rise (isotonic regression)."""
    ratio, gained, paid = np.zeros_like(gain), np.zeros_like(gain), np.full_like(cost, 1e-9)
    for last in range(len(gain)):  # each row holds the best pool that starts there
        gained[: last + 1] += gain[last]
        paid[: last + 1] += cost[last]
        np.maximum(ratio[: last + 1], gained[: last + 1] / paid[: last + 1], out=ratio[: last + 1])
    for row in range(1, len(gain)):
        np.minimum(ratio[row], ratio[row - 1], out=ratio[row])
    return ratio
