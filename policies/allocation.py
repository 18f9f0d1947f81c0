"""Spend the money that is left where it does most for the aim."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from policies.error import LeastError
from policies.menu import Menu
from policies.situation import Plan, Situation

_ROUNDS = 5
_PRICING_CASES = 3000
# Cases that look alike must not all flip at one price, so values are spread by a little, by lot.
_TIE_SPREAD = 0.2
# A case is given up only if it would not be worth an attempt were interviews this many times as valuable.
_HOPELESS = 2.0


class Aim(Protocol):
    """Both methods take every case's chance of being a respondent at the end."""

    def loss(self, eventual: np.ndarray) -> float:
        """What is to be made small."""

    def value(self, eventual: np.ndarray) -> np.ndarray:
        """How far each case's interview would lower the loss."""


def allocate(situation: Situation, aim: Aim | None = None) -> Plan:
    """The default policy. At a price of money each case has a best sequence of attempts, possibly none.

    The price is the one at which expected spending meets the budget. Without a budget it is the one that makes
    cost x loss least. Values depend on who else will answer, so the two are settled in turn.
    """
    aim = aim or LeastError(situation.sample)
    menu = Menu.of(situation)
    stride = slice(None, None, 1 + len(situation.case) // _PRICING_CASES)
    few, tilt = menu.take(stride), np.exp(_TIE_SPREAD * (situation.lot - 0.5))
    interviews, cost = menu.interviews.max(1) / 2.0, np.where(np.isfinite(menu.cost), menu.cost, 0).max(1) / 2.0
    level, reach = float(np.log(cost.sum() + 1e-9) - np.log(interviews.sum() + 1e-9)), 1.0

    for done in range(_ROUNDS):
        eventual = situation.eventual(interviews)
        value = aim.value(eventual)[situation.case] * tilt
        unit = value.mean() or 1.0
        if situation.budget is None:
            level = float(np.log(unit * (situation.spent + cost.sum() + 1e-9) / aim.loss(eventual)))
        else:
            share = len(few.cost) / len(value)
            level = _level(_spending(few, value[stride] / unit), situation.budget * share, level, reach, 3)
            if done == _ROUNDS - 1:
                level = _level(_spending(menu, value / unit), situation.budget, level, 0.02, 3)
        worth, reach = value / unit * np.exp(level), 0.15
        choice = menu.choose(worth)
        expected = menu.expected(choice)
        # Averaging the rounds damps the swing between favouring a group and neglecting it.
        pace = 2 / (done + 2.5)
        interviews, cost = (old + pace * (new - old) for old, new in zip((interviews, cost), expected, strict=True))

    attempts = np.minimum(menu.depths[choice], situation.most)
    stop = menu.expected(menu.choose(_HOPELESS * worth))[0] == 0
    return Plan(attempts, worth * expected[0] / np.maximum(expected[1], 1e-9), menu.order, stop, worth)


def _spending(menu: Menu, value: np.ndarray) -> Callable[[float], float]:
    return lambda level: float(menu.expected(menu.choose(value * np.exp(level)))[1].sum())


def _level(spending: Callable[[float], float], budget: float, guess: float, reach: float, halvings: int) -> float:
    """The log of the money per unit of value at which spending, which rises with it, meets the budget."""
    near, at_near = guess, spending(guess)
    step = reach if at_near < budget else -reach
    while True:
        far, at_far = near + step, spending(near + step)
        if (at_far < budget) != (at_near < budget):
            break
        if abs(far) > 30:  # the budget covers everything, or not even what is owed
            return far
        near, at_near, step = far, at_far, 2 * step
    for _ in range(halvings + int(np.log2(step / reach * np.sign(step)))):
        middle = (near + far) / 2
        at_middle = spending(middle)
        if (at_middle < budget) == (at_near < budget):
            near, at_near = middle, at_middle
        else:
            far, at_far = middle, at_middle
    return near + (far - near) * (budget - at_near) / (at_far - at_near)
