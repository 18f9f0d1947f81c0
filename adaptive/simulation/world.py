"""The one loop of simulated fieldwork: a team approaches a world, and a log turns the results into records."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Protocol

import numpy as np
import pandas as pd

from adaptive.records import CALL_COLUMNS, RESPONSE_COLUMNS, Records

DAY = np.timedelta64(86400, "s")
NO_TIME = np.datetime64("NaT", "s")


@dataclass(frozen=True, slots=True)
class Round:
    """One round of work, with at most one attempt a case."""

    day: date
    case: np.ndarray
    mode: np.ndarray
    hour: np.ndarray  # since midnight, with a fraction
    interviewer: np.ndarray  # position in the log's interviewers, or -1
    treatment: np.ndarray | None = None  # as Treated.code gives it

    @property
    def time(self) -> np.ndarray:
        return np.datetime64(self.day, "s") + np.floor(self.hour * 60).astype("timedelta64[m]")


@dataclass(frozen=True, slots=True)
class AttemptResults:
    result: np.ndarray  # the Disposition in the call record
    answers_in: np.ndarray  # days until the answers arrive, or -1 if this attempt brings none
    appointment: np.ndarray  # NaT where none was made


class World(Protocol):
    """A population that can be approached: the agent-based model, or a draw from a study's posterior."""

    def approach(self, attempts: Round) -> AttemptResults: ...


class FieldTeam(Protocol):
    """Chooses the attempts: by a fixed routine, or as reviews advise."""

    def rounds(self, day: date) -> Iterator[Round]:
        """The day's work. Each round is noted before the next is asked for."""

    def note(self, attempts: Round, results: AttemptResults) -> np.ndarray | None:
        """Take in the results, and give each attempt's cost unless the study's prices apply."""


class Log:
    """Records that grow as a world is worked. Answers still on their way carry their future date."""

    def __init__(self, records: Records, outcomes: dict[str, np.ndarray]) -> None:
        self._before, self._outcomes = records, outcomes
        issued, seen = (table["interviewer"].array.categories.astype(str) for table in (records.cases, records.calls))
        self.interviewers = issued if issued.equals(seen) else issued.union(seen)
        calls = {name: records.calls[name].array for name in CALL_COLUMNS}
        self._categories = {
            "interviewer": pd.CategoricalDtype(self.interviewers),
            "contact_point": calls["contact_point"].dtype,
        }
        calls["interviewer"] = np.append(self.interviewers.get_indexer(seen), -1)[calls["interviewer"].codes]
        calls["contact_point"] = calls["contact_point"].codes
        self._calls = {name: [np.asarray(values)] for name, values in calls.items()}
        self._responses = {name: records.responses[name].to_numpy() for name in RESPONSE_COLUMNS}
        self.answered_on = np.full(len(records.cases), NO_TIME)

    def add(self, attempts: Round, results: AttemptResults, cost: np.ndarray | None = None) -> None:
        size, day = len(attempts.case), np.datetime64(attempts.day, "s")
        row = {
            "case": attempts.case,
            "day": np.full(size, day),
            "time": attempts.time,
            "result": results.result,
            "mode": attempts.mode,
            "interviewer": attempts.interviewer,
            "cost": np.full(size, np.nan) if cost is None else cost,
            "appointment": results.appointment,
            "contact_point": np.full(size, -1),
        }
        for name, values in row.items():
            self._calls[name].append(values)
        answers = results.answers_in >= 0
        self.expect(attempts.case[answers], day + results.answers_in[answers] * DAY)

    def expect(self, case: np.ndarray, day: np.ndarray) -> None:
        """Note when these cases' answers arrive. A case answers once, at its earliest chance."""
        self.answered_on[case] = np.fmin(self.answered_on[case], day)

    def records(self) -> Records:
        before = self._before
        columns = {
            name: np.concatenate(pieces, dtype=None if name in self._categories else pieces[0].dtype, casting="unsafe")
            for name, pieces in self._calls.items()
        }
        order = np.argsort(columns["case"], kind="stable")
        calls = {name: values[order] for name, values in columns.items()}
        self._calls = {name: [values] for name, values in calls.items()}
        for name, kind in self._categories.items():
            calls[name] = pd.Categorical.from_codes(calls[name], dtype=kind, validate=False)

        new = np.flatnonzero(~np.isnat(self.answered_on))
        kept = np.isnat(self.answered_on[self._responses["case"]])
        order = np.argsort(np.concatenate([self._responses["case"][kept], new]), kind="stable")

        def joined(old: np.ndarray, added: np.ndarray) -> np.ndarray:
            return np.concatenate([old[kept], added.astype(old.dtype)])[order]

        added = {"case": new, "day": self.answered_on[new], "status": np.full(len(new), -1)}
        responses = {name: joined(self._responses[name], values) for name, values in added.items()}
        answers = {
            name: joined(before.answers[name].to_numpy(), values[new]) for name, values in self._outcomes.items()
        }
        return replace(
            before,
            calls=pd.DataFrame(calls, copy=False),
            responses=pd.DataFrame(responses, copy=False),
            answers=pd.DataFrame(answers, pd.RangeIndex(len(order)), copy=False),
        )


def run_fieldwork(world: World, team: FieldTeam, log: Log, first: date, last: date) -> None:
    """Day by day, the team makes its attempts, the world answers them, and the log records both."""
    for elapsed in range((last - first).days + 1):
        for attempts in team.rounds(first + timedelta(elapsed)):
            results = world.approach(attempts)
            log.add(attempts, results, team.note(attempts, results))
