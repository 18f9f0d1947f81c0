"""Every sequence of modes that a case could still get, with its expected yield and cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from policies.situation import Situation

_MOST_SEQUENCES = 160


@dataclass(frozen=True)
class Menu:
    depths: np.ndarray  # sequences x modes: attempts in each
    order: np.ndarray
    interviews: np.ndarray  # cases x sequences
    cost: np.ndarray  # infinite for a sequence that passes a cap, or falls short of what the case is owed

    @classmethod
    def of(cls, situation: Situation) -> Menu:
        prospects, most = situation.prospects, situation.most
        rows = np.arange(len(most))
        # Trying the mode with the cheapest interviews first is the best order for a search (Smith's rule).
        usable = most.T > 0
        price = [(part[:, 1] * usable).sum(1) for part in (prospects.cost, prospects.interviews)]
        order = np.argsort(price[0] / np.maximum(price[1], 1e-9), kind="stable")
        order = order if situation.order is None else situation.order
        ladders = _ladders(np.minimum(most.max(0, initial=0), prospects.cost.shape[1] - 1))

        depths = np.zeros((1, most.shape[1]), int)
        interviews, cost = np.zeros((2, 1, len(rows)), np.float32)
        for mode in order[::-1]:
            step, rest = np.nonzero(ladders[mode][:, None] + depths.sum(1) <= situation.slots)
            at = mode, np.minimum(ladders[mode][:, None], most[:, mode]), rows
            onward = prospects.still_open[at][step]
            interviews = prospects.interviews[at][step] + onward * interviews[rest]
            cost = prospects.cost[at][step] + onward * cost[rest]
            depths = depths[rest]
            depths[:, mode] = ladders[mode][step]

        if situation.load is not None and situation.room is not None:
            for load, room in zip(situation.load, situation.room.T, strict=True):
                _rule_out(cost, depths, most, load, room)
        _rule_out(cost, depths, most, -np.ones(most.shape[1]), -situation.least)
        return cls(depths, order, np.ascontiguousarray(interviews.T), np.ascontiguousarray(cost.T))

    def take(self, rows: slice) -> Menu:
        return Menu(self.depths, self.order, self.interviews[rows].copy(), self.cost[rows].copy())

    def choose(self, worth: np.ndarray) -> np.ndarray:
        """Each case's most profitable sequence, when its interview is worth this much money."""
        choice, worth = np.empty(len(worth), np.intp), np.minimum(worth, 1e30).astype(np.float32)[:, None]
        for start in range(0, len(worth), 2048):
            part = slice(start, start + 2048)
            profit = self.interviews[part] * worth[part]
            profit -= self.cost[part]
            choice[part] = profit.argmax(1)
        return choice

    def expected(self, choice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each case's chance of an interview, and its cost."""
        at = np.arange(len(choice)) * len(self.depths) + choice
        return self.interviews.ravel()[at].astype(float), self.cost.ravel()[at].astype(float)


def _rule_out(cost: np.ndarray, depths: np.ndarray, most: np.ndarray, load: np.ndarray, room: np.ndarray) -> None:
    """Of the sequences still allowed, keep those whose attempts @ load fit in the room, or else come nearest."""
    at_stake = np.flatnonzero(most @ np.maximum(load, 0) > room)
    for start in range(0, len(at_stake), 4096):
        rows = at_stake[start : start + 4096]
        used = sum(each * np.minimum(depths[:, mode, None], most[rows, mode]) for mode, each in enumerate(load))
        excess = np.where(np.isfinite(cost[:, rows]), np.maximum(used - room[rows], 1e-9), np.inf)
        cost[:, rows] = np.where(excess > excess.min(0), np.inf, cost[:, rows])


def _ladders(deepest: np.ndarray) -> list[np.ndarray]:
    """The numbers of attempts to weigh in each mode: all of them, or fewer where the combinations are too many."""
    rungs = deepest + 1
    while np.prod(rungs, dtype=float) > _MOST_SEQUENCES and rungs.max() > 2:
        rungs[rungs.argmax()] -= 1
    return [
        np.arange(top + 1)
        if count > top
        else np.unique(np.append(0, np.geomspace(top, 1, count - 1).round().astype(int)))
        for top, count in zip(deepest, rungs, strict=True)
    ]
