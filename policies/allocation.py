"""Spend the money that is left where it does most for the aim."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from policies.depth import generosity
from policies.error import LeastError
from policies.menu import Menu
from policies.search import price_level
from policies.situation import Plan, Situation

_ROUNDS = 5
_PRICING_CASES = 3000
# Cases that look alike must not all flip at one price, so values are spread by a little, by lot.
_TIE_SPREAD = 0.1
# A case is given up only if it would not be worth an attempt were interviews twice as valuable. Stops wait for a third
# of the period, after which the price of money seldom moves that far; and a stop is lifted if it does.
_HOPELESS = 2.0
# With money to spare and no limit on attempts, a dead number would be called daily for ever. An attempt is left out
# once its interview would cost as much as fifty usual ones, which gives up well under 1% of the respondents.
_DEAREST = 50.0


class Aim(Protocol):
    """Both methods take every case's chance of being a respondent at the end."""

    def loss(self, eventual: np.ndarray) -> float:
        """What is to be made small."""

    def value(self, eventual: np.ndarray) -> np.ndarray:
        """How far each case's interview would lower the loss."""


def allocate(situation: Situation, aim: Aim | None = None) -> Plan:
    """The default policy. At a price of money each case has a best sequence of attempts, possibly none.

    The price is the one at which expected spending meets the budget. Without a budget it is the one that makes
    cost x error least, the risk of bias included.

    Values depend on who else will answer, so each round finds the best plan at the present values
    and mixes it in as far as that helps (the method of Frank and Wolfe).
    """
    if situation.budget is None:
        # Cost x error hardly tells a small sample from a large one, but the sample was drawn to be approached.
        situation = replace(situation, least=np.maximum(situation.least, ~situation.tries.any(1)))
    generous = generosity(situation) if situation.budget is None else 1.0
    aim, menu, case = aim or LeastError(situation.sample), Menu.of(situation), situation.case
    stride = slice(None, None, 1 + len(case) // _PRICING_CASES)
    few, tilt = menu.take(stride), np.exp(_TIE_SPREAD * (situation.lot - 0.5))

    of_open = aim.of_open_cases(situation) if type(aim) is LeastError else None

    def values(interviews: np.ndarray) -> np.ndarray:
        return (of_open(interviews) if of_open else aim.value(situation.eventual(interviews))[case]) * tilt

    interviews, cost = menu.interviews.max(0) / 2.0, menu.cost.max(0, initial=0, where=np.isfinite(menu.cost)) / 2.0
    level = float(np.log(cost.sum() + 1e-9) - np.log(interviews.sum() + 1e-9))
    ceiling = level + np.log(_DEAREST if situation.endless or situation.budget is None else _DEAREST**2)
    choices, shares = [], np.zeros(0)
    for done in range(_ROUNDS):
        value = values(interviews)
        unit = value.mean() or 1.0
        if situation.budget is None:
            level = float(
                np.log(
                    generous * unit * (situation.spent + cost.sum() + 1e-9) / aim.loss(situation.eventual(interviews))
                )
            )
        else:
            spending, part = partial(few.spending, value[stride] / unit), len(case[stride]) / len(case)
            level = price_level(spending, situation.budget * part, level, 0.1 if done else 1.0, highest=ceiling)
            if part < 1:
                spending = partial(menu.spending, value / unit)
                level = price_level(spending, situation.budget, level, 0.03, within=0.031, highest=ceiling)
        level = min(level, ceiling)
        rate = np.exp(level) / unit
        choices.append(menu.choose(rate * value))
        gained, paid = (new - old for new, old in zip(menu.expected(choices[-1]), (interviews, cost), strict=True))
        share = _best_share(values, interviews, value, gained, paid.sum() / rate) if done else 1.0
        interviews, cost, shares = (
            interviews + share * gained,
            cost + share * paid,
            np.append(shares * (1 - share), share),
        )

    # Each round's plan goes to its share of the cases, by digits of the lot that the tilt does not use.
    turn = np.searchsorted(np.cumsum(shares)[:-1], situation.lot * 4096 % 1, side="right")
    choice, worth = np.array(choices)[turn, np.arange(len(case))], rate * values(interviews)
    interviews, cost = menu.expected(choice)
    stop = menu.expected(menu.choose(_HOPELESS * worth))[0] == 0
    attempts = np.minimum(menu.depths[choice], situation.most)
    return Plan(attempts, worth * interviews / np.maximum(cost, 1e-9), menu.order, stop, worth)


def _best_share(
    values: Callable[[np.ndarray], np.ndarray], start: np.ndarray, value: np.ndarray, gained: np.ndarray, paid: float
) -> float:
    """How far to move from one plan, which has this `value`, to another: until the gain's slope has fallen to zero."""
    share, slope = 0.0, value @ gained - paid
    for further in (0.25, 1.0) if slope > 0 else ():
        if (then := values(start + further * gained) @ gained - paid) <= 0:
            return float(share + (further - share) * slope / (slope - then))
        share, slope = further, min(slope, then)
    return share
