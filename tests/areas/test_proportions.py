import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from adaptive import InputError, beta_binomial, direct_estimates, pseudo_bayes
from tests.areas.truths import coverage

MODEL = {"direct": "p", "sample_size": "n"}


def districts(seed, count=100):
    rng = np.random.default_rng(seed)
    predicted, size = np.exp(rng.normal(-3, 0.6, count)), rng.integers(0, 80, count)
    truth = rng.beta(60 * predicted, 60 * (1 - predicted))
    share = rng.binomial(size, truth) / np.where(size, size, np.nan)
    return pd.DataFrame({"predicted": predicted, "truth": truth, "n": size, "p": share})


def test_pseudo_bayes_is_jeffreys_interval_at_the_effective_size():
    table = pseudo_bayes(pd.DataFrame({"p": [0.2, 0, 1], "v": [0.004, 0, 0], "n": 80}), variance="v", **MODEL)
    assert_allclose(table["effective_n"], [40, 80, 80])
    assert_allclose(table.loc[0, ["lower", "upper"]], stats.beta(8.5, 32.5).interval(0.95))
    assert (table.loc[1, "lower"], table.loc[2, "upper"]) == (0, 1)


@pytest.mark.parametrize("share", [0.002, 0.03])
def test_rare_traits_are_covered_under_unequal_weights(share):
    rng = np.random.default_rng(0)
    area = np.repeat(np.arange(1000), 40)
    sample = pd.DataFrame({"area": area, "y": rng.random(len(area)) < share, "w": rng.lognormal(0, 0.6, len(area))})
    assert coverage(direct_estimates(sample, outcome="y", area="area", weight="w"), share) > 0.93


def test_empirical_bayes_finds_scipys_maximum():
    counts = stats.betabinom(30, 2, 9).rvs(300, random_state=0)
    fit = beta_binomial(pd.DataFrame({"p": counts / 30, "n": 30}), method="eb", threshold=0.2, loss="zero-one", **MODEL)
    bounds = {"n": (30, 30), "a": (0.5, 10), "b": (2, 40)}
    _, a, b, _ = stats.fit(stats.betabinom, counts, bounds).params
    posterior = stats.beta(a + counts, b + 30 - counts)
    assert_allclose(
        fit.areas[["mean", "median", "above"]].T, [posterior.mean(), posterior.median(), posterior.sf(0.2)], atol=3e-3
    )
    assert_allclose(fit.areas["estimate"], (a + counts - 1) / (a + b + 28), atol=3e-3)


def test_full_bayes_is_calibrated_and_classes_help():
    data = [districts(seed) for seed in range(4)]
    truth = pd.concat(data)["truth"].to_numpy()
    classed = pd.concat([beta_binomial(part, prediction="predicted", threshold=0.05, **MODEL).areas for part in data])
    pooled = pd.concat([beta_binomial(part, **MODEL).areas for part in data])
    assert 0.9 < coverage(classed, truth) < 0.99
    assert classed["above"].mean() == pytest.approx((truth > 0.05).mean(), abs=0.05)
    errors = [((values - truth) ** 2).mean() for values in (classed["estimate"], pooled["estimate"], pooled["direct"])]
    assert errors == sorted(errors)


def test_costly_misses_lower_the_bar():
    table = beta_binomial(districts(0), method="eb", threshold=0.05, miss_cost=4, **MODEL).areas
    assert ((table["decision"] == "above") == (table["above"] > 0.2)).all()
    assert table["above"].between(0.2, 0.5).any()


@pytest.mark.parametrize("method", ["hb", "eb"])
def test_a_trait_that_nobody_has_is_not_ruled_out(method):
    table = beta_binomial(pd.DataFrame({"p": [0.0] * 10, "n": 20}), method=method, **MODEL).areas
    assert table["upper"].between(0.005, 0.12).all()


def test_percentages_and_a_lone_area_are_refused():
    with pytest.raises(InputError, match="not percentages"):
        beta_binomial(pd.DataFrame({"p": [4, 12], "n": 50}), **MODEL)
    with pytest.raises(InputError, match="at least two areas"):
        beta_binomial(pd.DataFrame({"p": [0.1], "n": 50}), **MODEL)
