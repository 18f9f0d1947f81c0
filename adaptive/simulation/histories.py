"""A study's call records, reduced to what the agent-based model is fitted to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork.history import REACHED
from adaptive.records import Records
from adaptive.simulation.crew import rank_within

_REFUSING = [Disposition.REFUSAL, Disposition.UNABLE, Disposition.OPT_OUT]
COUNTS = ["missed", "put_off", "booked", "refused", "answered", "kept", "broken"]


@dataclass(frozen=True)
class Histories:
    """Eligible cases' attempts in one mode, up to the first interview or refusal."""

    # A row a case: `case`, `attempts`, `interviewer` and COUNTS. `kept` and `broken` count attempts that followed
    # an appointment; the others count the rest.
    cases: pd.DataFrame
    hour: np.ndarray  # of each attempt without an appointment, where known
    weekend: np.ndarray
    neighbours: float  # share of the cluster that had answered, on average over contacts

    def by_attempt(self, longest: int) -> pd.DataFrame:
        """For attempts 1 to `longest`: the interviews, and the share of open cases that were not given up earlier."""
        cases = self.cases
        interviewed = (cases["answered"] + cases["kept"]).to_numpy() > 0
        closed = interviewed | (cases["refused"].to_numpy() > 0) | cases["refused_later"].to_numpy()

        def count(among: np.ndarray) -> np.ndarray:
            return np.bincount(cases["attempts"][among], minlength=longest + 1)[1 : longest + 1]

        ended, given_up = count(closed), count(~closed)
        still_open = len(cases) - np.cumsum(ended + given_up) + given_up
        pursued = np.cumprod(1 - given_up / np.maximum(still_open, 1))
        return pd.DataFrame(
            {"attempt": np.arange(1, longest + 1), "interviews": count(interviewed), "pursued": np.r_[1, pursued[:-1]]}
        )


def histories(records: Records, mode: int) -> Histories:
    calls = records.calls
    ineligible = calls["case"][calls["result"] == Disposition.INELIGIBLE]
    calls = calls[(calls["mode"] == mode) & (calls["result"] != Disposition.UNKNOWN) & ~calls["case"].isin(ineligible)]
    closing = calls["result"].isin([Disposition.INTERVIEW, *_REFUSING])
    calls = calls[closing.groupby(calls["case"]).cumsum() == closing]

    case, result = calls["case"].to_numpy(), calls["result"].to_numpy()
    expected = (np.roll(result, 1) == Disposition.APPOINTMENT) & (rank_within(case) > 0)
    interview, refusal = result == Disposition.INTERVIEW, np.isin(result, _REFUSING)
    kind = np.select(
        [expected & interview, expected, interview, refusal, result == Disposition.APPOINTMENT, REACHED[result]],
        [COUNTS.index(name) for name in ("kept", "broken", "answered", "refused", "booked", "put_off")],
        COUNTS.index("missed"),
    )
    worked, first, row = np.unique(case, return_index=True, return_inverse=True)
    counts = np.bincount(row * len(COUNTS) + kind, minlength=len(worked) * len(COUNTS)).reshape(-1, len(COUNTS))
    cases = pd.DataFrame(counts, columns=COUNTS).assign(
        case=worked,
        attempts=counts.sum(axis=1),
        refused_later=np.bincount(row, expected & refusal) > 0,
        interviewer=calls["interviewer"].cat.codes.to_numpy()[first],
    )
    time = calls["time"][~expected].dropna().dt
    contacts = calls[REACHED[result] & ~expected]
    return Histories(
        cases,
        (time.hour + time.minute / 60).to_numpy(),
        time.day_of_week.to_numpy() >= 5,
        _neighbours(records, contacts),
    )


def _neighbours(records: Records, contacts: pd.DataFrame) -> float:
    if contacts.empty:
        return 0.0
    cluster = records.cases["cluster"].cat.codes.to_numpy(np.int64) + 1
    interviews = records.calls[records.calls["result"] == Disposition.INTERVIEW]
    answers = pd.concat([records.responses[["case", "day"]], interviews[["case", "day"]]]).drop_duplicates("case")

    def place(rows: pd.DataFrame) -> np.ndarray:
        return (cluster[rows["case"]] << 20) + rows["day"].to_numpy("datetime64[D]").astype(np.int64)

    answered, here = np.sort(place(answers)), cluster[contacts["case"]]
    before = np.searchsorted(answered, place(contacts)) - np.searchsorted(answered, here << 20)
    return float(np.mean(before / np.bincount(cluster)[here]))
