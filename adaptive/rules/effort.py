"""The least and the most that a case may get."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.dispositions import NAMES
from adaptive.fieldwork.deliveries import undeliverable
from adaptive.fieldwork.labels import flagged, own_cluster
from adaptive.models.paradata import Paradata
from adaptive.rules.groups import running
from adaptive.settings.references import counts_toward_minimum

UNCAPPED = 1000  # attempts in a mode that has no limit


def reachable(paradata: Paradata, case: np.ndarray) -> np.ndarray:
    """Cases x modes: whether the case has the contact details, or the consent, that the mode needs."""
    labels, has = paradata.snapshot.records.labels, np.ones((len(case), len(paradata.settings.modes)), bool)
    for place, mode in enumerate(paradata.settings.modes.values()):
        if mode.needs:
            has[:, place] = flagged(labels[mode.needs])[case]
    return has & ~undeliverable(paradata.snapshot.calls, paradata.settings, paradata.snapshot.size)[case]


def left_by_mode(paradata: Paradata, case: np.ndarray) -> np.ndarray:
    """Cases x modes: further attempts within each mode's cap. Where modes go in order, the old ones are closed."""
    settings, tries = paradata.settings, paradata.call_history.tries[case]
    caps = np.array([UNCAPPED if mode.max_attempts is None else mode.max_attempts for mode in settings.modes.values()])
    left, modes = np.maximum(caps - tries, 0), np.arange(len(caps))
    if settings.modes_in_order:
        left *= modes >= (modes * (tries > 0) * (caps > 0)).max(1, keepdims=True)
    return left


@dataclass(frozen=True)
class Caps:
    """Limits over all modes together: further attempts @ load.T may not pass `room`."""

    load: np.ndarray  # limits x modes: first the count of attempts, then any burden points
    room: np.ndarray  # open cases x limits

    @classmethod
    def of(cls, paradata: Paradata, case: np.ndarray) -> Caps:
        settings, made, rules = paradata.settings, paradata.attempts, paradata.settings.rules
        load = [np.ones(len(settings.modes))]
        room = [np.full(len(case), np.inf if rules.max_attempts is None else float(rules.max_attempts))]
        room[0] -= paradata.call_history.count[case]
        if rules.max_burden is not None:
            load.append(np.array([rules.burden_by_mode.get(name, 1.0) for name in settings.modes]))
            points = load[1][made.mode] + np.array([rules.burden_by_result.get(n, 0.0) for n in NAMES])[made.result]
            room.append(rules.max_burden - np.bincount(made.case, points, paradata.snapshot.size)[case])
        return cls(np.array(load), np.maximum(np.column_stack(room), 0))

    def fitting(self, mode: int, room: np.ndarray) -> np.ndarray:
        """How many attempts in a mode fit into this room."""
        counted = self.load[:, mode] > 0
        return np.clip((room[:, counted] / self.load[counted, mode]).min(1) + 1e-9, 0, UNCAPPED).astype(int)


@dataclass(frozen=True)
class Minimum:
    """What each open case still lacks of the minimum effort."""

    modes: np.ndarray  # those that count
    short: np.ndarray  # attempts
    by_window: np.ndarray  # cases x windows: those of them that must fall in each

    @classmethod
    def of(cls, paradata: Paradata, case: np.ndarray) -> Minimum:
        settings, made, rules = paradata.settings, paradata.attempts, paradata.settings.rules
        modes = np.array([counts_toward_minimum(settings, name) for name in settings.modes])
        by_window = np.zeros((len(case), len(settings.windows)), int)
        if not rules.min_attempts and not rules.min_in_windows:
            return cls(modes, np.zeros(len(case), int), by_window)
        for name, wanted in rules.min_in_windows.items():
            place = list(settings.windows).index(name)
            done = np.bincount(made.case[modes[made.mode] & (made.window == place)], minlength=paradata.snapshot.size)
            by_window[:, place] = np.maximum(wanted - done[case], 0)
        return cls(
            modes,
            np.maximum(rules.min_attempts - paradata.call_history.tries[case] @ modes, by_window.sum(1)),
            by_window,
        )


def trip_shares(paradata: Paradata, case: np.ndarray, most: np.ndarray) -> np.ndarray:
    """Cases x modes: an attempt's part in the cost of its trip. A cluster's cases share it, fewer as they close."""
    settings, shares = paradata.settings, np.zeros(most.shape)
    for name, price in settings.rules.trip_cost.items():
        mode, cluster = list(settings.modes).index(name), own_cluster(paradata.snapshot.records.cases)[case]
        shares[:, mode] = 2 * price / (np.maximum(np.bincount(cluster, most[:, mode] > 0), 1)[cluster] + 1)
    return shares


def floor_cases(paradata: Paradata, case: np.ndarray, workable: np.ndarray) -> np.ndarray:
    """The open cases that keep each stratum and cluster at its floor.

    They are picked by lot, not by score, so that a group's remaining interviews are not just its easiest.
    """
    snapshot, rules, needed = paradata.snapshot, paradata.settings.rules, np.zeros(len(case), bool)
    if not rules.floor_per_stratum and not rules.floor_per_cluster:
        return needed
    cases, rows = snapshot.records.cases, np.flatnonzero(workable)
    rows = rows[np.argsort(snapshot.lots(paradata.settings.seed, "floor")[case[rows]])]
    floors = [(cases["stratum"].array.codes, rules.floor_per_stratum), (own_cluster(cases), rules.floor_per_cluster)]
    for group, floor in floors:
        own = group[case[rows]]
        needed[rows] |= running(own) + np.bincount(group, snapshot.responded)[own] <= floor
    return needed
