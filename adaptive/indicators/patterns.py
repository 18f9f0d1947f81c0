"""Who answered an item, and the moments of the covariates among them and in the sample."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptive.weighting.covariates import Covariates, ModelMatrix, generalised_inverse


@dataclass(frozen=True)
class Pattern:
    """All that outcomes with the same answerers share."""

    matrix: ModelMatrix  # every case
    rows: np.ndarray
    answerers: ModelMatrix
    share: np.ndarray  # the answerers' weights, summing to 1
    worked: np.ndarray  # every case's design weight x subsampling weight
    inverse: np.ndarray  # of the answerers' second moments
    rank: int
    covariance: np.ndarray  # among answerers
    sample_covariance: np.ndarray
    gap: np.ndarray  # the sample's means minus the answerers'
    sample_size: float  # effective
    gap_noise: tuple[float, float]  # what answerers and others add to the variance of a gap, per unit variance

    @cached_property
    def size(self) -> float:
        """Kish's effective number of answerers."""
        return float(1 / (self.share @ self.share))

    @cached_property
    def leverage(self) -> np.ndarray:
        return self.answerers.leverage(self.share, self.inverse, self.rank)

    @cached_property
    def root(self) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.inverse)
        return vectors[:, -self.rank :] * np.sqrt(np.maximum(values[-self.rank :], 0))


class Patterns:
    """Items differ by the few respondents who skip each, so their sums are those of all respondents less those few."""

    def __init__(
        self,
        covariates: Covariates,
        responded: np.ndarray,
        weight: np.ndarray,
        subsampling: np.ndarray,
        *,
        thinnest: float = 0.0,
    ) -> None:
        self._covariates, self._weight, self._subsampling, self._thinnest = covariates, weight, subsampling, thinnest
        self._rows, self._worked, self._whole = np.flatnonzero(responded), weight * subsampling, weight / weight.sum()
        self._levels = covariates.levels(weight, responded, 1, thinnest)
        self._matrix = covariates.matrix(weight, support=responded, thinnest=thinnest)
        self._respondents = self._matrix.take(self._rows)
        self._sums = self._respondents.gram(self._worked[self._rows])
        self._sample_moments = self._matrix.gram(self._whole)
        self._made: dict[bytes, Pattern] = {}

    def of(self, answered: np.ndarray) -> Pattern:
        """`answered` marks some or all of the respondents."""
        if (key := answered.tobytes()) not in self._made:
            self._made[key] = self._pattern(answered)
        return self._made[key]

    def _pattern(self, answered: np.ndarray) -> Pattern:
        answering, answerers, sums = answered[self._rows], self._respondents, self._sums
        if len(skipped := np.flatnonzero(~answering)):
            gone = self._worked[self._rows[skipped]]
            levels = self._covariates.levels(self._weight, answered, 1, self._thinnest)
            # Where most of the weight is gone, subtracting it would leave mostly rounding error.
            if levels != self._levels or gone.sum() > sums[0, 0] / 2:
                own = Patterns(self._covariates, answered, self._weight, self._subsampling, thinnest=self._thinnest)
                return own.of(answered)
            sums = sums - answerers.take(skipped).gram(gone)
            answerers = answerers.take(np.flatnonzero(answering))
        rows, whole, width = self._rows[answering], self._whole, self._matrix.width
        share, moments = self._worked[rows] / self._worked[rows].sum(), sums / sums[0, 0]
        covariance, sample_covariance = (m - np.outer(m[0], m[0]) for m in (moments, self._sample_moments))
        # Inverting the centred moments gives no slope to a column that is constant among answerers.
        inverse, rank = generalised_inverse(covariance + np.diag(np.arange(width) == 0))
        centring = np.eye(width)
        centring[0, 1:] = -moments[0, 1:]
        held = whole[rows]
        return Pattern(
            matrix=self._matrix,
            rows=rows,
            answerers=answerers,
            share=share,
            worked=self._worked,
            inverse=centring @ inverse @ centring.T,
            rank=rank,
            covariance=covariance,
            sample_covariance=sample_covariance,
            gap=self._sample_moments[0] - moments[0],
            sample_size=float(1 / (whole @ whole)),
            gap_noise=(float((held - share) @ (held - share)), max(float(whole @ whole - held @ held), 0.0)),
        )
