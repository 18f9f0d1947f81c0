import numpy as np
import pandas as pd
import pytest

from adaptive import reports
from adaptive.models.paradata import Paradata
from adaptive.models.team import Persistence
from adaptive.planning import forecast
from adaptive.planning.field_plan import make_plan
from adaptive.review import decide, fit_models
from adaptive.simulation import simulated_study
from adaptive.simulation.replicates import run_replicates
from tests.planning.phone_survey import carrying_on, morning, opened, phone_survey


def test_the_totals_of_carrying_on_need_no_plan():
    study = simulated_study(600, days=30, worked=2, modes=("web", "visit"), budget=20_000)
    models = fit_models(study.snapshot(), study.settings)
    assert models.hazard.pending.sum() > 5
    whole, _ = forecast.carrying_on(models, make_plan(models, None), np.random.default_rng(0))
    totals = forecast.carry_on_totals(models, np.random.default_rng(0))
    assert len(totals) == 6 and totals == {name: getattr(whole, name) for name in totals}


def test_ranges_for_carrying_on_hold_the_final_count():
    rows = pd.DataFrame(
        [row for run in run_replicates(lambda seed: carrying_on(seed, (5, 18)), 24, workers=1) for row in run]
    )
    assert rows["final"].between(rows["interviews_lower"] - 0.5, rows["interviews_upper"] + 0.5).mean() > 0.78
    late = rows[rows["day"] == 18]
    assert (late["interviews"] / late["final"]).mean() == pytest.approx(1, abs=0.02)
    assert ((late["interviews_upper"] - late["interviews_lower"]) / late["final"]).mean() < 0.12


def test_a_team_that_ignores_the_advice_gets_the_forecast_for_its_own_pace():
    tables = phone_survey(np.random.default_rng(1))
    with opened(tables) as study:
        first = study.review(morning(0)).summary
        study.review(morning(3))
        review = study.review(morning(4))
        page = reports.review_html(study, review)
    assert (first["forecast"]["headline"], review.summary["forecast"]["headline"]) == ("plan", "carry_on")
    calls, today = tables["calls"], review.summary["today"]
    week = calls[calls["time"].dt.date < morning(6)]
    daily = week.groupby(week["time"].dt.date)["id"].nunique().mean()
    assert review.summary["actions"]["attempt"] > 2 * daily
    assert today["attempts"] == pytest.approx(daily, rel=0.2)
    assert today["interviews"] == pytest.approx((week["result"] == "interview").sum() / 6, rel=0.25)
    assert "If the team carries on as it has" in page
    assert "of 2 ranges hold" in page


def test_redials_are_planned_for_as_they_are_charged():
    tables = phone_survey(np.random.default_rng(2), redial=0.5)
    with opened(tables) as study:
        prices = Paradata.of(study.whole_snapshot(), study.settings).prices
    calls = tables["calls"]
    attempts = calls.groupby("id")["time"].diff().fillna(pd.Timedelta(days=1)).gt(pd.Timedelta(minutes=3)).sum()
    assert len(calls) / attempts > 1.5
    interviews = len(tables["answers"])
    assert prices.of_work(0, attempts, interviews) == pytest.approx(len(calls) + 8 * interviews, rel=0.005)


def called_in_turn(days):
    """A hundred noncontacts a day, to 600 cases in turn."""
    turn = np.arange(100 * days)
    time = pd.Timestamp("2025-03-03 18:00") + pd.to_timedelta(turn // 100, "D")
    tables = phone_survey(np.random.default_rng(3), 600)
    calls = pd.DataFrame({"id": turn % 600, "time": time, "result": "noncontact"})
    return tables | {"calls": calls, "answers": tables["answers"][:0]}


def chance_of_a_callback(tables, day, case):
    with opened(tables) as study:
        habit = Persistence.fit(Paradata.of(study.snapshot(morning(day)), study.settings))
    daily = habit.daily(0, habit.posterior.mean[:, None])
    return habit.returns(daily, np.array([0]), np.array([1]), habit.waited[[case]], 10).item()


def test_a_backlog_is_not_taken_for_giving_up_but_being_passed_over_is():
    assert chance_of_a_callback(called_in_turn(6), 6, case=0) > 0.7
    tables = called_in_turn(10)
    calls = tables["calls"]
    calls.loc[600:, "id"] = 500 + calls.index[600:] % 100
    assert chance_of_a_callback(tables, 10, case=0) < 0.2


def test_todays_chance_is_that_of_todays_attempt_and_not_of_the_callbacks_after_it():
    tables = phone_survey(np.random.default_rng(4), 4000, redial=0)
    first = tables["calls"].groupby("id").first()
    with opened(tables) as study:
        actions = study.review(morning(2)).actions
    new = actions[(actions["action"] == "attempt") & (actions["attempts_made"] == 0)]
    won = first["result"][new["case_id"].astype(int)] == "interview"
    assert len(new) > 500
    assert new["chance_today"].mean() == pytest.approx(won.mean(), rel=0.15)


def test_invitations_that_are_still_out_do_not_make_the_range_absurd():
    study = simulated_study(2000, days=30, worked=2, modes=("web", "visit"), budget=60_000)
    plan = decide(study.snapshot(), study.settings).advice.forecast.plan
    assert plan.interviews_upper < min(2.5 * plan.interviews, 2000)
