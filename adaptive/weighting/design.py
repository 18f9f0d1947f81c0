"""The sampling variance of a total, under stratified sampling of clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from adaptive.errors import InputError


@dataclass(frozen=True, slots=True)
class SampleDesign:
    """Strata and primary sampling units (PSUs), taken as drawn with replacement.

    Var = sum over strata of m / (m - 1) * sum over its m PSUs of (PSU total - their mean)^2.

    Every method takes each case's *weighted* contribution: w y for a total, w (y - mean) / sum(w) for a mean,
    and 0 for a case that does not count. Variance from Poisson subsampling and from nonresponse is then included.
    """

    psu: np.ndarray  # each case's PSU
    stratum: np.ndarray  # each PSU's stratum
    psus_in_stratum: np.ndarray
    lonely: int  # strata that had one PSU, and were pooled

    @classmethod
    def declare(cls, size: int, *, stratum: ArrayLike | None = None, cluster: ArrayLike | None = None) -> SampleDesign:
        """Clusters are nested in strata. A case with a blank cluster, or a negative code, is a PSU of its own.

        A stratum with one PSU shows no variance. Such strata are pooled, and a single one joins the stratum with
        the fewest PSUs, which errs on the side of a larger variance.
        """
        of_case = np.zeros(size, np.intp) if stratum is None else pd.factorize(_codes(stratum))[0]
        codes = np.full(size, -1) if cluster is None else _codes(cluster)
        if (codes < 0).all():
            psu, of_psu = np.arange(size), of_case
        else:
            codes = np.where(codes < 0, codes.max() + 1 + np.arange(size), codes)
            psu, keys = pd.factorize(of_case * (codes.max() + 1) + codes)
            of_psu = keys // (codes.max() + 1)
        counts = np.bincount(of_psu)
        lonely = np.flatnonzero(counts == 1)
        if len(lonely) and len(counts) > 1:
            host = lonely[0] if len(lonely) > 1 else np.where(counts > 1, counts, size + 1).argmin()
            of_psu = pd.factorize(np.where(counts[of_psu] == 1, host, of_psu))[0]
        return cls(psu, of_psu, np.bincount(of_psu), len(lonely))

    @classmethod
    def of(cls, cases: pd.DataFrame) -> SampleDesign:
        """The design of `Records.cases`."""
        return cls.declare(len(cases), stratum=cases["stratum"].array.codes, cluster=cases["cluster"].array.codes)

    def degrees_of_freedom(self, members: np.ndarray | None = None) -> int:
        """PSUs minus strata, counting only those that hold a member."""
        if members is None:
            return len(self.stratum) - len(self.psus_in_stratum)
        held = np.bincount(self.psu[members], minlength=len(self.stratum)) > 0
        return int(held.sum() - np.count_nonzero(np.bincount(self.stratum[held])))

    def deviations(self, psu_totals: np.ndarray) -> np.ndarray:
        """Centre and scale a value for each PSU, so that the squares add up to the variance."""
        count = self.psus_in_stratum
        scale = np.sqrt(np.divide(count, count - 1, out=np.full(len(count), np.nan), where=count > 1))
        return (psu_totals - (np.bincount(self.stratum, psu_totals) / count)[self.stratum]) * scale[self.stratum]

    def variance(self, contribution: np.ndarray) -> float:
        """The variance of the contributions' sum. NaN if the whole sample is one PSU."""
        deviation = self.deviations(np.bincount(self.psu, contribution))
        return float(deviation @ deviation)

    def covariance(self, contributions: np.ndarray) -> np.ndarray:
        """The covariance matrix of the sums of several columns."""
        deviation = np.array([self.deviations(np.bincount(self.psu, column)) for column in contributions.T])
        return deviation @ deviation.T

    def domain_variances(self, contribution: np.ndarray, domain: np.ndarray, domains: int) -> np.ndarray:
        """The variance of the sum within each domain, coded 0 to `domains` - 1. Every PSU counts in each."""
        piece, keys = pd.factorize(self.psu * np.int64(domains) + domain)
        totals = np.bincount(piece, contribution)
        block, keys = pd.factorize(self.stratum[keys // domains] * np.int64(domains) + keys % domains)
        count = self.psus_in_stratum[keys // domains]
        squares = np.maximum(np.bincount(block, totals**2) - np.bincount(block, totals) ** 2 / count, 0)
        scale = np.divide(count, count - 1, out=np.full(len(count), np.nan), where=count > 1)
        return np.bincount(keys % domains, squares * scale, minlength=domains)


def _codes(labels: ArrayLike) -> np.ndarray:
    values = np.asarray(labels)
    return values.astype(np.int64) if values.dtype.kind in "iu" else pd.factorize(values)[0]


@dataclass(frozen=True, slots=True)
class TwoPhaseMean:
    mean: float
    first_phase_variance: float
    second_phase_variance: float

    @property
    def se(self) -> float:
        return float(np.sqrt(self.first_phase_variance + self.second_phase_variance))


def two_phase_mean(y: ArrayLike, stratum: ArrayLike, *, population: float = np.inf) -> TwoPhaseMean:
    """Estimate a mean from a simple random sample that was then subsampled in strata; y is NaN where not observed.

    The variance is the exact unbiased one for subsamples of fixed size, split by phase (Rao 1973).
    """
    groups = pd.Series(np.asarray(y, float)).groupby(np.asarray(stratum), dropna=False)
    sampled, observed = groups.size(), groups.count()
    if len(short := observed.index[observed < np.minimum(sampled, 2)]):
        raise InputError(f"Stratum {short[0]!r} has fewer than two observed cases. Join it to a similar stratum.")
    n = sampled.sum()
    share, means, spread = sampled / n, groups.mean(), groups.var().fillna(0)
    mean = share @ means
    within = share @ ((1 - (n - sampled) / (observed * (n - 1))) * spread)
    first = (1 / n - 1 / population) * (within + n / (n - 1) * share @ (means - mean) ** 2)
    return TwoPhaseMean(float(mean), float(first), float(share**2 @ ((1 / observed - 1 / sampled) * spread)))
