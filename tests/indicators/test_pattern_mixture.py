import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from adaptive import InputError, bias_indices


@pytest.fixture(scope="module")
def reference(shared):
    folder = shared / "reference/pattern_mixture"
    data = pd.read_csv(folder / "input.csv")
    names = list(data.columns[3:])
    data = data.astype(dict.fromkeys(names, "category"))
    return json.loads((folder / "expected.json").read_text()), lambda outcome: bias_indices(data, outcome, names)


def test_continuous_indices_match_r(reference):
    expected, analyse = reference
    found, peer = analyse("y"), expected["continuous"]
    assert [found.rho, found.respondent_mean] == pytest.approx([peer["rho"], peer["ybar_R"]], rel=1e-8)
    assert [found.pabu, found.paba] == pytest.approx(list(expected["derived_not_peer"].values()), rel=1e-8)
    for phi, smub, smab, ml in zip(peer["phi"], peer["smub"], peer["smab"], peer["ppma_ml"], strict=True):
        values = [found.smub(phi), found.smab(phi), found.mean(phi), found.variance(phi)]
        assert values == pytest.approx([smub, smab, ml["mean"], ml["variance"]], rel=1e-8)
    for sampled in peer["ppma_posterior_monte_carlo"]:
        draws = found.mean_draws(sampled["phi"])
        assert draws.mean() == pytest.approx(sampled["mean"], abs=0.1 * sampled["sd"])
        assert draws.std() == pytest.approx(sampled["sd"], rel=0.06)


def test_probit_form_matches_r(reference):
    expected, analyse = reference
    found = analyse("y_binary").probit
    for peer in expected["binary"]["by_phi"]:
        assert found.biserial == pytest.approx(peer["biserial"], abs=2e-4)
        values = [found.mubp(peer["phi"]), found.mean(peer["phi"]), found.nonrespondent_mean(peer["phi"])]
        assert values == pytest.approx([peer["mubp"], peer["mean"], peer["mean_nonrespondents"]], abs=1e-4)


def selected_on_y(rng, size):
    """Respondents have mean 0.3 and the others -0.3. x given y is the same in both, which is what phi = 1 means."""
    responded = rng.random(size) < 0.5
    y = rng.normal(np.where(responded, 0.3, -0.3))
    x = 0.6 * y + rng.normal(0, 0.8, size)
    noise = rng.choice(list("abc"), size)
    return pd.DataFrame({"y": np.where(responded, y, np.nan), "x": x, "noise": noise, "w": rng.uniform(1, 3, size)})


def test_intervals_cover_the_true_biases():
    rng, hits = np.random.default_rng(1), []
    for _ in range(200):
        found = bias_indices(selected_on_y(rng, 1000), "y", ["x", "noise"], "w")
        checks = {0.3: found.pabu_interval, 0.3 * 0.64: found.paba_interval, 0.0: found.mean_interval(1)}
        hits.append([low <= truth <= high for truth, (low, high) in checks.items()])
    assert np.mean(hits, axis=0) == pytest.approx([0.95] * 3, abs=0.04)


def test_one_covariate_follows_the_published_formulas():
    data = selected_on_y(np.random.default_rng(2), 300)
    found, answered = bias_indices(data, "y", ["x"]), data.dropna()
    rho = answered.x.corr(answered.y)
    pabu = abs(data.x.mean() - answered.x.mean()) * answered.y.std() / answered.x.std() / rho
    assert [found.rho, found.pabu, found.paba] == pytest.approx([rho, pabu, pabu * (1 - rho**2)])
    assert found.mean(0) == pytest.approx(np.polyval(np.polyfit(answered.x, answered.y, 1), data.x.mean()))
    # Under MAR, (1 - rho^2) (1/r - 1/n) is added to a variance of 1/n.
    added = (1 - rho**2) * (300 / len(answered) - 1)
    assert found.fmi() == pytest.approx(added / (1 + added), abs=0.04)
    errors = [
        row.y - np.polyval(np.polyfit(*answered.drop(row.Index)[["x", "y"]].T.to_numpy(), 1), row.x)
        for row in answered.itertuples()
    ]
    assert found.rho_cv**2 == pytest.approx(1 - np.mean(np.square(errors)) / answered.y.var(ddof=0))


def test_probit_form_recovers_a_latent_correlation_and_the_mean_under_mar():
    rng = np.random.default_rng(3)
    responded = rng.random(40_000) < 0.5
    x = rng.normal(np.where(responded, 0.0, -0.8))
    y = 0.6 * x + rng.normal(0, 0.8, len(x)) > 0.5
    found = bias_indices(pd.DataFrame({"x": x, "y": np.where(responded, y, np.nan)}), "y", ["x"]).probit
    assert found.biserial == pytest.approx(0.6, abs=0.015)
    assert found.mean(0) == pytest.approx(y.mean(), abs=0.005)


@given(st.integers(0, 10_000))
def test_whole_weights_act_as_repeated_rows_and_units_carry_through(seed):
    rng = np.random.default_rng(seed)
    data = selected_on_y(rng, 120).assign(w=rng.integers(1, 4, 120))
    weighted = bias_indices(data, "y", ["x", "noise"], "w")
    repeated = data.loc[data.index.repeat(data.w)].assign(y=lambda rows: 1e6 - 100 * rows.y, again=lambda rows: rows.x)
    other = bias_indices(repeated, "y", ["x", "noise", "again"])
    assert [other.rho, other.pabu, other.paba] == pytest.approx(
        [weighted.rho, 100 * weighted.pabu, 100 * weighted.paba]
    )


def test_an_overfitted_proxy_is_called_weak():
    rng = np.random.default_rng(4)
    data = pd.DataFrame({"area": rng.integers(40, size=300).astype(str), "y": rng.normal(size=300)})
    found = bias_indices(data.assign(y=data.y.where(rng.random(300) < expit(data.y))), "y", ["area"])
    assert found.rho > 0.4
    assert found.weak


def test_a_group_without_respondents_is_predicted_at_the_average():
    data = pd.DataFrame({"group": list("aaaabbbbcc"), "y": [1, 2, 3, np.nan, 7, 9, np.nan, np.nan, np.nan, np.nan]})
    assert bias_indices(data, "y", ["group"]).mean(0) == pytest.approx(5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.nan}, "blank throughout"),
        ({"y": 1.0}, "every answer so far is the same"),
        ({"y": "high"}, "row 0: found 'high'"),
        ({"x": 2.0}, "no covariate varies"),
        ({"w": 0}, "a weight above 0"),
    ],
)
def test_unusable_data_get_a_reason(change, message):
    with pytest.raises(InputError, match=message):
        bias_indices(selected_on_y(np.random.default_rng(5), 50).assign(**change), "y", ["x"], "w")
