"""What was known on the morning of a given day."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.households import household_positions, with_households
from adaptive.fieldwork.periods import Periods, release
from adaptive.fieldwork.phases import with_outside_draws
from adaptive.fieldwork.reserve import HeldBack, hold_back
from adaptive.fieldwork.selection import HOLDBACK, NOTHING, Decided, Selection, fingerprints, lots, selection
from adaptive.records import DECISION_COLUMNS, Records, is_among, table
from adaptive.settings import Settings

_FINAL = [Disposition.INTERVIEW, Disposition.INELIGIBLE]
_UNDER_WAY = [Disposition.INTERVIEW, Disposition.PARTIAL, Disposition.APPOINTMENT, Disposition.CONTACT]
_OF_THE_RECORDS = ("calls", "responses", "status", "responded", "answers", "last_worked", "_fingerprints")
Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class EarlierWave:
    """A finished wave, in the order of `[[earlier_waves]]`."""

    snapshot: Snapshot
    settings: Settings
    as_estimated: Callable[[], Snapshot] | None = None  # with its own earlier waves, as its estimates were made
    # The models keep their fits of this wave here.
    fits: dict[str, tuple] = field(default_factory=dict, init=False, compare=False, repr=False)


@dataclass(frozen=True)
class Snapshot:
    """Records dated before `as_of`, and the decisions approved up to and including it."""

    as_of: date
    records: Records
    decisions: pd.DataFrame
    earlier_waves: tuple[EarlierWave, ...] = ()
    reserve: HeldBack | None = None  # cases that are in the frame, but not in `records`
    closes: tuple[Disposition, ...] = ()  # the classes that study.toml says end work on a case
    periods: Periods | None = None  # of a continuous survey; samples still to come are not in `records`

    @classmethod
    def take(
        cls,
        records: Records,
        settings: Settings,
        as_of: date,
        *,
        decisions: pd.DataFrame | None = None,
        earlier_waves: tuple[EarlierWave, ...] = (),
    ) -> Snapshot:
        """Hide all that lay in the future, category levels included, and any sample not yet released."""
        morning, reserve, periods = np.datetime64(as_of, "s"), None, None
        decisions = table(DECISION_COLUMNS) if decisions is None else decisions
        decisions = _rows(decisions, decisions["day"].to_numpy() <= morning)
        if settings.reserve:
            records, decisions, reserve = hold_back(records, decisions, settings.reserve, as_of)
        if settings.periods:
            records, decisions, periods = release(records, decisions, settings, as_of)
        known, covariates = _before(records, morning), records.covariates
        if settings.frame.observed:
            seen = np.zeros(len(records.cases), bool)
            seen[known.calls["case"]] = seen[known.responses["case"]] = True
            covariates = covariates.assign(**{name: covariates[name].where(seen) for name in settings.frame.observed})
        known = replace(known, covariates=_without_unused_levels(covariates))
        decisions = with_outside_draws(decisions, known, settings, as_of)
        closes = tuple(Disposition[name.upper()] for name in settings.closes)
        taken = cls(as_of, known, decisions, earlier_waves, reserve, closes, periods)
        return with_households(taken, settings) if settings.screener or settings.persons else taken

    @property
    def frame_ids(self) -> pd.Series:
        """The ids of the whole frame, reserve included. A review's proposals give positions among these."""
        if self.periods:
            return self.periods.frame_ids
        return self.reserve.ids if self.reserve else self.records.cases["case_id"]

    @property
    def in_frame(self) -> np.ndarray | None:
        """Each case's position among `frame_ids`; None where they are the same."""
        return self.periods.in_frame if self.periods else self.reserve.in_sample if self.reserve else None

    @cached_property
    def persons(self) -> Snapshot:
        """With a roster: the persons to interview, with only the calls that are about each."""
        assert self.records.persons
        return Snapshot(self.as_of, self.records.persons, self.decisions[:0], closes=self.closes)

    @cached_property
    def household_of_persons(self) -> np.ndarray:
        return household_positions(self)

    @cached_property
    def own_period(self) -> tuple[np.ndarray, np.ndarray]:
        """In a continuous survey, the numbers of each case's first and last day."""
        assert self.periods
        period = self.records.cases["period"].to_numpy()
        return self.periods.begins[period], self.periods.ends[period]

    @cached_property
    def expired(self) -> np.ndarray:
        """The cases whose own period has ended."""
        return self.own_period[1] < self.periods.today if self.periods else np.zeros(self.size, bool)

    def decided(self, kind: str) -> Decided:
        return self._decided.get(kind, NOTHING)

    @cached_property
    def _decided(self) -> dict[str, Decided]:
        return Decided.by_kind(self.decisions)

    def with_decisions(self, decisions: pd.DataFrame) -> Snapshot:
        """What follows from the records alone is not worked out again."""
        changed = replace(self, decisions=decisions)
        vars(changed).update({name: vars(self)[name] for name in _OF_THE_RECORDS if name in vars(self)})
        return changed

    @cached_property
    def calls(self) -> Columns:
        """The columns of `records.calls` but its categories, which are quicker to reach as arrays."""
        return _columns(self.records.calls)

    @cached_property
    def responses(self) -> Columns:
        return _columns(self.records.responses)

    @cached_property
    def size(self) -> int:
        return len(self.records.cases)

    @cached_property
    def weight(self) -> np.ndarray:
        return self.records.cases["weight"].to_numpy(float)

    @property
    def base_weight(self) -> np.ndarray:
        """The frame's own, which `weight` is unless that counts persons or pools periods."""
        cases = self.records.cases
        return cases["base_weight"].to_numpy(float) if "base_weight" in cases else self.weight

    @cached_property
    def status(self) -> np.ndarray:
        """Each case's Disposition, from its calls and its row in the responses."""
        calls, responses, interview = self.calls, self.responses, Disposition.INTERVIEW.value
        case, result, day, stated = calls["case"].astype(np.intp), calls["result"], calls["day"], responses["status"]
        answered, answered_on = responses["case"][stated < 0], responses["day"][stated < 0]

        # Each assignment overrules those before it, and within one the last row of a case wins.
        status = np.full(self.size, Disposition.UNTOUCHED, np.int8)
        status[case] = Disposition.UNKNOWN
        known = result != Disposition.UNKNOWN.value
        status[case[known]] = result[known]
        for lasting in (Disposition.REFUSAL, Disposition.PARTIAL, Disposition.OPT_OUT):
            status[case[result == lasting.value]] = lasting
        final = np.flatnonzero((result == interview) | (result == Disposition.INELIGIBLE.value))
        status[case[final]] = result[final]
        # A call may be dated before the one it follows; the order of calls decides, and dates place the responses.
        status[answered[~(_latest(case[final], day[final], self.size)[answered] > answered_on)]] = interview
        status[responses["case"][stated >= 0]] = stated[stated >= 0]
        closing = self._standing_closure(case)
        status = np.where((closing >= 0) & ~is_in(status, [*self.closes, *_FINAL]), closing, status)
        status[self.opted_out(results_only=True) & ~is_in(status, _FINAL)] = Disposition.OPT_OUT
        return status

    def _standing_closure(self, case: np.ndarray) -> np.ndarray:
        """Each case's last closing call, unless someone was reached after it; else -1. No lesser result undoes it."""
        result, responses = self.calls["result"], self.responses
        last, since = np.full(self.size, -1, np.int8), np.full(self.size, np.datetime64("NaT", "s"))
        closing = [each for each in self.closes if each != Disposition.INTERVIEW]
        rows = np.flatnonzero(is_in(result, [*closing, *_UNDER_WAY]))
        last[case[rows]], since[case[rows]] = result[rows], self.calls["day"][rows]
        begun = responses["status"] == Disposition.PARTIAL.value
        last[responses["case"][begun & (responses["day"] > since[responses["case"]])]] = -1
        return np.where(is_in(last, closing), last, np.int8(-1))

    def opted_out(self, *, results_only: bool = False) -> np.ndarray:
        """The cases that have ever asked for no contact, whatever has been recorded since."""
        records, never = self.records, np.zeros(self.size, bool)
        for rows, column in ((self.calls, "result"), (self.responses, "status")):
            never[rows["case"][rows[column] == Disposition.OPT_OUT.value]] = True
        if len(kept := records.opt_outs):
            never |= is_among(records.cases["case_id"], kept["case_id"][kept["is_result"] | (not results_only)])
        return never

    @cached_property
    def responded(self) -> np.ndarray:
        return self.status == Disposition.INTERVIEW

    @cached_property
    def answers(self) -> dict[str, np.ndarray]:
        """Each outcome for every case; NaN unless the case is a respondent who answered that item."""
        case, answers = self.responses["case"], self.records.answers
        columns = {}
        for name, values in zip(answers, answers.to_numpy(float).T, strict=True):
            column = np.full(self.size, np.nan)
            column[case] = values
            columns[str(name)] = np.where(self.responded, column, np.nan)
        return columns

    @cached_property
    def last_worked(self) -> np.ndarray:
        """The day of each case's latest call; NaT if it has none."""
        return _latest(self.calls["case"], self.calls["day"], self.size)

    @cached_property
    def selection(self) -> Selection:
        stratum = self.records.cases["stratum"].array.codes
        return selection(self.decided("draw"), self.last_worked, self.responded, stratum)

    @property
    def subsampling(self) -> np.ndarray:
        """Each case's subsampling weight: 0 if it was dropped, else the inverse of its chance of being kept."""
        return self.selection.factor

    @cached_property
    def held_back(self) -> np.ndarray:
        """The cases that the engine's draw has not released, and that nobody has worked."""
        held, standing = np.zeros(self.size, bool), self.decided("draw").of_phase(HOLDBACK)[1]
        held[standing.case] = ~standing.chosen
        return held & (self.subsampling == 0)

    @cached_property
    def selection_so_far(self) -> Selection:
        """The selection without today's draws, which no record reflects yet. Approval thus changes no model."""
        draws, stratum = self.decided("draw"), self.records.cases["stratum"].array.codes
        if (earlier := draws.day < np.datetime64(self.as_of, "s")).all():
            return self.selection
        return selection(draws.take(earlier), self.last_worked, self.responded, stratum)

    @cached_property
    def stopped(self) -> np.ndarray:
        """Cases under a stop by score or by override that was neither lifted nor overtaken by a later call."""
        never, (stops, resumes, orders) = np.datetime64("NaT", "s"), map(self.decided, ("stop", "resume", "override"))
        since = np.full((2, self.size), never)
        case, day = np.append(stops.case, resumes.case), np.append(stops.day, resumes.day)
        rows = np.lexsort((np.append(stops.row, resumes.row), day))
        since[0, case[rows]] = np.where(rows < len(stops.case), day[rows], never)
        since[1, orders.case] = np.where(orders.detail == "stop", orders.day, never)
        return np.logical_or(*(~np.isnat(since) & ~(self.last_worked >= since)))

    def lots(self, seed: int, purpose: str) -> np.ndarray:
        """Each case's permanent uniform random number for this purpose."""
        return lots(self._fingerprints, seed, purpose)

    @cached_property
    def _fingerprints(self) -> np.ndarray:
        return fingerprints(self.records.cases["case_id"])


def _columns(frame: pd.DataFrame) -> Columns:
    return {
        str(name): frame[name].to_numpy()
        for name, kind in frame.dtypes.items()
        if not isinstance(kind, pd.CategoricalDtype)
    }


def _latest(case: np.ndarray, day: np.ndarray, cases: int) -> np.ndarray:
    latest = np.full(cases, np.datetime64("NaT", "s")).view(np.int64)
    np.maximum.at(latest, case, np.asarray(day, "datetime64[s]").view(np.int64))
    return latest.view("datetime64[s]")


def _before(records: Records, morning: np.datetime64) -> Records:
    answered, held, opt_outs = records.responses["day"].to_numpy() < morning, records.held, records.opt_outs
    return replace(
        records,
        calls=_without_unused_levels(_rows(records.calls, records.calls["day"].to_numpy() < morning)),
        responses=_rows(records.responses, answered),
        answers=_rows(records.answers, answered),
        held=_rows(held, held["day"].to_numpy() < morning) if len(held) else held,
        opt_outs=_rows(opt_outs, ~(opt_outs["day"].to_numpy() >= morning)) if len(opt_outs) else opt_outs,
        persons=records.persons and _before(records.persons, morning),
    )


def _rows(frame: pd.DataFrame, keep: np.ndarray) -> pd.DataFrame:
    return frame if keep.all() else frame.take(np.flatnonzero(keep)).reset_index(drop=True)


def _without_unused_levels(frame: pd.DataFrame) -> pd.DataFrame:
    trimmed = {}
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype) and len(kind.categories):
            codes, used = frame[name].array.codes, np.zeros(len(kind.categories) + 1, bool)
            used[codes] = True
            if not (used := used[:-1]).all():
                codes = np.append(np.cumsum(used) - 1, -1).astype(codes.dtype)[codes]
                trimmed[str(name)] = pd.Categorical.from_codes(
                    codes, kind.categories[used], kind.ordered, validate=False
                )
    return frame.assign(**trimmed) if trimmed else frame
