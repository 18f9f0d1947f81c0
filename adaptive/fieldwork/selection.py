"""Random numbers that belong to a case, and the weights that follow from approved draws."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

HOLDBACK = "holdback"  # the phase in which the engine holds back new cases; a release raises its probabilities
CALLBACKS = "callbacks"  # its first draw of a case that is under way; the later ones are numbered
# Once dropped cases are worked at this share of the kept cases' rate, the draw was not applied.
_IGNORED = 0.8
_OWN_RATE = 10  # dropped cases, from which a stratum shows by itself how far the draw was followed


def fingerprints(ids: pd.Series | pd.Index) -> np.ndarray:
    return pd.util.hash_array(ids.to_numpy(object), categorize=False)


def lots(fingerprint: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """Permanent uniform numbers: the same for a case, seed and purpose whatever else is in the sample."""
    salt = np.random.SeedSequence([seed, crc32(purpose.encode())]).generate_state(1, np.uint64)
    return _uniform(fingerprint ^ salt)


def common_random_numbers(seed: int, case: np.ndarray, turn: np.ndarray | int, count: int) -> np.ndarray:
    """`count` rows of uniform numbers for simulation, which depend only on the seed, the case and its turn.

    A case's third attempt thus meets the same numbers in every scenario, and scenarios do not differ by chance.
    """
    salt = _mixed(np.array([seed], np.uint64))
    state = _mixed(salt + (case.astype(np.uint64) << np.uint64(20)) + np.uint64(turn))
    stream = np.arange(1, count + 1, dtype=np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's step
    return _uniform(state + stream)


def _uniform(keys: np.ndarray) -> np.ndarray:
    return ((_mixed(keys) >> 11).view(np.int64) + 0.5) * 2.0**-53


def _mixed(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> shift
        keys *= factor
    keys ^= keys >> 31
    return keys


@dataclass(frozen=True)
class Decided:
    """The approved decisions of one kind, as arrays."""

    case: np.ndarray
    day: np.ndarray
    detail: np.ndarray
    probability: np.ndarray
    chosen: np.ndarray
    row: np.ndarray  # in the table of decisions

    def take(self, rows: np.ndarray) -> "Decided":
        return Decided(*(column[rows] for column in vars(self).values()))

    def of_phase(self, phase: str) -> tuple["Decided", "Decided"]:
        """Each case's first row in a phase, and its last, which is the one that stands."""
        rows = np.flatnonzero(self.detail == phase)
        rows = rows[np.lexsort((self.day[rows], self.case[rows]))]
        begins = np.diff(self.case[rows], prepend=-1) > 0
        return self.take(rows[begins]), self.take(rows[np.roll(begins, -1)])

    @classmethod
    def by_kind(cls, decisions: pd.DataFrame) -> dict[str, "Decided"]:
        if not len(decisions):
            return {}
        code, kinds = decisions["kind"].array.factorize()
        detail, details = decisions["detail"].array.factorize()
        columns = [
            decisions["case"].to_numpy(np.intp),
            decisions["day"].to_numpy("datetime64[s]"),
            np.array([*details.tolist(), ""])[detail],
            decisions["probability"].to_numpy(float),
            decisions["chosen"].to_numpy(bool),
            np.arange(len(code)),
        ]
        return {kind: cls(*(column[code == k] for column in columns)) for k, kind in enumerate(kinds.tolist())}


NOTHING = Decided(*(np.zeros(0, kind) for kind in (np.intp, "datetime64[s]", str, float, bool, np.intp)))


@dataclass(frozen=True)
class Selection:
    factor: np.ndarray  # 0 for a dropped case, else the inverse of its probability of being kept in every phase
    by_phase: dict[str, np.ndarray]  # the factors whose product that is
    worked_anyway: int


def selection(draws: Decided, last_worked: np.ndarray, responded: np.ndarray, stratum: np.ndarray) -> Selection:
    """Weight the kept cases up for the dropped, following what was really done.

    Dropped cases that were worked anyway count as kept, and raise the probability by their share.
    A case that answered with no further attempt would have done so either way, and speaks only for itself.
    """
    factor, anyway, by_phase = np.ones(len(responded)), np.zeros(len(responded), bool), {}
    for phase in np.unique(draws.detail):
        first, last = draws.of_phase(phase)
        case, day, chosen, probability = last.case, first.day, last.chosen, last.probability
        worked = last_worked[case] >= day
        unprompted = responded[case] & ~worked
        if not worked.any() and not (unprompted & ~chosen).any():
            unprompted[:] = False  # only kept cases answered: the follow-up left no call records
        dropped, kept = ~chosen & ~unprompted, chosen & ~unprompted & (probability < 1)
        anyway[case[dropped & worked]] = True
        rate = np.zeros(len(case))
        if (dropped & worked).any():
            rate, usual = (_worked_share(worked, among, day, stratum[case]) for among in (dropped, kept))
            unprompted |= (rate > 0) & (rate >= _IGNORED * usual)
        own = by_phase[str(phase)] = np.ones(len(factor))
        own[case] = np.where(unprompted, 1.0, (chosen | worked) / (probability + (1 - probability) * rate))
        factor *= own
    return Selection(factor, by_phase, int(anyway.sum()))


def _worked_share(worked: np.ndarray, among: np.ndarray, day: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """The share worked in each case's stratum and day's draw; in the day's, or the phase, where those are few."""
    share = np.full(len(worked), (worked & among).sum() / max(among.sum(), 1))
    batch = np.unique(day, return_inverse=True)[1]
    for cell, fewest in ((batch, 1), (batch * (int(stratum.max()) + 1) + stratum, _OWN_RATE)):
        size, done = (np.bincount(cell, each)[cell] for each in (among, among & worked))
        share = np.where(size >= fewest, done / np.maximum(size, 1), share)
    return share
