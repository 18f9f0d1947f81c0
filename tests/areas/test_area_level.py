import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from adaptive import InputError, fay_herriot
from adaptive.areas.smoothing import smoothed
from tests.areas.truths import MODEL, coverage, simulated_areas


def test_equal_variances_give_the_closed_form():
    # The sample variance is 10, so REML gives 10 - 2 = 8 and each area keeps 8 / 10 of its distance from the mean.
    # mse = 1.6 + 0.04 * 10 / 5 + 2 * 0.04 * (2 * 100 / 5) / 10
    fit = fay_herriot(pd.DataFrame({"y": [1, 3, 5, 7, 9], "v": 2}), direct="y", variance="v", threshold=5)
    assert fit.area_variance == pytest.approx(8)
    assert_allclose(fit.areas["estimate"], [1.8, 3.4, 5, 6.6, 8.2])
    assert_allclose(fit.areas["se"] ** 2, 2.0)
    assert fit.areas["above"][2] == pytest.approx(0.5)


@pytest.mark.parametrize("method", ["reml", "hb"])
def test_intervals_cover_sampled_and_unsampled_areas(method):
    tables = [simulated_areas(50, seed=seed, blank=0.3) for seed in range(40)]
    fits = pd.concat(
        [fay_herriot(table, method=method, **MODEL).areas.assign(truth=table["truth"]) for table in tables]
    )
    for _, part in fits.groupby(fits["direct"].isna()):
        assert 0.88 < coverage(part, part["truth"]) < 0.98


@given(st.integers(0, 1000), st.floats(-8, 8), st.sampled_from(["reml", "ml", "fh", "hb"]))
def test_units_and_row_order_do_not_matter(seed, power, method):
    table, scale = simulated_areas(15, seed=seed, blank=0.1), 10**power
    other = table.assign(y=table["y"] * scale, v=table["v"] * scale**2, x=table["x"] / scale)[::-1]
    first, second = (fay_herriot(data, method=method, **MODEL).areas.sort_index() for data in (table, other))
    assert_allclose(second[["estimate", "se", "lower"]] / scale, first[["estimate", "se", "lower"]], rtol=1e-5)


@pytest.mark.parametrize("bad", [0, np.nan])
def test_a_zero_or_missing_variance_is_refused_unless_it_can_be_smoothed(bad):
    table = simulated_areas().assign(n=lambda table: 30 / table["v"])
    true_variance = table.loc[3, "v"]
    table.loc[3, "v"] = bad
    with pytest.raises(InputError, match=r"0 or blank: 0003\..*sample sizes"):
        fay_herriot(table, area="id", **MODEL)
    assert fay_herriot(table, sample_size="n", **MODEL).areas["direct_se"][3] ** 2 == pytest.approx(true_variance)


@pytest.mark.parametrize(("method", "spread"), [("reml", 1), ("hb", 1), ("reml", 0)])
def test_a_full_count_is_kept(method, spread):
    table = simulated_areas(spread=spread)
    table.loc[3, ["y", "v"]] = table.loc[3, "truth"], 0
    row = fay_herriot(table, exact=True, method=method, **MODEL).areas.loc[3]
    assert_allclose(row[["estimate", "lower", "upper"]], table.loc[3, "y"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:1], "Areas with data: 1"),
        (lambda table: table[:0], "no rows"),
        (lambda table: table.assign(y=np.nan), "No area has a direct estimate"),
        (lambda table: table.assign(v=-table["v"]), "0 or more"),
        (lambda table: table.assign(x=table["x"].mask(table.index == 2)), "row 0002"),
        (lambda table: table.assign(id="a"), "more than once"),
        (lambda table: table.assign(x=np.where(table["y"].isna(), "c", "a")), "say nothing about x=c"),
    ],
)
def test_unusable_tables_get_a_message(change, message):
    with pytest.raises(InputError, match=message):
        fay_herriot(change(simulated_areas(blank=0.1, seed=1)), area="id", **MODEL)


def test_a_repeated_covariate_changes_nothing():
    table = simulated_areas().assign(twice=lambda table: 2 * table["x"] + 1)
    fit = fay_herriot(table, direct="y", variance="v", covariates=["x", "twice"])
    assert_allclose(fit.areas["se"], fay_herriot(table, **MODEL).areas["se"])
    assert fit.coefficients.loc["twice"].isna().all()


def test_smoothing_brings_variances_closer_to_the_truth():
    rng = np.random.default_rng(0)
    size = rng.integers(2, 12, 400).astype(float)
    truth = 5 * size**-0.7
    noisy = truth * rng.chisquare(size - 1) / (size - 1)
    assert np.mean((smoothed(noisy, size) / truth - 1) ** 2) < 0.05 * np.mean((noisy / truth - 1) ** 2)


def test_the_log_link_covers_skewed_means():
    rng = np.random.default_rng(2)
    x = rng.normal(size=600)
    truth = np.exp(3 + x + 0.2 * rng.normal(size=600))
    table = pd.DataFrame({"x": x, "y": truth * (1 + 0.1 * rng.normal(size=600)), "v": (0.1 * truth) ** 2})
    assert 0.92 < coverage(fay_herriot(table, link="log", **MODEL).areas, truth) < 0.98
