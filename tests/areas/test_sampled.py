"""The checks that need PyMC."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from adaptive import integrate_blocks
from tests.areas.truths import MODEL, coverage


def test_the_log_linear_model_covers_skewed_means_and_adds_up():
    rng = np.random.default_rng(0)
    x = rng.normal(size=60)
    truth = 1000 * np.exp(x + 0.3 * rng.normal(size=60))
    variance = (300 * np.exp(x)) ** 2
    table = pd.DataFrame({"x": x, "y": truth + np.sqrt(variance) * rng.normal(size=60), "v": variance})
    table = table.assign(size=1, region=table.index % 2)
    table.loc[:2, "y"] = 0, np.nan, np.nan
    known = pd.DataFrame({"region": [0, 1], "y": [truth[::2].mean(), truth[1::2].mean()], "v": 0})
    result = integrate_blocks(
        table, link="log", size="size", parent="region", parent_estimates=known, draws=600, **MODEL
    )
    assert (result.blocks["lower"] > 0).all()
    assert coverage(result.blocks, truth) > 0.85
    assert abs(result.coefficients.loc["x", "estimate"] - 1) < 3 * result.coefficients.loc["x", "se"] < 0.3
    assert_allclose(result.published.draws["block"][:, ::2].mean(axis=1), known["y"][0])
