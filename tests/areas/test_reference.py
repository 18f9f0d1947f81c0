"""Against R's sae 1.3, hbsae 1.2 and emdi 2.2.2, and against published results on real data."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import adaptive

MILK = {"direct": "direct", "variance": "variance", "covariates": ["major_area"]}
UNITS = [(1, 0), (1e-6, 0), (1e7, 0), (1, 1e5)]


@pytest.fixture
def expected(shared):
    return json.loads((shared / "reference/small_area/expected.json").read_text())


@pytest.fixture
def milk(shared):
    return pd.read_csv(shared / "reference/small_area/input_area.csv", dtype={"major_area": str})


@pytest.mark.parametrize("method", ["REML", "ML", "FH"])
@pytest.mark.parametrize(("scale", "shift"), UNITS)
def test_fay_herriot_matches_sae_in_any_units(milk, expected, method, scale, shift):
    data = milk.assign(direct=milk["direct"] * scale + shift, variance=milk["variance"] * scale**2)
    fit, sae = adaptive.fay_herriot(data, method=method, **MILK), expected["area_level"][method]
    assert fit.area_variance / scale**2 == pytest.approx(sae["A"], rel=1e-6)
    assert_allclose((fit.areas["estimate"] - shift) / scale, sae["eblup"], rtol=1e-6)
    assert_allclose((fit.areas["se"] / scale) ** 2, sae["mse"], rtol=1e-6)
    assert_allclose((fit.coefficients["estimate"] - [shift, 0, 0, 0]) / scale, sae["beta"], rtol=1e-6)
    assert_allclose(fit.coefficients["se"] / scale, sae["beta_se"], rtol=1e-6)
    assert fit.log_likelihood + len(milk) * np.log(scale) == pytest.approx(sae["loglik"], rel=1e-6)


def test_a_variance_component_at_zero_matches_sae_and_is_pointed_out(milk, expected):
    fit = adaptive.fay_herriot(milk.assign(variance=milk["variance"] * 50), **MILK)
    sae = expected["area_level"]["REML_variance_times_50"]
    assert fit.area_variance == 0
    assert_allclose(fit.areas["estimate"], sae["eblup"], rtol=1e-6)
    assert_allclose(fit.areas["se"] ** 2, sae["mse"], rtol=1e-6)
    assert "estimated as 0" in fit.notices[0]


def test_hierarchical_bayes_matches_hbsae(milk, expected):
    fit, peer = adaptive.fay_herriot(milk, method="hb", **MILK), expected["area_level"]["hierarchical_bayes"]
    assert fit.area_variance == pytest.approx(peer["A_posterior_mean"], rel=1e-3)
    assert_allclose(fit.areas["estimate"], peer["mean"], rtol=1e-3)
    assert_allclose(fit.areas["se"] ** 2, peer["variance"], rtol=1e-2)


@pytest.mark.parametrize(("ours", "theirs"), [("ratio", "ratio"), ("difference", "raking"), ("mse", "MSE_adj")])
def test_benchmarking_matches_emdi(milk, expected, ours, theirs):
    table = adaptive.fay_herriot(milk, **MILK).areas.assign(size=milk["size"])
    adjusted = adaptive.benchmark(table, size="size", target=1, method=ours)
    assert_allclose(adjusted, expected["area_level"]["benchmark"][theirs], rtol=1e-6)


@pytest.mark.parametrize("method", ["REML", "ML"])
@pytest.mark.parametrize(("scale", "shift"), UNITS)
def test_unit_level_model_matches_sae_in_any_units(shared, expected, method, scale, shift):
    units, population = (
        pd.read_csv(shared / f"reference/small_area/input_unit{end}.csv") for end in ("", "_population")
    )
    units = units.assign(y=units["y"] * scale + shift, x1=units["x1"] / scale + shift)
    population = population.assign(x1=population["x1"] / scale + shift)
    model = {"outcome": "y", "area": "area", "covariates": ["x1", "x2"], "size": "N", "method": method}
    fit, sae = adaptive.nested_error(units, population=population, **model), expected["unit_level"][method]
    assert_allclose(
        [fit.area_variance / scale**2, fit.unit_variance / scale**2], [sae["var_area"], sae["var_unit"]], rtol=1e-4
    )
    assert_allclose((fit.areas["estimate"] - shift) / scale, sae["eblup"], rtol=1e-4)
    assert_allclose(fit.coefficients["estimate"][1:] / [scale**2, scale], sae["beta"][1:], rtol=1e-4)


def test_schools_give_the_published_posterior_means(shared):
    scores = pd.read_csv(shared / "data/schools_els2002/mathscore.csv")
    priors = {"mu_prior": (50, 25), "sigma_prior": (1, 100), "tau_prior": (1, 100)}
    fit = adaptive.normal_hierarchy(scores, outcome="mathscore", area="school", **priors)
    # Hoff (2009). His figures are rounded and have Monte Carlo error like ours.
    found = pd.concat([fit.parameters, fit.areas.loc[[46, 82]]])
    assert (np.abs(found["estimate"] - [48.12, 9.21, 4.97, 41.31, 42.53]) < 0.005 + 4 * found["mcse"]).all()
    assert not fit.notices


def test_overlapping_periods_with_blanks_run(shared):
    incomes = pd.read_csv(shared / "data/areas_over_time/acs5_boone.csv", dtype={"geoid": str})
    model = {"period": "end_year", "block": "geoid", "direct": "DirectEst", "variance": "DirectVar", "draws": 400}
    results = adaptive.areas_over_time(incomes, error_correlation=0.8, **model)
    assert sum(len(result.blocks) for result in results.values()) == len(incomes)
    for result in results.values():
        assert (
            (result.blocks["lower"] < result.blocks["estimate"]) & (result.blocks["estimate"] < result.blocks["upper"])
        ).all()
    assert results[2017].blocks["change_se"].gt(0).all()
