"""Making areas add up to a higher level."""

import numpy as np
import pandas as pd

from adaptive.areas.columns import one_of
from adaptive.errors import InputError
from adaptive.weighting.columns import numbers, positive


def benchmark(
    data: pd.DataFrame, *, size: str, target: float, method: str = "ratio", estimate: str = "estimate", se: str = "se"
) -> pd.Series:
    """Adjust point estimates so that their mean, weighted by `size`, is `target`.

    "ratio" multiplies them all by one factor, "difference" adds one amount, and "mse" adds more where the squared
    error is larger. For intervals that reflect the adjustment, use `integrate_blocks`.
    """
    values, sizes = numbers(data, estimate, blanks=False), positive(data, size)
    method = one_of(method, ("ratio", "difference", "mse"), option="method")
    shape = numbers(data, se, blanks=False) ** 2 if method == "mse" else values if method == "ratio" else sizes**0
    if not sizes @ shape:
        raise InputError(f'Method "{method}" has nothing to scale here, as its terms add up to 0. Use "difference".')
    return pd.Series(
        values + shape * (target * sizes.sum() - sizes @ values) / (sizes @ shape), data.index, name=estimate
    )


def built_in_columns(parent: np.ndarray, size: np.ndarray, variance: np.ndarray, *, synthetic: bool) -> np.ndarray:
    """Covariates that make each parent's estimates add up to its direct total with no adjustment.

    For totals the covariate is V 1, which for means is N V. Synthetic estimates need (V + diag(N^2 sigma^2)) 1;
    adding N as well spans that whatever sigma^2 is drawn. Blocks with no direct estimate get 0.
    """
    member = (parent[:, None] == np.arange(parent.max() + 1)) & ~np.isnan(variance)[:, None]
    parts = [size * np.nan_to_num(variance), *([size] if synthetic else [])]
    return np.hstack([member * part[:, None] for part in parts])
