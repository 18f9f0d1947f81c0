"""How deep to work the cases: the bias that a shallow plan risks, when late respondents may differ from early ones.

A plan that stops short gets respondents who took fewer attempts, or came by other modes, than the whole protocol's
would. Its expected squared bias is that shortfall, squared, times the mean square of the drift's posterior.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from policies.error import LeastError
from policies.menu import Menu
from policies.situation import Situation

# What an interview may be worth, over its worth in the broadest plan. The last buys the whole protocol.
DEEPER = (1.0, 1.15, 1.35, 1.7, 2.3, 3.5, 7.0, 1e9)
ENOUGH_CASES = 2500  # to compare such plans on


@dataclass(frozen=True)
class Callbacks:
    """A plan's attempts in the order in which they would be made, as callbacks x open cases."""

    mode: np.ndarray  # of each callback
    number: np.ndarray  # within that mode, counting the attempts already made
    interviews: np.ndarray  # expected of it, and of calling back those whom it reaches
    attempts: np.ndarray
    cost: np.ndarray

    @classmethod
    def of(cls, situation: Situation, attempts: np.ndarray, order: np.ndarray) -> Callbacks:
        prospects, rows = situation.prospects, np.arange(len(situation.case))
        attempts, reach = np.minimum(attempts.T, situation.most.T, order="C"), np.ones(len(rows), np.float32)
        depths = np.maximum(attempts.max(1, initial=0), 1)[order]
        number, tables = (
            np.empty((depths.sum(), len(rows)), np.float32),
            np.empty((3, depths.sum(), len(rows)), np.float32),
        )
        for mode, depth, end in zip(order.tolist(), depths.tolist(), depths.cumsum().tolist(), strict=True):
            step, added = np.arange(1, depth + 1)[:, None], tables[:, end - depth : end]
            for out, table in zip(added, (prospects.interviews, prospects.attempts, prospects.cost), strict=True):
                np.subtract(table[mode, 1 : depth + 1], table[mode, :depth], out=out)
            added *= (step <= attempts[mode]) * reach
            np.add(situation.tries[:, mode], step, out=number[end - depth : end], dtype=np.float32)
            reach = reach * prospects.still_open[mode].take(attempts[mode] * len(rows) + rows)
        return cls(np.repeat(order, depths), number, *np.maximum(tables, 0, out=tables))

    def by_mode(self, values: np.ndarray) -> np.ndarray:
        """From callbacks x cases to modes x cases. Every mode has a callback."""
        return (np.arange(self.mode.max() + 1)[:, None] == self.mode).astype(values.dtype) @ values


def effort(situation: Situation, callbacks: Callbacks, weight: np.ndarray) -> np.ndarray:
    """By mode: the share of the final respondents, and their mean log attempt. `weight` is every case's."""
    sample, modes = situation.sample, situation.most.shape[1]
    weight = weight if sample.size is None else weight * sample.size
    coming = (callbacks.interviews, callbacks.interviews * np.log(callbacks.number))
    sums = np.array([np.bincount(callbacks.mode, each @ weight[situation.case], modes) for each in coming])
    if sample.mode is not None and sample.attempt is not None:
        sums += [
            np.bincount(sample.mode + 1, each, modes + 1)[1:] for each in (weight, weight * np.log(sample.attempt))
        ]
    return np.array([sums[0] / max(sums[0].sum(), 1e-300), sums[1] / np.maximum(sums[0], 1e-300)])


def squared_bias(situation: Situation, planned: np.ndarray, protocol: np.ndarray) -> float:
    """For a plan's `effort` against the protocol's, in units of the outcomes' variance."""
    if situation.drift is None:
        return 0.0
    within = np.sqrt(situation.drift.within) @ (planned[0] * (planned[1] - protocol[1]))
    return float(within**2 + situation.drift.between @ (planned[0] - protocol[0]) ** 2)


def generosity(situation: Situation) -> float:
    """With no budget: how far the risk of bias raises an interview's worth, when cost x error is to be least."""
    few, share = situation.thinned(ENOUGH_CASES)
    if situation.drift is None or not few.most.any():
        return 1.0
    aim, menu = LeastError(few.sample), Menu.of(few)
    deepest = menu.choose(np.full(len(few.case), 1e12))
    weight, eventual = few.sample.weight * few.sample.factor, few.eventual(menu.expected(deepest)[0])
    protocol, value = effort(few, Callbacks.of(few, menu.depths[deepest], menu.order), weight), aim.value(eventual)
    # Without bias, the product is least where an interview is worth its share of the loss, in money.
    even = (few.spent + menu.expected(deepest)[1].sum()) / aim.loss(eventual)
    products = {}
    for deeper in DEEPER[:-1]:
        choice = menu.choose(deeper * even * value[few.case])
        interviews, cost = menu.expected(choice)
        bias = squared_bias(few, effort(few, Callbacks.of(few, menu.depths[choice], menu.order), weight), protocol)
        products[deeper] = (few.spent + cost.sum()) * (share * aim.loss(few.eventual(interviews)) + bias)
    return min(products, key=products.__getitem__)
