"""Days and hours: which days are worked, and which calling windows hold a time. Days count from 1970-01-01."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from functools import lru_cache

import numpy as np
import pandas as pd

from adaptive.settings import Settings
from adaptive.settings.protocol import WEEKDAYS, Window

DAY = 1440  # minutes
_EPOCH = date(1970, 1, 1).toordinal()


def day_number(day: object) -> int:
    return day.toordinal() - _EPOCH if type(day) is date else int(np.array(day, "datetime64[D]").view(np.int64))


def day_numbers(table: pd.DataFrame | dict[str, np.ndarray]) -> np.ndarray:
    return np.asarray(table["day"], "datetime64[s]").view(np.int64) // 86400


def weekday(days: np.ndarray) -> np.ndarray:
    """From 0 for Monday."""
    return (days + 3) % 7  # day 0 was a Thursday


def works_on(settings: Settings, days: np.ndarray) -> np.ndarray:
    """Whether each day is a working day and no holiday."""
    works, holidays = np.array([day in settings.rules.working_days for day in WEEKDAYS]), settings.rules.holidays
    return works[weekday(days)] & ~(np.isin(days, list(map(day_number, holidays))) if holidays else np.False_)


def working_days(settings: Settings, first: date, last: date) -> np.ndarray:
    """The days from `first` to `last` on which work can be done. Interviewers need an open window too."""
    days = np.arange(day_number(first), day_number(last) + 1)
    needs_hours = all(mode.interviewer_led or mode.max_attempts == 0 for mode in settings.modes.values())
    has_hours = np.array([not needs_hours or bool(spans(settings, day)) for day in WEEKDAYS])
    if settings.periods:
        spells = np.array([[day_number(each.begins), day_number(each.ends)] for each in settings.periods.values()])
        days = days[((spells[:, :1] <= days) & (days <= spells[:, 1:])).any(0)]
    return days[works_on(settings, days) & has_hours[weekday(days)]]


def minutes_of(window: Window) -> tuple[int, int]:
    """When it opens and closes, from its day's midnight. A window may run past the next one."""
    opens, closes = (clock.hour * 60 + clock.minute for clock in (window.opens, window.closes))
    return opens, closes + DAY * (closes <= opens)


def spans(settings: Settings, day: str) -> list[tuple[int, int, int]]:
    """Where a weekday's windows meet its calling hours: the window (-1 if the study has none), and the minutes."""

    def open_that_day(windows: tuple[Window, ...]) -> list[tuple[int, int, int]]:
        found = [(place, *minutes_of(window)) for place, window in enumerate(windows) if day in window.days]
        return found if windows else [(-1, 0, DAY)]

    met = [
        (window, max(opens, earliest), min(closes, latest))
        for window, opens, closes in open_that_day(tuple(settings.windows.values()))
        for _, earliest, latest in open_that_day(settings.rules.calling_hours)
    ]
    return sorted(span for span in met if span[1] < span[2])


def open_windows(time: np.ndarray, windows: Sequence[Window]) -> np.ndarray:
    """Windows x times: whether each holds each local time."""
    return _week(tuple(windows))[0][:, _minute_of_week(time)] & ~np.isnat(time)


def window_of(time: np.ndarray, settings: Settings) -> np.ndarray:
    """The first window that holds each local time, or -1."""
    return np.where(np.isnat(time), -1, _week(tuple(settings.windows.values()))[1][_minute_of_week(time)])


@lru_cache(16)
def _week(windows: tuple[Window, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each minute of the week: whether each window holds it, and the first that does."""
    week = np.zeros((len(windows), 7 * DAY), bool)
    for minutes, window in zip(week, windows, strict=True):
        for day in window.days:
            minutes[(WEEKDAYS.index(day) * DAY + np.arange(*minutes_of(window))) % len(minutes)] = True
    return week, np.vstack([~week.any(0), week]).argmax(0) - 1


def _minute_of_week(time: np.ndarray) -> np.ndarray:
    return (time.astype("datetime64[s]").view(np.int64) // 60 + 3 * DAY) % (7 * DAY)
