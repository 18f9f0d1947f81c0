"""The attempts that each interview took."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.attempts import Attempts


@dataclass(frozen=True)
class Effort:
    """What each respondent's interview took."""

    mode: np.ndarray  # -1 if it has no call record
    attempt: np.ndarray  # within that mode, from 1
    refused: np.ndarray
    series: np.ndarray  # the mode, but with all the pieces of a mailing calendar as the first
    number: np.ndarray  # of the attempt within that series

    @classmethod
    def of(cls, made: Attempts, at_risk: np.ndarray, responded: np.ndarray, pieces: int) -> Effort:
        """`pieces` is the number of modes that are pieces of a mailing calendar."""
        won = np.flatnonzero(at_risk & (made.outcome == Disposition.INTERVIEW))
        last, mode = np.full((2, len(responded)), -1)
        last[made.case[won]], mode[made.case[won]] = won, made.mode[won]
        before = np.flatnonzero(np.arange(len(made.case)) <= last[made.case])
        case, tried, own = made.case[before], made.mode[before], mode[responded]

        def counted(among: np.ndarray) -> np.ndarray:
            return np.bincount(case, among, len(responded))[responded]

        attempt, mailed = np.maximum(counted(tried == mode[case]), 1), (own >= 0) & (own < pieces)
        number = np.where(mailed, counted(tried < pieces), attempt) if pieces else attempt
        return cls(own, attempt, counted(made.outcome[before] == Disposition.REFUSAL) > 0, own * ~mailed, number)

    def columns(self, modes: int) -> np.ndarray:
        """Log attempts for each mode, then the earlier refusal; each centred within the modes."""
        within, log = self.series[:, None] == np.arange(modes), np.log(self.number)
        count = np.maximum(within.sum(0), 1)
        refused = (self.refused - within @ (self.refused @ within / count)) * within.any(1)
        return np.column_stack([within * (log[:, None] - log @ within / count), refused])
