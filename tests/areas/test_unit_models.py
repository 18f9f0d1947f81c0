import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from adaptive import InputError, direct_estimates, fay_herriot, nested_error, normal_hierarchy, spline_mean
from adaptive.areas.hierarchy import convergence
from tests.areas.truths import coverage

MODEL = {"outcome": "y", "area": "area", "covariates": ["x", "kind"]}


def population(seed, areas=40):
    rng = np.random.default_rng(seed)
    area = np.repeat(np.arange(areas), rng.integers(5, 80, areas))
    x, kind = rng.normal(size=len(area)) + area % 3, rng.choice(["a", "b"], len(area))
    y = 1 + x + (kind == "b") + 0.7 * rng.normal(size=areas)[area] + rng.normal(size=len(area))
    return pd.DataFrame({"area": area, "x": x, "kind": kind, "y": y})


def test_balanced_reml_is_the_analysis_of_variance():
    # Mean squares: 2 within and 2 * 16 = 32 between, so the variance between areas is (32 - 2) / 2.
    data = pd.DataFrame({"area": [1, 1, 2, 2, 3, 3], "y": [1, 3, 5, 7, 9, 11]})
    sizes = pd.DataFrame({"area": [1, 2, 3, 4], "N": [2, 1e9, 1e9, 1e9]})
    fit = nested_error(data, outcome="y", area="area", population=sizes, size="N", method="reml")
    assert (fit.area_variance, fit.unit_variance) == pytest.approx((15, 2))
    assert_allclose(fit.areas["estimate"], [2, 6, 6 + 4 * 30 / 32, 6])
    assert fit.areas["se"][1] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("method", "link", "samples"), [("hb", "identity", 20), ("reml", "identity", 20), ("hb", "log", 4)]
)
def test_intervals_cover_finite_population_means(method, link, samples):
    held = []
    for seed in range(samples):
        units = population(seed)
        units["y"] = np.exp(units["y"] / 2) if link == "log" else units["y"]
        fit = nested_error(units.sample(150, random_state=seed), population=units, method=method, link=link, **MODEL)
        held.append(coverage(fit.areas, units.groupby("area")["y"].mean()))
    assert 0.91 < np.mean(held) < 0.99


def test_area_means_with_shares_give_the_same_as_a_row_a_unit():
    units = population(0)
    sample, grouped = units.sample(150, random_state=0), units.assign(b=units["kind"] == "b").groupby("area")
    means = grouped.agg(x=("x", "mean"), N=("x", "size"), **{"kind=b": ("b", "mean")}).reset_index()
    short, long = (
        nested_error(sample, population=means, size="N", **MODEL),
        nested_error(sample, population=units, **MODEL),
    )
    assert_allclose(short.areas, long.areas)


def test_unit_level_refusals():
    units = population(0)
    with pytest.raises(InputError, match="Areas with data: 1"):
        nested_error(units[units["area"] == 1], population=units, outcome="y", area="area")
    with pytest.raises(InputError, match="not in the population: 0"):
        nested_error(units, population=units[units["area"] > 0], **MODEL)
    with pytest.raises(InputError, match="cannot be told apart"):
        nested_error(units.groupby("area").head(1), population=units, **MODEL)


def test_gibbs_agrees_with_numerical_integration():
    sample = population(1).sample(400, random_state=1)
    # The priors differ, but with 40 areas that hardly matters.
    gibbs = normal_hierarchy(sample, outcome="y", area="area")
    sizes = pd.DataFrame({"area": gibbs.areas.index, "N": 1e12})
    exact = nested_error(sample, outcome="y", area="area", population=sizes, size="N").areas
    assert (np.abs(gibbs.areas["estimate"] - exact["estimate"]) < 0.15 * exact["se"]).all()
    assert_allclose(gibbs.areas["se"], exact["se"], rtol=0.08)
    assert gibbs.areas["first"].sum() == pytest.approx(1)
    assert gibbs.areas["rank"].corr(gibbs.areas["estimate"]) < -0.95
    assert (gibbs.areas["rank_lower"] < gibbs.areas["rank_upper"]).all()


def test_effective_sample_size_of_an_autoregression():
    chains = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(8000, 4, 2)), axis=0)
    chains[:, 0, 1] += 2
    found = convergence(chains)
    assert found["ess"][0] == pytest.approx(32_000 * 0.4 / 1.6, rel=0.1)
    assert found["r_hat"][0] < 1.01 < 1.1 < found["r_hat"][1]


def test_direct_estimates_by_hand():
    data = pd.DataFrame({"area": list("aaabbc"), "y": [1, 2, 6, 4, np.nan, np.nan], "w": [2, 2, 2, 1, 1, 1]})
    table = direct_estimates(data, outcome="y", area="area", weight="w")
    assert_allclose(table.loc["a", ["estimate", "variance", "n"]], [3, 7 / 3, 3])
    assert table.loc["a", "upper"] == pytest.approx(3 + 4.302653 * np.sqrt(7 / 3))
    assert table.loc["b", "estimate"] == 4
    assert table.loc[["b", "c"], ["se", "lower"]].isna().all(axis=None)


def test_direct_estimates_feed_fay_herriot():
    units = population(3, areas=200)
    direct = direct_estimates(units.sample(700, random_state=0), outcome="y", area="area")
    fit = fay_herriot(direct, direct="estimate", variance="variance", sample_size="n", method="hb").areas
    truth = units.groupby("area")["y"].mean()[fit.index]
    assert ((fit["estimate"] - truth) ** 2).mean() < 0.75 * ((fit["direct"] - truth) ** 2).mean()
    assert coverage(fit, truth) > 0.9


def test_spline_mean_beats_weighting_when_weights_are_very_unequal():
    rng = np.random.default_rng(0)
    chance = np.minimum(0.03 * rng.lognormal(0, 1, 2000), 1)
    y = 40 * np.sqrt(chance) + 2 * rng.normal(size=2000)
    frames = [pd.DataFrame({"p": chance, "y": np.where(rng.random(2000) < chance, y, np.nan)}) for _ in range(40)]
    fits = pd.DataFrame([spline_mean(frame, outcome="y", probability="p") for frame in frames])
    assert ((fits["estimate"] - y.mean()) ** 2).mean() < 0.5 * ((fits["weighted_mean"] - y.mean()) ** 2).mean()
    assert coverage(fits, y.mean()) >= 0.85


def test_spline_mean_of_a_simple_random_sample_is_its_mean():
    y = np.random.default_rng(0).normal(size=200)
    fit = spline_mean(pd.DataFrame({"y": y, "p": 0.1}), outcome="y", probability="p")
    assert fit.estimate == pytest.approx(y.mean())
    assert fit.se == pytest.approx(np.sqrt(0.9 * y.var(ddof=1) / 200), rel=0.02)
