"""Each outcome's estimate as the answers came in, worked out afresh from their dates.

Refitting the outcome model for each past day would take too long, so this is a ridge regression estimate, from
running sums. It uses today's knowledge of eligibility and covariates.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import day_number
from adaptive.indicators.balance import study_covariates
from adaptive.indicators.effort import interview_days
from adaptive.indicators.pattern_mixture import WEAK_RHO
from adaptive.weighting.adjustment import FEWEST_IN_LEVEL
from adaptive.weighting.covariates import ModelMatrix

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


def trends(snapshot: Snapshot) -> dict[str, Trend]:
    """Outcomes that have too few answers are left out."""
    weight = snapshot.weight * (snapshot.status != Disposition.INELIGIBLE)
    worked, day = weight * snapshot.subsampling, interview_days(snapshot)
    rows = np.flatnonzero(snapshot.responded & (worked > 0))
    if len(rows) < _FEWEST:
        return {}
    rows = rows[np.argsort(day[rows], kind="stable")]
    matrix = study_covariates(snapshot).matrix(weight, support=snapshot.responded, fewest=FEWEST_IN_LEVEL)
    sample = _Sample(matrix.totals(weight / weight.sum()), weight.sum() ** 2 / (weight @ weight))
    latest = min(day[rows[-1]] + 1, day_number(snapshot.as_of))
    by_date, by_count = np.linspace(day[rows[0]] + 1, latest, _POINTS), np.quantile(day[rows] + 1, _SHARES)
    mornings = np.unique(np.minimum(np.append(by_date, by_count).round(), latest).astype(int))
    periods = []
    for members in np.split(rows, np.searchsorted(day[rows], mornings[:-1])):
        part = matrix.take(members)
        periods.append(_Period(members, worked[members], part, part.gram(worked[members])))
    found = {}
    for name, values in snapshot.answers.items():
        shown = _shown(np.cumsum([np.isfinite(values[period.rows]).sum() for period in periods]))
        if shown.any():
            points = _running(periods, values, shown, sample)
            found[name] = Trend(mornings[shown].astype("datetime64[D]").tolist(), *np.array(points).T)
    return found


@dataclass(frozen=True)
class _Sample:
    means: np.ndarray  # of the model's columns
    size: float  # effective


@dataclass(frozen=True)
class _Period:
    """Those who responded between two mornings. All outcomes share its sums, less those who skipped the question."""

    rows: np.ndarray
    weight: np.ndarray
    matrix: ModelMatrix
    gram: np.ndarray


def _shown(counts: np.ndarray) -> np.ndarray:
    """Which mornings to show, given the answers in by each."""
    shown, after = np.zeros(len(counts), bool), np.inf
    for place in reversed(range(len(counts))):
        if _FEWEST <= counts[place] <= after - _FEWEST_NEW:
            shown[place], after = True, counts[place]
    return shown


def _running(
    periods: list[_Period], values: np.ndarray, shown: np.ndarray, sample: _Sample
) -> Sequence[tuple[float, ...]]:
    centre, width, count = np.nanmean(values), len(sample.means), 0
    gram, carried, sums, points = np.zeros((width, width)), np.zeros(width), np.zeros(3), []
    for period, wanted in zip(periods, shown, strict=True):
        y, w = values[period.rows] - centre, period.weight.copy()
        gram += period.gram
        if len(skipped := np.flatnonzero(np.isnan(y))):
            gram -= period.matrix.take(skipped).gram(w[skipped])
            y[skipped] = w[skipped] = 0
        count += len(y) - len(skipped)
        carried += period.matrix.totals(w * y)
        sums += y.sum(), w @ y**2, w @ w
        if not wanted:
            continue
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
