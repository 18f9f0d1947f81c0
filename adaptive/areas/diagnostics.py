"""Checks of a small-area model against the direct estimates that it was given."""

import numpy as np
import pandas as pd
from scipy import special

from adaptive.areas.posterior import Z


def against_direct(areas: pd.DataFrame) -> dict[str, float | None]:
    """Compare the columns estimate and se with direct and direct_se.

    `slope` is that of the direct estimates on the model's; shrinkage makes it exceed 1, as both hold the same errors.
    `overlap` is the share of areas where the two agree within their joint 95% interval, `se_ratio` the median of the
    model's standard error over the direct one, and `mean_difference` the model's mean less the direct mean.

    Brown, Chambers, Heady and Heasman (2001).
    """
    both = areas[areas["direct"].notna() & (areas["direct_se"] > 0)]
    if both.empty:
        return dict.fromkeys(("slope", "overlap", "se_ratio", "mean_difference"))
    model, direct, se, direct_se = (both[name].to_numpy() for name in ("estimate", "direct", "se", "direct_se"))
    centred = model - model.mean()
    return {
        "slope": float(centred @ direct / (centred @ centred)) if centred.std() > 1e-9 * se.mean() else None,
        "overlap": float(np.mean(np.abs(model - direct) <= Z * np.hypot(se, direct_se))),
        "se_ratio": float(np.median(se / direct_se)),
        "mean_difference": float((model - direct).mean()),
    }


def residual_notices(residual: pd.Series, *, what: str) -> list[str]:
    """Name the standardised residuals that chance would not give once in a hundred such tables."""
    limit = -special.ndtri(0.005 / max(residual.count(), 1))
    far = residual[residual.abs() > limit].sort_values(key=abs, ascending=False)
    if far.empty:
        return []
    named = ", ".join(f"{label} ({value:+.1f})" for label, value in far.head(5).items())
    return [
        f"The model fits {len(far):,} of the {what} badly; in standard errors: {named}. "
        "Check their direct estimates and variances, or add a covariate that explains them."
    ]
