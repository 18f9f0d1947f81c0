"""From base weights to respondents' weights: subsampling, nonresponse, and calibration to the frame."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.history import REACHED
from adaptive.models.terms import MOST_LEVELS
from adaptive.settings import Settings
from adaptive.weighting.calibration import Calibration
from adaptive.weighting.covariates import Covariates, ModelMatrix
from adaptive.weighting.newton import fit_logit

FEWEST_IN_LEVEL = 10  # respondents, for a level to be weighted apart
_PER_COLUMN = 5  # respondents, below which no covariate is used
_LARGEST_FACTOR = 10  # for nonresponse, in multiples of the inverse response rate
TO_FRAME = Calibration("bounded", slack=1e-3)


@dataclass(frozen=True, slots=True)
class Weights:
    """A value for every case. The last two factors are 0 for a nonrespondent."""

    base: np.ndarray
    subsampling: np.ndarray
    nonresponse: np.ndarray
    calibration: np.ndarray
    coefficients: tuple[np.ndarray, np.ndarray]  # of the two fits, from which a replicate's start

    @property
    def final(self) -> np.ndarray:
        return self.base * self.subsampling * self.nonresponse * self.calibration


@dataclass(frozen=True, slots=True)
class Adjustment:
    """The weighting procedure, fixed, so that each replicate can repeat it on other base weights."""

    matrix: ModelMatrix
    responded: np.ndarray
    respondents: np.ndarray  # their positions
    respondent_matrix: ModelMatrix
    subsampling: np.ndarray
    eligibility: np.ndarray
    too_few: bool  # respondents, to use the covariates

    @classmethod
    def prepare(
        cls,
        columns: Iterable[pd.Series],
        *,
        base: np.ndarray,
        responded: np.ndarray,
        subsampling: np.ndarray,
        eligibility: np.ndarray,
    ) -> Adjustment:
        responded = responded & (base * subsampling * eligibility > 0)
        covariates = Covariates.of(columns, len(base), bent=True)
        matrix = covariates.matrix(base * eligibility, support=responded, fewest=FEWEST_IN_LEVEL)
        too_few = matrix.width > 1 and responded.sum() < _PER_COLUMN * matrix.width
        if too_few:
            matrix = Covariates.of([], len(base)).matrix(base)
        rows = np.flatnonzero(responded)
        return cls(matrix, responded, rows, matrix.take(rows), subsampling, eligibility, bool(too_few))

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, eligibility: np.ndarray | None = None) -> Adjustment:
        return cls.prepare(
            weighting_columns(snapshot, settings),
            base=snapshot.weight,
            responded=snapshot.responded,
            subsampling=snapshot.subsampling,
            eligibility=_proportional_eligibility(snapshot) if eligibility is None else eligibility,
        )

    def apply(self, base: np.ndarray, *, near: Weights | None = None) -> Weights:
        """Divide by a logistic response propensity, then calibrate to the totals of the eligible sample."""
        rows, (nonresponse, calibration) = self.respondents, np.zeros((2, len(base)))
        if not len(rows):
            return Weights(base, self.subsampling, nonresponse, calibration, (np.zeros(0), np.zeros(0)))
        starts = near.coefficients if near else (None, None)
        eligible = base * self.eligibility
        worked = eligible * self.subsampling
        scaled = worked * (worked.sum() / (worked @ worked))
        propensity = fit_logit(self.matrix, self.responded, scaled, ridge=1.0, start=starts[0], tolerance=1e-3)
        rate = worked[rows].sum() / worked.sum()
        factor = 1 / np.maximum(propensity.fitted[rows], rate / _LARGEST_FACTOR)
        factor *= eligible.sum() / (worked[rows] @ factor)
        solution = TO_FRAME.solve(
            self.respondent_matrix, worked[rows] * factor, self.matrix.totals(eligible), start=starts[1]
        )
        nonresponse[rows] = factor
        calibration[rows] = solution.fitted * (eligible.sum() / (worked[rows] * factor @ solution.fitted))
        coefficients = propensity.coefficients, solution.coefficients
        return Weights(base, self.subsampling, nonresponse, calibration, coefficients)

    @property
    def notices(self) -> list[str]:
        if not self.too_few or not len(self.respondents):
            return []
        return [f"{len(self.respondents)} respondents are too few to weight by the covariates, so none are used yet."]


def weighting_columns(snapshot: Snapshot, settings: Settings) -> list[pd.Series]:
    """The covariates, and the strata unless they are very many."""
    records = snapshot.records
    columns, strata = [values for _, values in records.covariates.items()], records.cases["stratum"]
    if 1 < len(strata.array.categories) <= MOST_LEVELS and settings.frame.stratum not in records.covariates:
        columns.append(strata)
    return columns


def _proportional_eligibility(snapshot: Snapshot) -> np.ndarray:
    """Cases not yet reached are taken to be eligible as often as those whose eligibility is known."""
    void, reached = snapshot.status == Disposition.INELIGIBLE, REACHED[snapshot.status]
    known = snapshot.weight @ (reached | void)
    share = snapshot.weight @ (reached & ~void) / known if void.any() and known else 1.0
    return np.where(void, 0.0, np.where(reached, 1.0, share))


def case_weights(snapshot: Snapshot, settings: Settings, eligibility: np.ndarray | None = None) -> Weights:
    """Weights under which the respondents stand for the eligible population. `eligibility` is each case's chance."""
    return Adjustment.of(snapshot, settings, eligibility).apply(snapshot.weight)
