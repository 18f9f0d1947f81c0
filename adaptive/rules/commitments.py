"""What was promised or ordered: appointments, requests for no contact, and the manager's overrides."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork import closure
from adaptive.fieldwork.history import REACHED
from adaptive.models.paradata import Paradata
from adaptive.rules.groups import last_row

NO_TIME = np.datetime64("NaT", "s")


def barred(paradata: Paradata) -> np.ndarray:
    return closure.barred(paradata.snapshot, paradata.settings)


@dataclass(frozen=True)
class Appointments:
    """A row for each open case."""

    fixed: np.ndarray  # for today or a later day
    today: np.ndarray
    missed: np.ndarray  # its day passed lately, with no call
    undated: np.ndarray  # made lately, for a time that the records do not give
    time: np.ndarray  # NaT unless fixed or missed
    mode: np.ndarray  # of the call that made it
    interviewer: np.ndarray  # position in the attempts' interviewers, or -1

    @property
    def live(self) -> np.ndarray:
        return self.fixed | self.missed | self.undated

    @classmethod
    def of(cls, paradata: Paradata, case: np.ndarray, *, void: np.ndarray) -> Appointments:
        """The last appointment holds until someone is reached again, or a call is made on or after its day."""
        snapshot, calls = paradata.snapshot, paradata.snapshot.calls
        whose, result, mode, agreed, day = (calls[name] for name in ("case", "result", "mode", "appointment", "day"))
        # Some systems repeat an old appointment on later rows.
        dated = (agreed >= day) & ~(agreed <= calls["time"])
        row = last_row(whose, dated | (result == Disposition.APPOINTMENT.value), snapshot.size)[case]
        if (row < 0).all():
            no = np.zeros(len(case), bool)
            return cls(no, no, no, no, np.full(len(case), NO_TIME), row, row)
        reached = last_row(whose, REACHED.take(result), snapshot.size)[case]
        called = last_row(whose, paradata.predictors.led.take(mode), snapshot.size)[case]
        standing, time = (row >= 0) & (reached <= row) & ~void, np.where(dated[row], agreed[row], NO_TIME)
        morning, on = np.datetime64(snapshot.as_of, "D"), time.astype("datetime64[D]")
        lately = morning - np.timedelta64(paradata.settings.rules.appointment_days, "D")
        fixed = standing & (on >= morning)
        missed = standing & (on < morning) & (on >= lately) & ((called <= row) | (day[called] < on))
        undated = standing & np.isnat(time) & (called <= row) & (day[row] >= lately)
        time, who = np.where(fixed | missed, time, NO_TIME), snapshot.records.calls["interviewer"].array.codes[row]
        return cls(
            fixed, fixed & (on == morning), missed, undated, time, mode[row].astype(np.intp), who.astype(np.intp)
        )


@dataclass(frozen=True)
class Overrides:
    """Each case's latest override."""

    attempt: np.ndarray
    hold: np.ndarray
    stop: np.ndarray
    fresh: np.ndarray  # an attempt is ordered and has not been made: it may pass the caps and the cooling off
    mode: np.ndarray  # or -1
    window: np.ndarray
    reason: np.ndarray  # position in `reasons`
    reasons: tuple[str, ...] = ()

    @classmethod
    def of(cls, paradata: Paradata, closes: list[Disposition]) -> Overrides:
        snapshot, settings = paradata.snapshot, paradata.settings
        given = snapshot.decided("override")
        if not len(given.case):
            no, none = np.zeros(snapshot.size, bool), np.full(snapshot.size, -1)
            return cls(no, no, no, no, none, none, none)
        last = last_row(given.case, np.ones(len(given.case), bool), snapshot.size)
        action, since = np.where(last >= 0, given.detail[last], ""), given.day[last]
        rows, attempt = snapshot.decisions.iloc[given.row], closure.ordered_to_attempt(snapshot, closes)
        mode, window = (
            np.where(attempt, pd.Index(list(known), dtype="str").get_indexer(rows[key])[last], -1)
            for key, known in (("mode", settings.modes), ("window", settings.windows))
        )
        reason, reasons = rows["reason"].fillna("").factorize()
        fresh = attempt & ~(snapshot.last_worked >= since)
        return cls(attempt, action == "hold", action == "stop", fresh, mode, window, reason[last], tuple(reasons))

    def take(self, case: np.ndarray) -> Overrides:
        arrays = (self.attempt, self.hold, self.stop, self.fresh, self.mode, self.window, self.reason)
        attempt, hold, stop, fresh, mode, window, reason = (each[case] for each in arrays)
        return Overrides(attempt, hold, stop, fresh, mode, window, reason, self.reasons)
