"""Who can take which case, and the sharing out of a day's attempts."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from adaptive.fieldwork.calendar import day_number, weekday
from adaptive.fieldwork.labels import own_cluster, per_case, require_levels
from adaptive.models.paradata import Paradata
from adaptive.rules.groups import last_row, running
from adaptive.settings.protocol import WEEKDAYS
from adaptive.settings.rules import Interviewer, Team
from adaptive.spelling import fold

_FULL = 1 + 1e-9  # a day
_folded = lru_cache(10_000)(fold)


@dataclass(frozen=True)
class Owners:
    """Positions in `names`, or -1, for every case. The names begin with those of the attempts."""

    names: list[str]
    last: np.ndarray  # who called on the case last
    issued: np.ndarray

    @classmethod
    def of(cls, paradata: Paradata) -> Owners:
        made, issued, team = paradata.attempts, paradata.snapshot.records.cases["interviewer"], paradata.settings.team
        names = list(made.interviewers)
        place = {_folded(name): k for k, name in enumerate(names)} | {"": -1}
        for name in [*map(str, issued.array.categories.tolist()), *(team.interviewers if team else ())]:
            if place.setdefault(_folded(name), len(names)) == len(names):
                names.append(name)
        last = np.append(made.interviewer, -1)[last_row(made.case, made.interviewer >= 0, len(issued))]
        return cls(names, last, per_case(issued, lambda name: place[_folded(name)]))

    @property
    def current(self) -> np.ndarray:
        return np.where(self.last >= 0, self.last, self.issued)


@dataclass(frozen=True)
class StaffRoster:
    """A row for each of the owners' names, and a last one for nobody."""

    team: Team
    capacity: np.ndarray  # interviewers x modes: attempts that fill a day; 0 in a mode that they do not work
    days: np.ndarray  # working days left
    at_work: np.ndarray  # today
    fits: np.ndarray  # interviewers x profiles
    profile: np.ndarray  # each open case's pair of area and language
    cluster: np.ndarray  # of each open case
    candidates: tuple[np.ndarray, np.ndarray]  # for each open case: who had it last, and whom it was issued to

    @classmethod
    def of(cls, paradata: Paradata, team: Team, owners: Owners, case: np.ndarray, days: np.ndarray) -> StaffRoster:
        snapshot, modes = paradata.snapshot, list(paradata.settings.modes)
        listed = {fold(name): person for name, person in team.interviewers.items()}
        people = [listed.get(fold(name), None if listed else Interviewer()) for name in owners.names]
        capacity, works = np.zeros((len(people) + 1, len(modes))), np.zeros((len(people) + 1, len(days)), bool)
        for place, person in enumerate(people):
            if person:
                capacity[place] = [_capacity(team, person, mode) for mode in modes]
                works[place] = np.array([day in person.days for day in WEEKDAYS])[weekday(days)]
                works[place] &= ~np.isin(days, list(map(day_number, person.away)))

        labels = snapshot.records.labels
        if team.area:
            require_levels(labels[team.area], [a for each in listed.values() for a in each.areas], "[team] areas")
        area, covers = _covered(labels, team.area, [person.areas if person else () for person in people], snapshot.size)
        language, speaks = _covered(labels, team.language, [p.languages if p else () for p in people], snapshot.size)
        if team.area and not listed:
            # With no list of the team, interviewers cover the areas in which they have cases.
            covers[:, 1:] = False
            covers[owners.issued, area] = covers[owners.last, area] = True
        pairs, profile = np.unique((area * speaks.shape[1] + language)[case], return_inverse=True)
        fits = covers[:, pairs // speaks.shape[1]] & speaks[:, pairs % speaks.shape[1]] & (works.sum(1) > 0)[:, None]
        at_work = works @ (days == day_number(snapshot.as_of))
        cluster, candidates = own_cluster(snapshot.records.cases)[case], (owners.last[case], owners.issued[case])
        return cls(team, capacity, works.sum(1), at_work, fits, profile, cluster, candidates)

    @property
    def served(self) -> np.ndarray:
        """Open cases x modes: whether anyone could take the case."""
        return (self.fits.T @ (self.capacity > 0))[self.profile]

    def owner(self, mode: np.ndarray) -> np.ndarray:
        """Who had each case last, else whom it was issued to, as long as they can take it in this mode."""
        last, issued = (
            np.where(self.fits[who, self.profile] & (self.capacity[who, mode] > 0), who, -1) for who in self.candidates
        )
        return np.where(last >= 0, last, issued)

    def days_needed(self, attempts: np.ndarray) -> float:
        """Interviewer days for these totals of attempts by mode, at the team's mean capacity."""
        able = (self.capacity > 0) * self.days[:, None]
        days_each = (able / np.where(self.capacity > 0, self.capacity, 1)).sum(0) / np.maximum(able.sum(0), 1)
        return float(attempts @ days_each)

    def share_out(
        self, queue: np.ndarray, mode: np.ndarray, count: np.ndarray, *, booked: np.ndarray, tied: np.ndarray
    ) -> np.ndarray:
        """The interviewer of each case in the queue, best first, or -1 where nobody has time.

        A case that is `tied` to someone goes to nobody else, and if `booked` it stays theirs whatever their load.
        """
        owners = np.where(tied >= 0, tied, self.owner(mode))
        holding = np.bincount(owners % len(self.days), minlength=len(self.days))
        given, used = np.full(len(mode), -1), np.where(self.at_work, 0.0, np.inf)
        share = 1 / np.where(self.capacity > 0, self.capacity, np.nan)

        def give(rows: np.ndarray) -> None:
            given[rows] = owners[rows]
            np.add.at(used, owners[rows], np.nan_to_num(count[rows] * share[owners[rows], mode[rows]]))

        def to_colleagues(rows: np.ndarray) -> None:
            hopeless, goes_to = set(), dict[int, int]()
            for row in rows.tolist():
                kind = self.profile[row], mode[row], count[row]
                if kind in hopeless:
                    continue
                after = used + count[row] * share[:, mode[row]]
                free = self.fits[:, kind[0]] & (after <= _FULL)
                free &= holding < (np.inf if self.team.max_cases is None else self.team.max_cases)
                if not free.any():
                    hopeless.add(kind)
                    continue
                # Whoever already goes to the cluster saves a trip; else the one with most time, then fewest cases.
                who = goes_to.get(self.cluster[row], -1)
                who = who if free[who] else int(np.where(free, after + 1e-7 * holding, np.inf).argmin())
                given[row] = goes_to[self.cluster[row]] = who
                used[who] = after[who]
                holding[who] += 1

        first = queue[booked[queue]]
        give(first[owners[first] >= 0])
        to_colleagues(first[owners[first] < 0])
        rest = queue[~booked[queue]]
        own = rest[owners[rest] >= 0]
        need = np.nan_to_num(count[own] * share[owners[own], mode[own]], nan=2.0)
        give(own[used[owners[own]] + running(owners[own], need) <= _FULL])
        movable = (owners[rest] < 0) | (self.team.share_cases & (tied[rest] < 0))
        to_colleagues(rest[movable & (given[rest] < 0)])
        return given[queue]


def _capacity(team: Team, person: Interviewer, mode: str) -> float:
    stated = [each.get(mode) if isinstance(each, dict) else each for each in (person.capacity, team.capacity)]
    return next((each for each in stated if each is not None), np.inf) if mode in (person.modes or [mode]) else 0


def _covered(
    labels: pd.DataFrame, column: str | None, lists: list[tuple[str, ...]], size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each case's level (0 for blank, which anyone can take), and interviewers x levels: who takes which."""
    place = {"": 0}
    level = per_case(labels[column], lambda text: place.setdefault(fold(text), len(place))) if column else 0
    takes = np.ones((len(lists) + 1, len(place)), bool)
    for row, names in zip(takes, lists, strict=False):
        if names:
            row[:] = False
            row[[0, *(place.get(fold(name), 0) for name in names)]] = True
    return level + np.zeros(size, int), takes
