"""What a policy is told, and what it answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class FullSample:
    """Every case, open or not."""

    weight: np.ndarray  # design weight x chance of being eligible, summing to 1
    responded: np.ndarray
    covariates: np.ndarray  # an intercept, then centred columns from the frame
    variance: np.ndarray  # of the case's answers given its covariates, averaged over standardised outcomes
    emphasis: np.ndarray  # multiplies the worth of its interview; 1 unless a target needs it
    subsampling: np.ndarray | None = None  # the inverse of its chance of being kept in every draw; 0 if it was dropped
    mode: np.ndarray | None = None  # of its interview, or -1
    attempt: np.ndarray | None = None  # in that mode, which brought it; 1 for a case with none
    eligible: np.ndarray | None = None  # before a screener: its chance of being eligible, which an interview makes 1
    size: np.ndarray | None = None  # over the average's, where answers grow with it: a large case's bias counts more

    @property
    def if_eligible(self) -> np.ndarray | float:
        """By how much each case's weight would rise on its proving eligible."""
        return 1.0 if self.eligible is None else 1 / np.where(self.eligible > 0, self.eligible, 1)

    @property
    def factor(self) -> np.ndarray:
        """What its weight would be multiplied by as a respondent's: `subsampling`, and `if_eligible`."""
        return (np.ones(len(self.weight)) if self.subsampling is None else self.subsampling) * self.if_eligible


@dataclass(frozen=True)
class DriftRisk:
    """By mode, posterior mean squares in units of the outcomes' variance, averaged over the outcomes."""

    within: np.ndarray  # of the change in the answers with the log of the attempts that an interview took
    between: np.ndarray  # of the gap between the mode's respondents and other people


@dataclass(frozen=True)
class Prospects:
    """What up to k more attempts in one mode would bring, as modes x (k = 0, 1, ...) x open cases.

    Calling back a case that the last of them reached is included.
    """

    interviews: np.ndarray
    attempts: np.ndarray
    cost: np.ndarray
    still_open: np.ndarray


@dataclass(frozen=True)
class ExpectedYield:
    """What a plan is expected to bring, as open cases x modes."""

    interviews: np.ndarray
    attempts: np.ndarray
    cost: np.ndarray


@dataclass(frozen=True)
class Plan:
    """A policy's answer. Today's attempt is in the first mode of `order` that has attempts planned."""

    attempts: np.ndarray  # open cases x modes: how many more to make at most, over all the days left
    priority: np.ndarray  # higher goes first
    order: np.ndarray | None = None  # of the modes; the usual protocol's if not given
    stop: np.ndarray | None = None  # cases to give up, rather than hold in case money is left
    worth: np.ndarray | None = None  # of each interview, in money

    @property
    def modes_in_order(self) -> np.ndarray:
        return np.arange(self.attempts.shape[1]) if self.order is None else self.order

    @property
    def next_mode(self) -> np.ndarray:
        """-1 where nothing is planned."""
        planned = self.attempts[:, self.modes_in_order] > 0
        return np.where(planned.any(1), self.modes_in_order[planned.argmax(1)], -1)


@dataclass(frozen=True)
class Situation:
    """This morning's facts. Arrays have a row for each open case, unless they say otherwise."""

    sample: FullSample
    case: np.ndarray  # positions in the sample
    prospects: Prospects
    tries: np.ndarray  # cases x modes: attempts made
    most: np.ndarray  # cases x modes: further attempts allowed
    least: np.ndarray  # further attempts owed, in any mode
    slots: int  # attempts that one case can still get before the end
    budget: float | None  # money left
    spent: float
    lot: np.ndarray  # a permanent uniform number, to break ties fairly
    # Limits over all modes together, if the study has any: attempts @ load.T may not pass `room` (cases x limits).
    # They stand for an overall cap, burden points and, with negative loads, a minimum in certain modes.
    load: np.ndarray | None = None
    room: np.ndarray | None = None
    order: np.ndarray | None = None  # of the modes, if the study fixes it
    drift: DriftRisk | None = None
    endless: bool = True  # some mode has no limit on its attempts

    def outlook(self, plan: Plan) -> ExpectedYield:
        prospects, rows = self.prospects, np.arange(len(self.case))
        interviews, attempts, cost = np.zeros((3, *plan.attempts.shape[::-1]))
        reach = np.ones(len(rows))
        for mode in plan.modes_in_order:
            at = np.minimum(plan.attempts[:, mode], prospects.cost.shape[1] - 1, dtype=np.intp) * len(rows) + rows
            for found, table in (
                (interviews, prospects.interviews),
                (attempts, prospects.attempts),
                (cost, prospects.cost),
            ):
                np.multiply(reach, table[mode].take(at), out=found[mode])
            reach *= prospects.still_open[mode].take(at)
        return ExpectedYield(interviews.T, attempts.T, cost.T)

    def eventual(self, interviews: np.ndarray) -> np.ndarray:
        """Every case's chance of being a respondent at the end, given that of the open ones."""
        chance = self.sample.responded.astype(float)
        chance[self.case] = interviews
        return chance

    def thinning(self, cases: int) -> np.ndarray:
        """A fixed random choice of about so many of the sample's cases."""
        return _some_of(len(self.sample.weight), cases)

    def thinned(self, cases: int) -> tuple[Situation, float]:
        """The same for `thinning`'s cases alone, with their part of the money; and their share of the sample."""
        if (share := cases / len(self.sample.weight)) > 0.7:
            return self, 1.0
        chosen = self.thinning(cases)
        rows = np.flatnonzero(np.isin(self.case, chosen))
        sample = replace(self.sample, **{name: v[chosen] for name, v in vars(self.sample).items() if v is not None})
        return replace(
            self,
            **{name: getattr(self, name)[rows] for name in ("tries", "most", "least", "lot")},
            sample=replace(sample, weight=sample.weight / max(sample.weight.sum(), 1e-300)),
            case=np.searchsorted(chosen, self.case[rows]),
            prospects=Prospects(*(table.take(rows, axis=2) for table in vars(self.prospects).values())),
            room=None if self.room is None else self.room[rows],
            budget=self.budget and self.budget * share,
            spent=self.spent * share,
        ), share


Policy = Callable[[Situation], Plan]


def blocks(cases: int, size: int) -> list[slice]:
    """To work through many cases with little memory."""
    return [slice(start, start + size) for start in range(0, cases, size)]


@lru_cache(8)
def _some_of(size: int, cases: int) -> np.ndarray:
    chosen = np.sort(np.random.default_rng(0).permutation(size)[:cases])
    chosen.flags.writeable = False
    return chosen
