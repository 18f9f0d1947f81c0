import numpy as np
import pytest

from adaptive import InputError
from adaptive.dispositions import Disposition
from adaptive.simulation import simulated_study
from adaptive.simulation.agents import Behaviour
from adaptive.simulation.imputation import compare_allocations, compare_imputations, respondents_only
from adaptive.simulation.replaying import replay, without


@pytest.fixture(scope="module")
def study():
    return simulated_study(400, days=28, modes=("visit",), seed=4)


@pytest.fixture(scope="module")
def result(study):
    return replay(study.snapshot(), study.settings, every=7, budget=20_000, workers=1)


def test_the_real_totals_are_the_records(study, result):
    calls = study.records.calls
    interviews = (calls["result"] == Disposition.INTERVIEW).sum()
    assert result.actual == {
        "attempts": len(calls),
        "interviews": interviews,
        "cost": 16 * len(calls) + 40 * interviews,
    }
    assert result.forecasts[["attempts", "interviews"]].sum().tolist() == [len(calls), interviews]


def test_the_rivals_save_what_the_engine_saves(result):
    savings = result.savings.set_index("rule")
    assert savings.loc["Engine", "cost_saved"] > 1000
    assert savings["cost_saved"].to_numpy() == pytest.approx(savings.loc["Engine", "cost_saved"], abs=120)
    assert savings["cost_saved"].to_numpy() == pytest.approx(
        16 * savings["attempts_saved"] + 40 * savings["interviews_lost"]
    )
    # Late attempts yield less than the average one, which is what a smaller sample gives up.
    assert savings.loc["Call cap", "interviews_lost"] < savings.loc["Random thinning", "interviews_lost"]
    assert any("cannot judge attempts that were not" in notice for notice in result.notices)


def test_the_coming_interviews_are_forecast_once_there_are_records(result):
    later = result.forecasts[1:]
    assert (np.abs(later["interviews"] - later["expected"]) < later["upper"] - later["lower"]).all()


def test_a_web_answer_is_lost_only_if_it_followed_a_removed_reminder():
    whole = simulated_study(400, modes=("web",)).snapshot()
    reminders = whole.records.calls["case"].duplicated().to_numpy()
    thinned = without(whole, reminders, whole.decisions)
    early = whole.records.responses.query("day < '2025-03-07'")
    assert np.flatnonzero(thinned.responded).tolist() == early["case"].tolist()
    assert np.array_equal(thinned.answers["smoker"][thinned.responded], whole.answers["smoker"][thinned.responded])


def test_there_must_be_calls():
    fresh = simulated_study(50, worked=0)
    with pytest.raises(InputError, match="no calls to replay"):
        replay(fresh.snapshot(), fresh.settings)


def test_each_imputation_removes_most_of_the_bias_that_the_frame_explains():
    table = compare_imputations(cases=1500, modes=("web",), days=14, replicates=6, workers=1).set_index("imputation")
    assert table.loc["none", "bias"] > 4 * table.loc["none", "bias_se"]
    assert (table["bias"].drop("none").abs() < 0.5 * table.loc["none", "bias"]).all()


def test_moving_interviewers_to_the_work_buys_attempts_with_travel():
    options = {"cases": 1200, "days": 18, "imputations": {"none": respondents_only}, "replicates": 2, "workers": 1}
    table = compare_allocations(Behaviour(willing=-1), **options).set_index("allocation")
    assert table.loc["demand", "attempts"] > table.loc["fixed", "attempts"]
    assert table.loc["demand", "kilometres"] > table.loc["fixed", "kilometres"]
