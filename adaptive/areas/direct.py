"""Design-based estimates for each area, from its own sample alone."""

import numpy as np
import pandas as pd

from adaptive.areas.columns import grouped
from adaptive.areas.posterior import Columns
from adaptive.areas.proportions import effective_size, jeffreys_limits
from adaptive.weighting import SampleDesign, mean_interval
from adaptive.weighting.columns import column, numbers


def area_means(y: np.ndarray, weight: np.ndarray, area: np.ndarray, areas: int, design: SampleDesign) -> Columns:
    """Weighted means with their linearised variances. Cases with a blank y or no weight stay in the design."""
    counted = ~np.isnan(y) & (weight > 0)
    weight, y = np.where(counted, weight, 0), np.where(counted, y, 0)
    count = np.bincount(area[counted], minlength=areas)
    total = np.where(count, np.bincount(area, weight, areas), np.nan)
    mean = np.bincount(area, weight * y, areas) / total
    share = np.where(counted, weight / total[area], 0)
    variance = design.domain_variances(share * np.nan_to_num(y - mean[area]), area, areas)
    psus = np.bincount(pd.unique(design.psu[counted] * np.int64(areas) + area[counted]) % areas, minlength=areas)
    # Deviations from an area's own mean understate its variance by (m - 1) / m, which matters when m is small.
    usable = np.where(psus > 1, psus, np.nan)
    correction = usable / (usable - 1) * (1 - 1 / len(design.stratum))
    kish = 1 / np.where(count, np.bincount(area, share**2, areas), np.inf)
    return {"estimate": mean, "variance": variance * correction, "n": count, "psus": psus, "kish_n": kish}


def with_limits(means: Columns, *, binary: bool) -> Columns:
    estimate, variance = means["estimate"], means["variance"]
    if binary:
        # Where the variance is unknown the answers in a cluster may all be alike.
        size = effective_size(estimate, variance, means["kish_n"])
        limits = jeffreys_limits(estimate, np.where(variance > 1e-20, size, np.minimum(size, means["psus"])))
    else:
        limits = dict(zip(("lower", "upper"), mean_interval(estimate, variance, df=means["psus"] - 1), strict=True))
    return {"estimate": estimate, "se": np.sqrt(variance), **limits, "variance": variance, "n": means["n"]}


def direct_estimates(
    data: pd.DataFrame,
    *,
    outcome: str,
    area: str,
    weight: str | None = None,
    stratum: str | None = None,
    cluster: str | None = None,
) -> pd.DataFrame:
    """Each area's weighted mean: estimate, se, lower, upper (95%), variance, n.

    Variances are linearised, with clusters drawn with replacement within strata; an area with one sampled cluster has
    none. An outcome of zeros and ones gets pseudo-Bayes intervals, and any other Student's.
    """
    y, (codes, labels) = numbers(data, outcome), grouped(data, area)
    weights = np.ones(len(y)) if weight is None else numbers(data, weight, blanks=False, least=0)
    design = SampleDesign.declare(
        len(y),
        stratum=None if stratum is None else grouped(data, stratum)[0],
        cluster=None if cluster is None else pd.factorize(column(data, cluster))[0],
    )
    binary = bool(np.isin(y[~np.isnan(y)], (0, 1)).all())
    return pd.DataFrame(with_limits(area_means(y, weights, codes, len(labels), design), binary=binary), labels)
