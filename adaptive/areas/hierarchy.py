"""The normal hierarchy, by Gibbs sampling: units vary around their area's mean, and areas around a common one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.areas.columns import at_most, grouped
from adaptive.areas.posterior import ranks, summarise
from adaptive.display import shows
from adaptive.errors import InputError
from adaptive.weighting.columns import numbers

_CHAINS = 4
_WARMUP = 300


@dataclass(frozen=True, slots=True)
class Hierarchy:
    areas: pd.DataFrame  # estimate, se, lower, upper, n, direct, rank with its interval, and the diagnostics below
    parameters: pd.DataFrame  # mu, sigma, tau: estimate, se, lower, upper, ess, mcse, r_hat
    draws: np.ndarray  # draws x areas
    notices: tuple[str, ...]

    _repr_html_ = shows("Normal hierarchy", table="areas")


def convergence(chains: np.ndarray) -> dict[str, np.ndarray]:
    """Effective sample size, Monte Carlo error of the mean and split R-hat, for steps x chains x quantities.

    Gelman et al. (2013), with Geyer's initial monotone sequence.
    """
    steps = len(chains) // 4 * 2
    halves = np.concatenate([chains[:steps], chains[-steps:]], axis=1)
    spectrum = np.abs(np.fft.rfft(halves - halves.mean(axis=0), 2 * steps, axis=0)) ** 2
    autocovariance = np.fft.irfft(spectrum.mean(axis=1), axis=0)[:steps] / steps
    within = autocovariance[0] * steps / (steps - 1)
    pooled = autocovariance[0] + halves.mean(axis=0).var(axis=0, ddof=1)
    correlation = 1 - (within - autocovariance) / pooled
    pairs = np.minimum.accumulate(np.maximum(correlation[::2] + correlation[1::2], 0), axis=0)
    ess = steps * halves.shape[1] / np.maximum(2 * pairs.sum(axis=0) - 1, 0.25)
    return {"ess": ess, "mcse": np.sqrt(pooled / ess), "r_hat": np.sqrt(pooled / within)}


def normal_hierarchy(
    data: pd.DataFrame,
    *,
    outcome: str,
    area: str,
    mu_prior: tuple[float, float] | None = None,
    sigma_prior: tuple[float, float] | None = None,
    tau_prior: tuple[float, float] | None = None,
    draws: int = 4000,
    threshold: float | None = None,
    seed: int = 0,
) -> Hierarchy:
    """Estimate and rank area means under y ~ N(theta, sigma^2) and theta ~ N(mu, tau^2).

    `mu_prior` is a normal's (mean, variance). `sigma_prior` and `tau_prior` are the (degrees of freedom, scale) of
    scaled inverse chi-squares on sigma^2 and tau^2. By default they are weak, and scale with the data.
    An area whose outcomes are all blank is predicted from the others. Design weights are not used.

    Hoff (2009).
    """
    y, (codes, labels) = numbers(data, outcome), grouped(data, area)
    at_most(len(labels), 5000, model="Gibbs-sampled")
    codes, y = codes[~np.isnan(y)], y[~np.isnan(y)]
    count = np.bincount(codes, minlength=len(labels))
    if np.count_nonzero(count) < 2 or not np.ptp(y):
        raise InputError(f"A hierarchy needs values of {outcome!r} that differ, from at least two areas.")
    mean = np.bincount(codes, y, len(labels)) / np.maximum(count, 1)
    squares = ((y - mean[codes]) ** 2).sum()
    centre, centre_variance = mu_prior or (y.mean(), 100 * y.var())
    sigma_freedom, sigma_scale = sigma_prior or (1, y.var())
    tau_freedom, tau_scale = tau_prior or (1, y.var() / 20)
    if min(centre_variance, sigma_freedom, sigma_scale, tau_freedom, tau_scale) <= 0 or draws < 100:
        raise InputError(
            "The priors' variances, scales and degrees of freedom must be above 0, and draws at least 100."
        )

    rng = np.random.default_rng(seed)
    steps, each = draws // _CHAINS, (_CHAINS, 1)
    sigma2, tau2 = y.var() * rng.lognormal(size=(2, *each))
    kept = np.empty((steps, _CHAINS, 3 + len(labels)))
    for step in range(-_WARMUP, steps):
        # Drawing mu with the area means integrated out keeps the chain moving when tau is small.
        precision = count / (sigma2 + count * tau2)
        total = precision.sum(axis=1, keepdims=True) + 1 / centre_variance
        mu = rng.normal(((precision @ mean)[:, None] + centre / centre_variance) / total, total**-0.5)
        reliance = tau2 * precision
        theta = rng.normal(mu + reliance * (mean - mu), np.sqrt(tau2 * (1 - reliance)))
        between = tau_freedom * tau_scale + ((theta - mu) ** 2).sum(axis=1, keepdims=True)
        tau2 = between / rng.chisquare(tau_freedom + len(labels), each)
        within = sigma_freedom * sigma_scale + squares + ((theta - mean) ** 2 @ count)[:, None]
        sigma2 = within / rng.chisquare(sigma_freedom + len(y), each)
        if step >= 0:
            kept[step] = np.hstack([mu, np.sqrt(sigma2), np.sqrt(tau2), theta])

    flat = kept.reshape(steps * _CHAINS, -1)
    table = pd.DataFrame(summarise(flat, threshold) | convergence(kept))
    areas = table[3:].set_axis(labels).assign(n=count, direct=np.where(count, mean, np.nan), **ranks(flat[:, 3:]))
    parameters = table[:3].set_axis(["mu", "sigma", "tau"]).drop(columns="above", errors="ignore")
    notices = []
    if table["r_hat"].max() > 1.02 or table["ess"].min() < 200:
        notices.append(
            f"The chains have not settled (largest R-hat {table['r_hat'].max():.2f}, "
            f"smallest effective sample size {table['ess'].min():.0f}). Ask for more draws."
        )
    return Hierarchy(areas, parameters, flat[:, 3:], tuple(notices))
