import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from adaptive import InputError
from adaptive.dispositions import Disposition
from adaptive.store.outputs import write_csv
from adaptive.weighting import SampleDesign, design_based, final_weights
from adaptive.weighting.replicates import replicate_count, replicate_factors, replicate_variance
from adaptive.weighting.waves import independent_change, panel_change
from tests.weighting.surveys import snapshot_of, survey, with_follow_up

TOTALS = {"tenure": {"owns": 40_000, "rents": 20_000}, "age": 0}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    data = with_follow_up(survey(rng), rng, 0.5)
    return data.assign(score=data.score.where(rng.random(600) < 0.9))


def weighted(data, **weighting):
    return final_weights(*snapshot_of(data, labels=["tenure", "age"], weighting=weighting))


def replicated_variance(design, values, count, rng):
    return replicate_variance(np.array([values.sum(), *(f @ values for f in replicate_factors(design, count, rng))]))


@given(st.integers(0, 10_000))
def test_enough_replicates_give_the_variance_of_a_total_exactly(seed):
    rng = np.random.default_rng(seed)
    design = SampleDesign.declare(80, stratum=rng.integers(12, size=80), cluster=rng.integers(4, size=80))
    values, count = rng.lognormal(size=80), replicate_count(design, 128)
    assert replicated_variance(design, values, count, rng) == pytest.approx(design.variance(values))
    assert min(factor.min() for factor in replicate_factors(design, count, rng)) > 0


def test_fewer_replicates_than_units_are_unbiased():
    rng = np.random.default_rng(2)
    design, values = SampleDesign.declare(500, stratum=np.arange(500) % 7), rng.lognormal(size=500)
    found = [replicated_variance(design, values, 16, rng) for _ in range(300)]
    assert np.mean(found) == pytest.approx(design.variance(values), rel=0.06)


def test_replicates_agree_with_linearisation(data):
    made = snapshot_of(data)
    replicated = final_weights(*made).estimates().set_index("outcome").loc["owner"]
    linearised = design_based(*made).estimates["owner"]
    assert replicated.estimate == pytest.approx(linearised.estimate)
    assert replicated.se == pytest.approx(linearised.se, rel=0.05)


@pytest.mark.parametrize("method", ["raking", "linear", "bounded"])
def test_factors_multiply_to_weights_that_meet_the_totals_in_every_replicate(data, method):
    found = weighted(data, totals=TOTALS, answer_totals={"owner": 21_000}, method=method, domains=["tenure"])
    table = found.replicate_table
    factors = table.filter(regex="base_weight|_factor").prod(axis=1)
    assert factors.to_numpy() == pytest.approx(table.weight.to_numpy())
    weights = table.filter(regex="^weight$|^replicate_")
    assert weights[table.tenure == "rents"].sum().to_numpy() == pytest.approx(np.full(65, 20_000))
    assert (table.owner @ weights).to_numpy() == pytest.approx(np.full(65, 21_000))
    assert found.margins.after.to_numpy() == pytest.approx(found.margins.total.to_numpy(), abs=1e-3)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r_reads_the_replicate_weights_to_the_same_standard_errors(data, tmp_path):
    found = weighted(data, totals=TOTALS, domains=["tenure"])
    write_csv(tmp_path / "replicate_weights.csv", found.replicate_table)
    script = """
        if (!requireNamespace("survey", quietly = TRUE)) quit(status = 77)
        design <- survey::svrepdesign(data = read.csv("replicate_weights.csv"), weights = ~weight,
            repweights = "^replicate_[0-9]+$", type = "Fay", rho = 0.5, mse = TRUE)
        whole <- survey::svymean(~score, design, na.rm = TRUE)
        parts <- survey::svyby(~score, ~tenure, design, survey::svymean, na.rm = TRUE)
        cat(sprintf("%.15g", c(coef(whole), coef(parts), survey::SE(whole), survey::SE(parts))))
    """
    (tmp_path / "read.R").write_text(script)
    run = subprocess.run(["Rscript", "read.R"], cwd=tmp_path, capture_output=True, text=True)
    if run.returncode == 77:
        pytest.skip("R's survey package is not installed")
    ours = found.estimates().query("outcome == 'score'")
    assert [*ours.estimate, *ours.se] == pytest.approx([float(word) for word in run.stdout.split()], rel=1e-6)


def test_a_domain_in_one_cluster_has_no_standard_error(data):
    made = snapshot_of(data.assign(town=data.cluster == 0), labels=["town"], weighting={"domains": "town"})
    estimates = final_weights(*made).estimates(by=["age"])
    assert set(estimates.group[estimates.se.isna()]) == {"True"}
    assert estimates.query("domain == 'age' and outcome == 'score'").estimate.is_monotonic_decreasing


def test_what_cannot_be_weighted_gets_a_message(data):
    with pytest.raises(InputError, match="respondents so far: 0"):
        weighted(data.assign(status=Disposition.NONCONTACT))
    with pytest.raises(InputError, match="Did you mean 'owner'"):
        weighted(data, answer_totals={"owners": 5})
    with pytest.raises(InputError, match="does not hold the frame column 'county'"):
        weighted(data).estimates(by=["county"])


def test_change_in_a_panel_is_unbiased_and_covered_when_attrition_follows_the_earlier_answer():
    rng, runs = np.random.default_rng(3), []
    for _ in range(60):
        first = survey(rng)
        # Scores fall back towards their mean, so losing the high scorers would overstate the true rise of 0.5.
        second = first.assign(score=11 + 0.5 * (first.score - 10.5) + rng.normal(0, 0.5, 600))
        stays = (first.status == Disposition.INTERVIEW) & (rng.random(600) < expit(1 - 0.5 * (first.score - 10.5)))
        second["status"] = np.where(stays, Disposition.INTERVIEW, Disposition.REFUSAL)
        second = second.assign(id=second.index).iloc[::-1].reset_index(drop=True)
        change = panel_change(weighted(second, replicates=4), weighted(first, replicates=16), np.ones(600))
        row, people = change.table.iloc[0], change.panel_weights
        runs.append([row.change, row.lower <= 0.5 <= row.upper, (people.score_now - people.score_earlier).mean()])
    change, coverage, unweighted = np.mean(runs, axis=0)
    assert change == pytest.approx(0.5, abs=0.035)
    assert coverage >= 0.88
    assert unweighted > 0.7


def test_change_between_independent_samples_adds_their_variances(data):
    now, earlier = weighted(data), weighted(survey(np.random.default_rng(4)))
    change = independent_change(now, earlier).table
    assert change.change.tolist() == pytest.approx((now.estimates().estimate - earlier.estimates().estimate).tolist())
    assert change.se.tolist() == pytest.approx(np.hypot(now.estimates().se, earlier.estimates().se).tolist())
