"""What an attempt and an interview are really charged, by the study's own records."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.costs import call_costs
from adaptive.fieldwork.snapshot import Snapshot
from adaptive.settings import Settings

_STATED_WORTH = 3.0  # attempts, which the prices in study.toml count as


@dataclass(frozen=True)
class Prices:
    """By mode. An attempt's price holds its redials, and any cost that the calls state."""

    attempt: np.ndarray
    interview: np.ndarray  # what an attempt that brings one costs more
    trips: np.ndarray  # what trips have added to an attempt

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, made: Attempts) -> Prices:
        stated = np.array([[mode.attempt_cost, mode.interview_cost] for mode in settings.modes.values()])
        charged = np.bincount(made.of_call, call_costs(snapshot, settings, trips=False), len(made.case))
        cell, cells = 2 * made.mode + (made.result == Disposition.INTERVIEW), 2 * len(stated)
        total, count = (np.bincount(cell, each, cells).reshape(-1, 2) for each in (charged, None))
        without = (total[:, 0] + _STATED_WORTH * stated[:, 0]) / (count[:, 0] + _STATED_WORTH)
        # Until interviews have been charged, they are taken to cost their fee more than other attempts do.
        won = (total[:, 1] + _STATED_WORTH * (without + stated[:, 1])) / (count[:, 1] + _STATED_WORTH)
        trips = np.zeros(len(stated))
        if settings.rules.trip_cost:
            added = np.bincount(made.of_call, call_costs(snapshot, settings), len(made.case)) - charged
            trips = np.bincount(made.mode, added, len(stated)) / np.maximum(count.sum(1), 1)
        return cls(without, won - without, trips)

    def of_work(self, mode: int, attempts: np.ndarray, interviews: np.ndarray) -> np.ndarray:
        return float(self.attempt[mode]) * attempts + float(self.interview[mode]) * interviews
