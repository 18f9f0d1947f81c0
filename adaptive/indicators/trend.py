"""Each outcome's estimate as the answers came in, worked out afresh from their dates.

Refitting the outcome model for each past day would take too long, so this is a ridge regression estimate, from
running sums. It uses today's knowledge of eligibility and covariates.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import day_number
from adaptive.indicators.effort import interview_days
from adaptive.indicators.pattern_mixture import WEAK_RHO
from adaptive.weighting.adjustment import FEWEST_IN_LEVEL
from adaptive.weighting.covariates import Covariates, ModelMatrix

_POINTS = 10  # evenly spaced in time
_SHARES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.85)  # of the interviews; the days by which these were in are shown too
_FEWEST_NEW = 5  # answers between two points, so that no one's answer can be had by subtraction
_FEWEST = 20  # answers at the first point
_SHRINKAGE = 4.0  # as by this many answers, so that a lone respondent does not speak for a whole group
_PER_TERM = 3  # answers, below which the covariates are not used


@dataclass(frozen=True)
class Trend:
    """A value for the morning of each of `days`."""

    days: list[date]
    answers: np.ndarray
    unweighted: np.ndarray
    respondent_mean: np.ndarray  # with design and subsampling weights
    adjusted: np.ndarray  # for the covariates
    se: np.ndarray  # of `adjusted`, were the sample unclustered
    # The mean if response depended on the outcome alone: PABU from `respondent_mean`, and PABA from `adjusted`.
    # NaN while the covariates predict the outcome too weakly.
    worst_case: np.ndarray

    def scaled_to(self, half_width: float) -> np.ndarray:
        """The half-widths of intervals that end at today's, which holds the effect of clusters and strata."""
        return self.se * (half_width / self.se[-1] if self.se[-1] else 0.0)


def trends(snapshot: Snapshot, names: Iterable[str]) -> dict[str, Trend]:
    """Outcomes that have too few answers are left out."""
    weight = snapshot.weight * (snapshot.status != Disposition.INELIGIBLE)
    worked, day = weight * snapshot.subsampling, interview_days(snapshot)
    rows = np.flatnonzero(snapshot.responded & (worked > 0))
    if len(rows) < _FEWEST:
        return {}
    rows = rows[np.argsort(day[rows], kind="stable")]
    columns = (values for _, values in snapshot.records.covariates.items())
    matrix = Covariates.of(columns, snapshot.size).matrix(weight, support=snapshot.responded, fewest=FEWEST_IN_LEVEL)
    sample = _Sample(matrix.totals(weight / weight.sum()), weight.sum() ** 2 / (weight @ weight))
    latest = min(day[rows[-1]] + 1, day_number(snapshot.as_of))
    by_date, by_count = np.linspace(day[rows[0]] + 1, latest, _POINTS), np.quantile(day[rows] + 1, _SHARES)
    mornings = np.unique(np.minimum(np.append(by_date, by_count).round(), latest).astype(int))
    found = {}
    for name in names:
        values = snapshot.answers.get(name, np.full(snapshot.size, np.nan))
        answered = rows[np.isfinite(values[rows])]
        if cuts := _cuts(mornings, np.searchsorted(day[answered], mornings)):
            points = _running(matrix, answered, worked, values, list(cuts.values()), sample)
            found[name] = Trend(np.array(list(cuts), "datetime64[D]").tolist(), *np.array(points).T)
    return found


@dataclass(frozen=True)
class _Sample:
    means: np.ndarray  # of the model's columns
    size: float  # effective


def _cuts(mornings: np.ndarray, counts: np.ndarray) -> dict[int, int]:
    """The mornings to show, and the answers in by each."""
    cuts, after = {}, np.inf
    for morning, count in zip(mornings[::-1].tolist(), counts[::-1].tolist(), strict=True):
        if _FEWEST <= count <= after - _FEWEST_NEW:
            cuts[morning] = after = count
    return dict(reversed(cuts.items()))


def _running(
    matrix: ModelMatrix, answered: np.ndarray, weight: np.ndarray, values: np.ndarray, cuts: list[int], sample: _Sample
) -> list[tuple[float, ...]]:
    centre = values[answered].mean()
    gram, carried, sums, points = np.zeros((matrix.width,) * 2), np.zeros(matrix.width), np.zeros(3), []
    for count, rows in zip(cuts, np.split(answered, cuts), strict=False):
        part, w, y = matrix.take(rows), weight[rows], values[rows] - centre
        gram += part.gram(w)
        carried += part.totals(w * y)
        sums += y.sum(), w @ y**2, w @ w
        total = gram[0, 0]
        mean, means, size = carried[0] / total, gram[0] / total, total**2 / sums[2]
        variance = max(sums[1] / total - mean**2, 0.0)
        centred = gram / total - np.outer(means, means)
        inverse = np.linalg.inv(centred + np.eye(len(means)) * _SHRINKAGE / size)
        rank = 1 + np.sum(inverse * centred)  # the effective number of terms
        shift = explained = 0.0
        residual, worst = variance * count / (count - 1), np.nan
        if count >= _PER_TERM * rank and variance > 0:
            covariance, gap = carried / total - means * mean, sample.means - means
            shift, explained = gap @ inverse @ covariance, min(covariance @ inverse @ covariance / variance, 1.0)
            residual = variance * (1 - explained) * count / (count - rank) * (1 + gap @ inverse @ gap)
            # Leaving each answer out would take about this much off the share explained.
            if 1 - (1 - explained) * (count / (count - rank)) ** 2 >= WEAK_RHO**2:
                worst = mean + shift / explained
        se = np.sqrt(residual / size + variance * explained / sample.size)
        points.append((count, centre + sums[0] / count, centre + mean, centre + mean + shift, se, centre + worst))
    return points
