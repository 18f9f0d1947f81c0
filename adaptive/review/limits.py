"""What may be done with each open case."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.attempts import day_number
from adaptive.models.hazard import Evidence
from adaptive.settings.protocol import WEEKDAYS
from policies import Plan

UNCAPPED = 1000  # attempts in a mode that has no limit


@dataclass(frozen=True)
class Limits:
    """A row for each open case."""

    case: np.ndarray
    most: np.ndarray  # cases x modes: further attempts allowed
    least: np.ndarray  # further attempts owed
    protected: np.ndarray  # may be neither stopped nor dropped
    waiting: np.ndarray  # may not be approached today
    windows: np.ndarray  # cases x windows: allowed today
    slots: int  # attempts that one case can still get
    stale: bool = False  # the records are too old to stop or drop a case on

    @classmethod
    def of(cls, evidence: Evidence) -> Limits:
        snapshot, settings, ledger = evidence.snapshot, evidence.settings, evidence.ledger
        closes = [Disposition.INTERVIEW, Disposition.OPT_OUT, *(Disposition[name.upper()] for name in settings.closes)]
        case = np.flatnonzero(~np.isin(snapshot.status, closes))
        days = max(day_number(settings.end) - day_number(max(snapshot.as_of, settings.start)) + 1, 0)
        caps = [UNCAPPED if mode.max_attempts is None else mode.max_attempts for mode in settings.modes.values()]
        most = np.maximum(caps - ledger.tries[case], 0) * (snapshot.subsampling[case] > 0)[:, None]
        booked = (snapshot.status[case] == Disposition.APPOINTMENT) & most.any(1)
        today = WEEKDAYS[snapshot.as_of.weekday()]
        windows = np.tile(
            np.array([today in window.days for window in settings.windows.values()], bool), (len(case), 1)
        )
        waiting = ledger.latest(evidence.attempts.matured, 1.0)[case] < 0.7
        return cls(case, most, booked.astype(int), booked, waiting, windows, days * settings.attempts_per_day)

    def enforce(self, plan: Plan) -> Plan:
        """Bring any policy's plan within the limits."""
        attempts = np.clip(plan.attempts, 0, self.most)
        short = np.flatnonzero(attempts.sum(1) < self.least)
        attempts[short, (self.most[short] > 0).argmax(1)] += 1
        stop = np.zeros(len(attempts), bool) if plan.stop is None else plan.stop
        return replace(plan, attempts=attempts, stop=stop & ~attempts.any(1) & ~self.protected)
