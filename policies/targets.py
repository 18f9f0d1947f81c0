"""Bend a plan until it meets its targets.

Each group that would fall short pays a premium for its interviews, the smallest that closes its gap (a Lagrange
multiplier). The money for it comes evenly off the worth of all other interviews.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from policies.menu import Menu
from policies.search import NEAR_ENOUGH, crossing
from policies.situation import Plan, Situation

_RUNGS = 32
_HALVINGS = 10
# The last few interviews that a group could give cost without limit, so a target beyond them is followed no further.
_WITHIN_REACH = 0.97


@dataclass(frozen=True)
class Requirement:
    """In each group, the credits of the interviews still to come must add up to what is needed."""

    group: np.ndarray  # of each open case
    credit: np.ndarray  # for its interview
    needed: np.ndarray  # by group
    margin: np.ndarray | float = 0.0  # wanted on top, against bad luck

    def gain(self, interviews: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, self.credit * interviews, len(self.needed))


@dataclass(frozen=True)
class Offers:
    """Each case's best sequence of attempts on a ladder of worths, as rungs x cases. The lowest rung is no worth."""

    situation: Situation
    menu: Menu
    worths: np.ndarray
    choice: np.ndarray
    interviews: np.ndarray
    cost: np.ndarray

    @classmethod
    def of(cls, situation: Situation) -> Offers:
        menu, size = Menu.of(situation), len(situation.case)
        few = menu.take(slice(None, None, 1 + size // 500))
        price = few.cost / np.maximum(few.interviews, 1e-9)
        price = price[np.isfinite(price) & (price > 0) & (few.interviews > 1e-6)]
        low, high = np.quantile(price, [0.0, 0.9]) if len(price) else (1.0, 1.0)
        worths = np.append(0, np.geomspace(max(low, high / 1000) / 1.5, 20 * high, _RUNGS - 1))
        choice, tables = (
            np.empty((_RUNGS, size), np.min_scalar_type(len(menu.depths))),
            np.empty((2, _RUNGS, size), np.float32),
        )
        for rung, worth in enumerate(worths):
            choice[rung] = best = menu.choose(np.full(size, worth))
            tables[0, rung], tables[1, rung] = menu.expected(best)
        return cls(situation, menu, worths, choice.ravel(), *tables.reshape(2, -1))

    @cached_property
    def _ladder(self) -> tuple[float, np.ndarray, np.ndarray]:
        """The rungs in a unit of log worth, each case's rung at a worth of 1, and its position."""
        pace, lot = 1 / np.log(self.worths[2] / self.worths[1]), self.situation.lot
        return pace, lot + (1 - pace * np.log(self.worths[1])), np.arange(len(lot))

    def at(self, worth: np.ndarray) -> np.ndarray:
        """Positions in the flattened tables. Between rungs the lot decides, so like cases do not all flip at once."""
        pace, start, rows = self._ladder
        rung = np.log(np.maximum(worth, 1e-300)) * pace + start
        return np.minimum(np.maximum(rung, 0.0), _RUNGS - 1.0).astype(np.intp) * len(rows) + rows

    @cached_property
    def rises(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Wherever a case's chance of an interview changes up the ladder: the case, the worth, and the change."""
        (pace, start, _), table = self._ladder, self.interviews.reshape(_RUNGS, -1)
        rung, row = np.nonzero(table[1:] != table[:-1])
        return row, np.exp((rung + 1 - start[row]) / pace + 1e-9), table[rung + 1, row] - table[rung, row].astype(float)

    @property
    def most_interviews(self) -> np.ndarray:
        return self.interviews.reshape(_RUNGS, -1)[-1].astype(float)

    def spending(self, worth: np.ndarray) -> float:
        return float(self.cost[self.at(worth)].sum(dtype=float))

    def afford(self, worth: np.ndarray, budget: float) -> np.ndarray:
        """These worths, scaled down as far as the budget demands."""
        if self.spending(worth) <= budget:
            return worth
        step = 100 * self.worths[-1] / self.worths[1]
        worth = worth / step
        for _ in range(_HALVINGS + 1):
            step = np.sqrt(step)
            if self.spending(worth * step) <= budget:
                worth = worth * step
        return worth

    def plan(self, worth: np.ndarray, stop: np.ndarray | None = None) -> Plan:
        at = self.at(worth)
        attempts = np.minimum(self.menu.depths[self.choice[at]], self.situation.most)
        priority = worth * self.interviews[at] / np.maximum(self.cost[at], 1e-9)
        return Plan(attempts, priority, self.menu.order, None if stop is None else stop & ~attempts.any(1), worth)


def meet(offers: Offers, requirements: Sequence[Requirement], worth: np.ndarray, budget: float | None) -> np.ndarray:
    """What each interview is worth once the requirements count; `worth` is that without them, or 0 for least cost.

    Short of money, the plan first gives up its other aim, then the margins, and then the dearest targets.
    """
    worth, top = np.minimum(worth, offers.worths[-1]), offers.worths[-1]
    premiums = [np.zeros(len(worth)) for _ in requirements]
    reach = [_WITHIN_REACH * each.gain(offers.most_interviews) for each in requirements]

    def settle(ease: float, sweeps: int) -> np.ndarray:
        share, care, height = (min(max(ease - before, 0), 1) for before in (2, 1, 0))
        ceiling = offers.worths[1] * (top / offers.worths[1]) ** height * min(10 * height, 1)
        # Targets that cross are settled in turn, each call going on from the premiums of the last.
        for _ in range(sweeps if len(requirements) > 1 else 1):
            for place, each in enumerate(requirements):
                others = share * worth + sum(premiums[:place] + premiums[place + 1 :])
                wanted = np.minimum(each.needed + care * each.margin, reach[place])
                premiums[place] = _premium(offers, each, wanted, others, ceiling)
        return share * worth + sum(premiums)

    if budget is None:
        return settle(3.0, 5)
    affordable = {0.0: np.zeros(len(worth))}

    def spending(ease: float, sweeps: int = 3) -> float:
        settled = settle(ease, sweeps) if ease else affordable[0.0]
        if (cost := offers.spending(settled)) <= budget:
            affordable[ease] = settled
        return cost

    # Aiming a little low makes whatever is near enough affordable.
    aim, dearer = budget * (1 - NEAR_ENOUGH), None
    for ease in (3.0, 2.0, 1.0, 0.0):
        if (cost := spending(ease, 5)) <= budget:
            if dearer and cost < aim:
                crossing(spending, aim, (ease, cost), dearer, 2 / 2**_HALVINGS)
            break
        dearer = ease, cost
    return affordable[max(affordable)]


def _premium(offers: Offers, each: Requirement, wanted: np.ndarray, others: np.ndarray, ceiling: float) -> np.ndarray:
    """Each case's premium: its credit times the least price at which its group gets what is wanted."""
    groups = len(wanted)
    lacking = wanted - each.gain(offers.interviews[offers.at(others)])
    if not (short := lacking > 0).any():
        return np.zeros(len(others))
    mean = np.bincount(each.group, each.credit, groups) / np.maximum(np.bincount(each.group, minlength=groups), 1)
    credit = each.credit * (short / np.maximum(mean, 1e-300))[each.group]
    row, worth, rise = offers.rises
    above = np.flatnonzero(worth > np.where(credit > 0, others, np.inf)[row])
    row, rise = row[above], rise[above]
    asked, group = (worth[above] - others[row]) / credit[row], each.group[row].astype(np.min_scalar_type(groups))
    # Each group takes its rises, the cheapest first, until it has enough.
    order = np.argsort(asked)
    order = order[np.argsort(group[order], kind="stable")]
    gained = np.append(0, np.cumsum((np.maximum(rise, 0) * each.credit[row])[order]))
    ends = np.searchsorted(group[order], np.arange(groups + 1))
    last = np.maximum(np.searchsorted(gained, gained[ends[:-1]] + lacking) - 1, ends[:-1])
    enough, price = short & (last < ends[1:]), np.full(groups, 10 * offers.worths[-1])
    price[enough] = np.minimum(asked[order[last[enough]]], price[enough])
    return credit * (price if ceiling > 0.999 * offers.worths[-1] else np.minimum(price, ceiling))[each.group]
