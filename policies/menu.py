"""Every sequence of modes that a case could still get, with its expected yield and cost."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from policies.situation import Situation, blocks

_MOST_SEQUENCES = 160
_AT_ONCE = 8192  # cases, whose working arrays stay in the processor's cache


@dataclass(frozen=True)
class Menu:
    depths: np.ndarray  # sequences x modes: attempts in each
    order: np.ndarray
    interviews: np.ndarray  # sequences x cases
    cost: np.ndarray  # infinite for a sequence that passes a cap, or falls short of what the case is owed

    @classmethod
    def of(cls, situation: Situation) -> Menu:
        prospects, most = situation.prospects, situation.most
        # Trying the mode with the cheapest interviews first is the best order for a search (Smith's rule).
        usable = most.T > 0
        price = [(part[:, 1] * usable).sum(1) for part in (prospects.cost, prospects.interviews)]
        order = np.argsort(price[0] / np.maximum(price[1], 1e-9), kind="stable")
        order = order if situation.order is None else situation.order
        ladders = _ladders(np.minimum(most.max(0, initial=0), prospects.cost.shape[1] - 1))

        depths, joined = np.zeros((1, most.shape[1]), int), []
        for mode in order[::-1]:
            step, rest = np.nonzero(ladders[mode][:, None] + depths.sum(1) <= situation.slots)
            joined.append((mode, step, rest))
            depths = depths[rest]
            depths[:, mode] = ladders[mode][step]
        caps = (
            []
            if situation.load is None or situation.room is None
            else zip(situation.load, situation.room.T, strict=True)
        )
        limits = [*caps, (-np.ones(most.shape[1]), -situation.least)]

        menu = cls(depths, order, *np.empty((2, len(depths), len(most)), np.float32))
        for part in blocks(len(most), _AT_ONCE):
            rows = np.arange(*part.indices(len(most)))
            interviews, cost = np.zeros((2, 1, len(rows)), np.float32)
            for mode, step, rest in joined:
                at = np.minimum(ladders[mode][:, None], most[part, mode]) * len(most) + rows
                onward = prospects.still_open[mode].take(at)[step]
                interviews = prospects.interviews[mode].take(at)[step] + onward * interviews[rest]
                cost = prospects.cost[mode].take(at)[step] + onward * cost[rest]
            for load, room in limits:
                _rule_out(cost, depths, most[part], load, room[part])
            menu.interviews[:, part], menu.cost[:, part] = interviews, cost
        return menu

    def take(self, rows: slice) -> Menu:
        return Menu(
            self.depths, self.order, *(np.ascontiguousarray(each[:, rows]) for each in (self.interviews, self.cost))
        )

    def choose(self, worth: np.ndarray) -> np.ndarray:
        """Each case's most profitable sequence, when its interview is worth this much money. Of equals, the first."""
        choice, worth = np.empty(len(worth), np.intp), np.minimum(worth, 1e30).astype(np.float32)
        last = len(self.depths) - 1
        countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))[:, None]
        for part in blocks(len(worth), _AT_ONCE):
            profit = self.interviews[:, part] * worth[part]
            profit -= self.cost[:, part]
            # This is argmax, which is several times slower over so short an axis.
            choice[part] = last - ((profit == profit.max(0)).view(np.uint8) * countdown).max(0)
        return choice

    def expected(self, choice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each case's chance of an interview, and its cost."""
        at = choice * len(choice) + np.arange(len(choice))
        return self.interviews.take(at).astype(float), self.cost.take(at).astype(float)

    def spending(self, value: np.ndarray, level: float) -> float:
        """The whole cost, when a unit of value is worth exp(level) in money."""
        return float(self.expected(self.choose(value * np.exp(level)))[1].sum())


def _rule_out(cost: np.ndarray, depths: np.ndarray, most: np.ndarray, load: np.ndarray, room: np.ndarray) -> None:
    """Of the sequences still allowed, keep those whose attempts @ load fit in the room, or else come nearest."""
    if len(rows := np.flatnonzero(most @ np.maximum(load, 0) > room)):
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
