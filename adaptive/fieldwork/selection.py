"""Random numbers that belong to a case, and the weights that follow from approved draws."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd

# Once dropped cases are worked at this share of the kept cases' rate, the draw was not applied.
_IGNORED = 0.8


def fingerprints(ids: pd.Series | pd.Index) -> np.ndarray:
    return pd.util.hash_array(ids.to_numpy(object), categorize=False)


def lots(fingerprint: np.ndarray, seed: int, purpose: str) -> np.ndarray:
    """Permanent uniform numbers: the same for a case, seed and purpose whatever else is in the sample."""
    salt = np.random.SeedSequence([seed, crc32(purpose.encode())]).generate_state(1, np.uint64)
    return ((pd.util.hash_array(fingerprint ^ salt) >> np.uint64(11)) + 0.5) / 2.0**53


@dataclass(frozen=True)
class Selection:
    factor: np.ndarray  # 0 for a dropped case, else the inverse of its probability of being kept in every phase
    worked_anyway: int


def selection(decisions: pd.DataFrame, last_worked: np.ndarray, responded: np.ndarray) -> Selection:
    """Weight the kept cases up for the dropped, following what was really done.

    Dropped cases that were worked anyway count as kept, and raise the probability by their share.
    A case that answered with no further attempt would have done so either way, and speaks only for itself.
    """
    factor, anyway = np.ones(len(responded)), np.zeros(len(responded), bool)
    draws = decisions[decisions["kind"] == "draw"] if len(decisions) else decisions
    for _, draw in draws.groupby("detail", sort=True) if len(draws) else ():
        case, chosen = draw["case"].to_numpy(), draw["chosen"].to_numpy()
        probability = draw["probability"].to_numpy()
        worked = last_worked[case] >= draw["day"].to_numpy()
        unprompted = responded[case] & ~worked
        dropped, kept = ~chosen & ~unprompted, chosen & ~unprompted & (probability < 1)
        rate = worked[dropped].mean() if dropped.any() else 0.0
        anyway[case[dropped & worked]] = True
        if rate > 0 and rate >= _IGNORED * (worked[kept].mean() if kept.any() else 0.0):
            continue
        factor[case] *= np.where(unprompted, 1.0, (chosen | worked) / (probability + (1 - probability) * rate))
    return Selection(factor, int(anyway.sum()))
