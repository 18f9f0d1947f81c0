"""The agent-based model's interviewers: which area each works, whom they have time for, and how far they drive."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion
from adaptive.simulation.households import Households

Allocation = Literal["demand", "even", "fixed"]


@dataclass(frozen=True)
class Crew:
    """Each morning interviewers go to areas in proportion to the open cases (`demand`), in equal numbers
    to the areas that still have any (`even`), or to the area they started in (`fixed`)."""

    size: int
    allocation: Allocation = "fixed"
    visits_a_day: int = 8
    calls_a_day: int = 20
    cost_per_km: float = 0.0

    def __post_init__(self) -> None:
        if self.allocation not in get_args(Allocation):
            raise InputError(
                f"Interviewers cannot be allocated by {self.allocation!r}. "
                f"{suggestion(self.allocation, get_args(Allocation))}"
            )
        if self.size < 1:
            raise InputError(f"A crew needs at least one interviewer, not {self.size}.")

    def homes(self, areas: int) -> np.ndarray:
        return np.arange(self.size) * areas // self.size

    def post(self, open_cases: np.ndarray) -> np.ndarray:
        """Today's area for each interviewer, given each area's open cases. As few as possible leave home."""
        areas = len(open_cases)
        posted = self.homes(areas)
        if self.allocation == "fixed" or not open_cases.any():
            return posted
        claim = open_cases if self.allocation == "demand" else (open_cases > 0).astype(float)
        quota = self.size * claim / claim.sum()
        wanted = quota.astype(int)
        wanted[np.lexsort((-open_cases, wanted - quota))[: self.size - wanted.sum()]] += 1
        spare = rank_within(posted) >= wanted[posted]
        posted[spare] = np.repeat(np.arange(areas), wanted - np.bincount(posted[~spare], minlength=areas))
        return posted


def assign(households: Households, posted: np.ndarray) -> np.ndarray:
    """Each household's interviewer, or -1 if its area has none. Those in one area share its clusters."""
    staff = np.bincount(posted, minlength=len(households.area_km))
    first = (np.cumsum(staff) - staff)[households.area]
    here = staff[households.area]
    place = np.minimum(first + households.cluster % np.maximum(here, 1), len(posted) - 1)
    return np.where(here > 0, np.argsort(posted, kind="stable")[place], -1)


def kilometres(households: Households, homes: np.ndarray, case: np.ndarray, interviewer: np.ndarray) -> np.ndarray:
    """Each visit's equal share of its interviewer's round trip from home, through the day's clusters."""
    clusters = len(households.cluster_km)
    driver, cluster = np.divmod(np.unique(interviewer * clusters + households.cluster[case]), clusters)
    stop, home = households.cluster_km[cluster], households.area_km[homes[driver]]
    # Sweeping round by compass bearing is how a short tour is planned by hand.
    stop = stop[np.lexsort((np.arctan2(*(stop - home).T), driver))]
    first, last = np.diff(driver, prepend=-1) != 0, np.diff(driver, append=-1) != 0
    leg = np.hypot(*(stop - np.where(first[:, None], home, np.roll(stop, 1, axis=0))).T)
    trip = np.bincount(driver, leg + last * np.hypot(*(stop - home).T))
    return trip[interviewer] / np.bincount(interviewer)[interviewer]


def rank_within(group: np.ndarray) -> np.ndarray:
    """How many earlier items belong to the same group."""
    return pd.Series(group).groupby(group).cumcount().to_numpy()
