"""Who has been in the lottery for each treatment, who was given it, and who is in the control group."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.fieldwork.snapshot import Snapshot
from adaptive.settings import Settings

NEVER = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Treated:
    """Cases x treatments."""

    since: np.ndarray  # the day number of the case's lottery, or NEVER
    given: np.ndarray
    probability: np.ndarray

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings) -> Treated:
        shape = snapshot.size, len(settings.treatments)
        treated = cls(np.full(shape, NEVER), np.zeros(shape, bool), np.zeros(shape))
        for place, name in enumerate(settings.treatments):
            rows = snapshot.decided("treatment")
            own = rows.detail == name
            at = rows.case[own], place
            treated.since[at] = rows.day[own].astype("datetime64[D]").view(np.int64)
            treated.given[at], treated.probability[at] = rows.chosen[own], rows.probability[own]
        return treated

    def code(self, case: np.ndarray, day: np.ndarray | int) -> np.ndarray:
        """A digit in base 3 for each treatment: 0 before the case's lottery, then 1 if it lost and 2 if it won."""
        if not self.given.shape[1]:
            return np.zeros(len(case), np.int8)
        digits = (self.since[case] <= np.reshape(day, (-1, 1))) * (1 + self.given[case])
        return digits @ 3 ** np.arange(digits.shape[1])


def control_group(snapshot: Snapshot, settings: Settings) -> np.ndarray:
    """By lot; once approved, as stored, whatever becomes of the share or the seed."""
    if not settings.control:
        return np.zeros(snapshot.size, bool)
    member, stored = snapshot.lots(settings.seed, "control") < settings.control.share, snapshot.decided("control")
    member[stored.case] = stored.chosen
    return member


def lottery_columns(code: np.ndarray, treatments: int) -> np.ndarray:
    """For each treatment, whether the case was in its lottery; then for each, whether it was given it.

    The first takes up whatever sets such cases apart, so that the second rests on the random assignment alone.
    """
    if not treatments:
        return np.zeros((len(code), 0), bool)
    digits = code[:, None] // 3 ** np.arange(treatments) % 3
    return np.hstack([digits > 0, digits > 1])
