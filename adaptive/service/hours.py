"""Which cases may be called at this minute, each by its own clock."""

from __future__ import annotations

from datetime import datetime, timedelta

import numpy as np

from adaptive.settings import Settings
from adaptive.settings.protocol import WEEKDAYS, Window


class Hours:
    def __init__(self, settings: Settings, ahead: np.ndarray, window: np.ndarray) -> None:
        """For each case: the seconds by which its clock is ahead, and the window advised for it, or -1."""
        self._settings, self._window = settings, window
        self._offsets, self._zone = np.unique(ahead, return_inverse=True)
        self._known: dict[datetime, tuple[np.ndarray, np.ndarray]] = {}

    def at(self, now: datetime) -> tuple[np.ndarray, np.ndarray]:
        """Whether each case may be called, and whether this is also the window advised for it."""
        minute, rules, windows = now.replace(second=0, microsecond=0), self._settings.rules, self._settings.windows
        if minute not in self._known:
            working = WEEKDAYS[now.weekday()] in rules.working_days and now.date() not in rules.holidays
            table = np.zeros((len(self._offsets), len(windows) + 1), bool)
            for zone, offset in enumerate(self._offsets.tolist()):
                there = minute + timedelta(seconds=offset)
                if working and (not rules.calling_hours or any(_is_open(each, there) for each in rules.calling_hours)):
                    table[zone, :-1] = [_is_open(each, there) for each in windows.values()]
                    table[zone, -1] = table[zone].any() or not windows
            self._known = {minute: (table[self._zone, -1], table[self._zone, self._window])}
        return self._known[minute]


def _is_open(window: Window, time: datetime) -> bool:
    """A window may run past midnight, and then belongs to the day on which it opened."""
    opened = time.date() - timedelta(time.time() < window.opens)
    closes = datetime.combine(opened + timedelta(window.closes <= window.opens), window.closes)
    return WEEKDAYS[opened.weekday()] in window.days and time < closes
