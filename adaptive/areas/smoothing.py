"""Sampling variances made steady by a variance function."""

import numpy as np
import pandas as pd
from scipy import special

from adaptive.areas.columns import listed
from adaptive.errors import InputError
from adaptive.weighting.columns import numbers


def variance_function(variance: np.ndarray, size: np.ndarray, *, usable: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Fit E[variance] = a size^b by gamma quasi-likelihood, which needs no correction for taking logarithms.

    With too few areas or sizes to learn b it is -1, as under simple random sampling.
    """
    log_size = np.log(size) - np.average(np.log(size[usable]), weights=weight[usable])
    x, share, seen = log_size[usable], weight[usable] / weight[usable].sum(), variance[usable]
    power, spread = -1.0, share @ x**2
    if usable.sum() >= 10 and spread > 0.04:
        for _ in range(50):
            ratio = share * seen * np.exp(-power * x)
            power = float(np.clip(power + 0.5 * (ratio @ x) / ratio.sum() / spread, -2, 0))
    return (share @ (seen * np.exp(-power * x))) * np.exp(power * log_size)


def moderated(variance: np.ndarray, fitted: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Shrink estimated variances towards fitted ones, the more the fewer their degrees of freedom.

    A fitted value counts as d observations, d being found from how much more the variances scatter around those than
    chi-squares would (Smyth 2004). A variance of 0, or a missing one, takes the fitted value.
    """
    usable = (variance > 0) & (freedom > 0) & (fitted > 0)
    if not usable.any():
        return fitted
    half = freedom[usable] / 2
    scatter = np.log(variance[usable] / fitted[usable]) - special.digamma(half) + np.log(half)
    noise = special.polygamma(1, half)
    excess = np.average((scatter - np.average(scatter, weights=1 / noise)) ** 2 - noise, weights=1 / noise)
    # The trigamma function at d / 2 is close to 2 / (d - 1).
    prior = 1 + 2 / max(excess, 0.01)
    return np.where(usable, (prior * fitted + freedom * variance) / (prior + np.maximum(freedom, 0)), fitted)


def smoothed(variance: np.ndarray, sample_size: np.ndarray) -> np.ndarray:
    """Shrink each area's variance towards a function of its sample size. Areas with no sample get NaN."""
    sampled = sample_size > 0
    size = np.where(sampled, sample_size, 1)
    usable = sampled & (variance > 0)
    if not usable.any():
        raise InputError("No area has a sampling variance above 0, so there is none to smooth. Give at least one.")
    freedom = np.where(usable, np.maximum(size - 1, 1), 0)
    fitted = variance_function(variance, size, usable=usable, weight=np.minimum(freedom, 30))
    return np.where(sampled, moderated(variance, fitted, freedom), np.nan)


def sampling_variances(
    data: pd.DataFrame, direct: np.ndarray, *, variance: str, sample_size: str | None, exact: bool = False
) -> np.ndarray:
    """The checked variances of direct estimates, smoothed if sample sizes are known; NaN where there is no estimate."""
    given, observed = numbers(data, variance, least=0), ~np.isnan(direct)
    if not observed.any():
        raise InputError("No area has a direct estimate, so there is nothing to fit a model to.")
    known = observed & (given == 0) & exact
    if sample_size is not None:
        size = numbers(data, sample_size, least=0)
        if (wrong := observed & ~(size > 0)).any():
            raise InputError(
                f"These have a direct estimate but no sample in {sample_size!r}: {listed(data.index[wrong])}. "
                "Give their sample sizes, or leave their estimates blank."
            )
        return np.where(known, 0, smoothed(given, np.where(observed, size, 0)))
    if (wrong := observed & ~(given > 0) & ~known).any():
        raise InputError(
            f"These have a direct estimate, but their {variance!r} is 0 or blank: {listed(data.index[wrong])}. "
            "That mostly means a sample too small to estimate it. Name a column of sample sizes, so that variances are "
            "smoothed; or leave those estimates blank; or, if 0 means a full count, set `exact`."
        )
    return np.where(observed, given, np.nan)
