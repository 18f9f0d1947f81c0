"""Simulated areas whose true means are known."""

import numpy as np
import pandas as pd

MODEL = {"direct": "y", "variance": "v", "covariates": ["x"]}


def simulated_areas(count=60, *, seed=0, spread=1.0, blank=0.0):
    rng = np.random.default_rng(seed)
    x, variance = rng.normal(size=count), rng.uniform(0.4, 3, count)
    truth = 20 + 2 * x + spread * rng.normal(size=count)
    y = np.where(rng.random(count) < blank, np.nan, truth + np.sqrt(variance) * rng.normal(size=count))
    place = np.arange(count)
    labels = {"id": [f"{k:04}" for k in place], "district": place % 12, "region": place % 3}
    return pd.DataFrame(labels | {"size": rng.integers(100, 900, count), "x": x, "truth": truth, "y": y, "v": variance})


def simulated_periods(periods=3, count=60, *, seed=0, correlation=0.0):
    rng = np.random.default_rng([seed, 1])
    table = simulated_areas(count, seed=seed)
    effect, error, parts = rng.normal(size=count), rng.normal(size=count), []
    for step in range(periods):
        truth = 20 + 0.5 * step + 2 * table["x"] + effect
        parts.append(table.assign(year=2020 + step, truth=truth, y=truth + np.sqrt(table["v"]) * error))
        effect = 0.7 * effect + 0.7 * rng.normal(size=count)
        error = correlation * error + np.sqrt(1 - correlation**2) * rng.normal(size=count)
    return pd.concat(parts, ignore_index=True)


def coverage(table, truth, prefix=""):
    truth = np.asarray(truth)
    return np.mean((table[f"{prefix}lower"] <= truth) & (truth <= table[f"{prefix}upper"]))
