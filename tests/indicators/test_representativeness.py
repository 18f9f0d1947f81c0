import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from adaptive import InputError, r_indicator


@pytest.mark.parametrize("key", ["equal", "stratified", "unequal", "risq_test_w1", "risq_test_w500"])
def test_indicators_and_partials_match_risq(shared, key):
    folder = shared / "reference/r_indicator"
    peer = json.loads((folder / "expected.json").read_text())[key]
    if key.startswith("risq"):
        cells = pd.read_csv(folder / "input_risq_cells.csv")
        data = cells.loc[cells.index.repeat(cells["count"])].assign(w=float(key.split("_w")[1]))
    else:
        data = pd.read_csv(folder / "input.csv").rename(columns={f"w_{key}": "w"})
    names = list(peer["by_category"])
    data = data.astype(dict.fromkeys(names, "category"))
    found = r_indicator(data, "responded", names, "w", stratum="stratum" if key == "stratified" else None)

    points = [peer["R_adjusted"], peer["R_unadjusted"], peer["derived_v21"]["CV_adjusted"]]
    assert [found.value, found.unadjusted, found.cv] == pytest.approx(points, rel=1e-5)
    assert [found.se, found.cv_se] == pytest.approx([peer["R_se"], peer["derived_v21"]["CV_se"]], rel=1e-3)
    variables = pd.DataFrame(peer["by_variable"])
    partials = variables[["Pu_adjusted", "Pu_unadjusted", "Pc_adjusted", "Pc_unadjusted"]].to_numpy()
    assert found.by_variable.iloc[:, 1:5].to_numpy() == pytest.approx(partials, rel=1e-5)
    assert found.by_variable.se.to_numpy() == pytest.approx(variables.Pu_se.to_numpy(), rel=1e-3)
    for name, rows in peer["by_category"].items():
        theirs = pd.DataFrame(rows).set_index("category")
        ours = found.by_category.set_index(["variable", "category"]).loc[name].loc[theirs.index]
        assert ours[["unconditional", "conditional"]].to_numpy() == pytest.approx(
            theirs[["Pu", "Pc"]].to_numpy(), rel=1e-5
        )
        assert ours.conditional_se.to_numpy() == pytest.approx(theirs.Pc_se.to_numpy(), rel=1e-3)
        if key == "risq_test_w1":  # RISQ takes weights of 1 for a census, and gives 0
            assert (ours.unconditional_se > 0).all()
        else:
            assert ours.unconditional_se.to_numpy() == pytest.approx(theirs.Pu_se.to_numpy(), rel=1e-3)


def test_two_groups_by_hand():
    data = pd.DataFrame({"group": ["a"] * 100 + [None] * 100, "r": np.r_[np.arange(100) < 70, np.arange(100) < 30]})
    found = r_indicator(data, "r", ["group"])
    assert found.unadjusted == pytest.approx(1 - 2 * np.sqrt(200 * 0.2**2 / 199), abs=1e-5)
    assert found.by_category.category.tolist() == ["a", "(blank)"]
    assert found.by_category.unconditional.tolist() == pytest.approx([0.2 / 2**0.5, -0.2 / 2**0.5], abs=1e-5)


def test_adjustment_removes_the_bias_and_the_interval_covers():
    rng = np.random.default_rng(1)
    truth = 1 - 2 * expit(0.5 * rng.normal(size=500_000)).std()
    runs = []
    for _ in range(200):
        data = pd.DataFrame({"x": rng.normal(size=800), "noise": pd.Categorical(rng.integers(10, size=800)), "w": 100})
        found = r_indicator(data.assign(r=rng.random(800) < expit(0.5 * data.x)), "r", ["x", "noise"], "w")
        runs.append([found.value - truth, found.unadjusted - truth, found.interval[0] <= truth <= found.interval[1]])
    bias, raw_bias, coverage = np.mean(runs, axis=0)
    assert abs(bias) < 0.008 < -raw_bias
    assert coverage == pytest.approx(0.95, abs=0.045)


def test_perfect_separation_gives_zero():
    found = r_indicator(pd.DataFrame({"x": np.arange(200.0), "r": np.arange(200) >= 100}), "r", ["x"])
    assert found.value == pytest.approx(0, abs=0.02)
    assert np.isfinite(found.se)


@pytest.mark.parametrize(
    ("response", "covariate", "message"),
    [([0, 1, 2], "age", "found 2 but need 0 or 1"), ([1, 1, 1], "age", "never varies"), ([0, 1, 1], "agee", "'age'")],
)
def test_unusable_data_get_a_reason(response, covariate, message):
    with pytest.raises(InputError, match=message):
        r_indicator(pd.DataFrame({"age": [1, 2, 3], "r": response}), "r", [covariate])
