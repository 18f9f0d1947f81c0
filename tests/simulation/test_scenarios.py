from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from adaptive import InputError
from adaptive.dispositions import Disposition
from adaptive.fieldwork import EarlierWave
from adaptive.review import fit_models
from adaptive.settings.scenarios import Scenario
from adaptive.simulation import simulated_study
from adaptive.simulation.advised import instructions_for
from adaptive.simulation.posterior_world import PosteriorDraw
from adaptive.simulation.power import Goal, bayesian_power
from adaptive.simulation.practice import TeamPractice
from adaptive.simulation.scenarios import run_scenario, simulate
from adaptive.simulation.setups import setup_of
from policies import Plan

VISIT = 1


@pytest.fixture(scope="module")
def study():
    return simulated_study(500, days=24, worked=10, modes=("web", "visit"), budget=14_000, seed=2)


@pytest.fixture(scope="module")
def visits():
    return simulated_study(600, days=30, worked=10, modes=("visit",), seed=5)


@pytest.fixture(scope="module")
def fitted(visits):
    return fit_models(visits.snapshot(), visits.settings)


def played(fitted, seed=0, **changes):
    """One run's final snapshot, and the calls that it added."""
    snapshot, practice = fitted.hazard.paradata.snapshot, TeamPractice.of(fitted.hazard.paradata)
    setup = setup_of("test", Scenario(**{"policy": "carry_on"} | changes), fitted, practice)
    draw = PosteriorDraw(fitted, np.random.default_rng(seed))
    final, _ = run_scenario(snapshot, setup, instructions_for(snapshot, setup, fitted.updater), draw, 7)
    calls = final.records.calls
    return final, calls[calls["day"] >= pd.Timestamp(snapshot.as_of)]


@pytest.fixture(scope="module")
def usual(fitted):
    return played(fitted)


def test_the_range_of_carrying_on_holds_where_the_real_routine_ended(fitted):
    # benchmarks/forecasts.py measures the coverage over many studies.
    real = simulated_study(600, days=30, modes=("visit",), seed=5).records
    ends = [played(fitted, seed)[0] for seed in range(12)]
    interviews, attempts = [end.responded.sum() for end in ends], [len(end.records.calls) for end in ends]
    for drawn, truth in ((interviews, len(real.responses)), (attempts, len(real.calls))):
        assert abs(np.mean(drawn) - truth) < 2.5 * np.std(drawn, ddof=1) < 0.15 * truth


def test_closed_cases_and_given_answers_are_left_alone(visits, usual):
    before, (final, added) = visits.snapshot(), usual
    closed = np.isin(before.status, [Disposition.INTERVIEW, Disposition.REFUSAL, Disposition.INELIGIBLE])
    assert not closed[added["case"]].any()
    assert np.array_equal(final.answers["income"][closed], before.answers["income"][closed], equal_nan=True)


def test_a_cap_removes_only_the_later_attempts_of_the_same_luck(fitted, usual):
    final, added = played(fitted, max_attempts=4)
    promised = fitted.hazard.paradata.snapshot.status == Disposition.APPOINTMENT
    assert np.bincount(final.records.calls["case"])[added["case"][~promised[added["case"]]]].max() == 4
    assert 0 < len(added) < len(usual[1])
    assert (usual[0].responded | ~final.responded).mean() > 0.97


def test_a_budget_is_used_up_and_never_passed(fitted, visits):
    before = visits.records.calls
    so_far = 16 * len(before) + 40 * (before["result"] == Disposition.INTERVIEW).sum()
    _, added = played(fitted, budget=so_far + 3000)
    assert 3000 - 56 < added["cost"].sum() <= 3000


def test_an_incentive_buys_interviews_and_is_paid_for(fitted, usual):
    final, added = played(fitted, incentive={"cost": 10, "odds": 4})
    assert final.responded.sum() > usual[0].responded.sum() + 10
    assert set(added["cost"]) == {16, 66}


def test_a_smaller_team_does_less_each_day(fitted, visits):
    busiest = visits.records.calls.groupby("day").size().max()
    _, added = played(fitted, interviewers=3, end=date(2025, 3, 20))
    assert added.groupby("day").size().max() == busiest * 3 // 12
    assert added["day"].max() == pd.Timestamp("2025-03-20")


def test_a_subsample_reaches_the_weights(fitted, usual):
    final, added = played(fitted, subsample={"fraction": 0.4, "from_attempt": 3})
    assert set(final.subsampling) == {0, 1, 2.5}
    assert final.subsampling.sum() == pytest.approx(600, rel=0.08)
    assert len(added) < 0.75 * len(usual[1])


def test_a_mode_switch_takes_effect_on_its_day():
    early = simulated_study(300, days=20, worked=2, modes=("web", "visit"))
    switch = early.as_of + timedelta(4)
    _, added = played(fit_models(early.snapshot(), early.settings), switch_to="visit", switch_on=switch)
    assert ((added["mode"] == VISIT) == (added["day"] >= pd.Timestamp(switch))).all()
    assert added["mode"].nunique() == 2


def test_working_days_hold_between_reviews():
    rested = simulated_study(
        200, days=20, worked=3, modes=("visit",), extra_toml='[rules]\nworking_days = ["mon", "thu"]'
    )
    _, added = played(fit_models(rested.snapshot(), rested.settings))
    assert set(added["day"].dt.day_name()) == {"Monday", "Thursday"}


@pytest.fixture(scope="module")
def simulation(study):
    def nothing(situation):
        return Plan(np.zeros_like(situation.most), situation.lot)

    scenarios = {"usual": Scenario(policy="carry_on"), "engine": Scenario(), "idle": nothing}
    return simulate(study.snapshot(), study.settings, scenarios, replicates=3, review_every=8, workers=1)


def test_scenarios_are_compared_within_the_budget(simulation):
    table = simulation.table.set_index("scenario")
    assert (simulation.runs["cost"] <= 14_050).all()
    assert table.loc["idle", "interviews"] + 25 < table.loc["engine", "interviews"]
    assert table.loc["engine", "error"] < table.loc["idle", "error"]
    assert table.loc["usual", "interviews_change"] == 0
    assert table.loc["idle", "on_frontier"]


def test_a_replicate_depends_on_neither_the_workers_nor_the_other_scenarios(study, simulation):
    alone = simulate(study.snapshot(), study.settings, {"engine": Scenario()}, replicates=2, review_every=8, workers=2)
    same = simulation.runs.query("scenario == 'engine' and replicate < 2").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone.runs, same, rtol=1e-9)


def test_power_follows_the_simulated_standard_errors(simulation):
    se = simulation.runs.query("scenario == 'engine'")["se income"].mean()
    assert simulation.probability(Goal(difference=2.8 * se), "income", "engine") == pytest.approx(0.8, abs=0.04)
    outlook = simulation.outlook("income", "engine")
    assert bayesian_power(Goal(difference=1.4 * se), outlook, 4 * 500).probability == pytest.approx(0.8, abs=0.04)


def test_before_fieldwork_an_earlier_wave_speaks_for_response_and_outcomes():
    earlier = simulated_study(600, days=30, modes=("visit",), seed=7)
    fresh = simulated_study(
        600, days=30, worked=0, modes=("visit",), extra_toml='[[earlier_waves]]\nstudy = "x"\npower = 1'
    )
    snapshot = replace(fresh.snapshot(), earlier_waves=(EarlierWave(earlier.snapshot(), earlier.settings),))
    runs = simulate(snapshot, fresh.settings, {"usual": Scenario(policy="carry_on")}, replicates=3, workers=1).runs
    assert runs["interviews"].mean() == pytest.approx(len(earlier.records.responses), rel=0.15)
    assert 0.8 < runs["se income"].mean() < 3  # in the earlier wave's units: about 28 / sqrt(350)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"switch_to": "vist"}, "Did you mean 'visit'"),
        ({"max_attempts": {"fax": 2}}, "no mode 'fax'"),
        ({"budget": 10}, "is spent"),
        ({"end": date(2025, 3, 5)}, "would end on 2025-03-05"),
        ({"switch_to": "visit", "switch_on": date(2026, 1, 1)}, "after its last day"),
        ({"switch_to": "visit", "max_attempts": 0}, "allows no attempts"),
    ],
)
def test_an_impossible_scenario_is_named_with_its_fault(fitted, scenario, message):
    with pytest.raises(InputError, match=f"Scenario 'mine': .*{message}"):
        setup_of("mine", Scenario(**scenario), fitted, TeamPractice.of(fitted.hazard.paradata))


def test_nothing_is_left_after_the_end(study):
    with pytest.raises(InputError, match="adaptive replay"):
        simulate(study.snapshot(date(2026, 1, 1)), study.settings)
