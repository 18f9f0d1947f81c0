import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import elliott_little, subsample

# Three calls by phone, then two visits.
PROTOCOL = {
    "interview": [0.3, 0.2, 0.1, 0.3, 0.2],
    "refusal": [0.05] * 5,
    "attempt_cost": [2, 2, 2, 60, 60],
    "interview_cost": [10, 10, 10, 40, 40],
}


def test_two_callbacks_match_the_closed_form():
    # A = 3 + 1 + 0.5 * 2 = 5, B = 0.4 * (40 + 0.5 * 20) = 20, W = 0.2 / 0.7.
    plan = elliott_little([0.5, 0.5], [0.1, 0], [1, 40], [2, 20], case_cost=3)
    fraction = np.sqrt(5 * 2 / (20 * 5))
    assert (plan.start, plan.probability) == (2, 1)
    assert plan.fraction == pytest.approx(fraction)
    assert plan.efficiency == pytest.approx((5 + 20 * fraction) / 25 * (1 + 2 / 7 * (1 / fraction - 1)))


@pytest.mark.parametrize("late_sd", [1.0, 1.3])
def test_efficiency_matches_a_simulation_of_the_callbacks(late_sd):
    rng = np.random.default_rng(1)
    shape = (5000, 300)  # surveys, cases
    still_open, answered_at, cost = np.ones(shape, bool), np.full(shape, -1), np.zeros((2, *shape))
    for call, (interview, refusal, attempt_cost, interview_cost) in enumerate(zip(*PROTOCOL.values(), strict=True)):
        chance = rng.random(shape)
        answers = still_open & (chance < interview)
        cost[int(call >= 3)] += still_open * attempt_cost + answers * interview_cost
        answered_at[answers] = call
        still_open &= chance >= interview + refusal
    late, answered = answered_at >= 3, answered_at >= 0
    y = rng.normal(size=shape) * np.where(late, late_sd, 1)
    q = [y[answered_at >= call].var() / y[answered].var() for call in range(5)]

    plan = elliott_little(**PROTOCOL, q=q)
    kept = rng.random(shape) < plan.fraction
    full = np.average(y, weights=answered, axis=1).var() * cost.sum()
    weight = answered * np.where(late, kept / plan.fraction, 1)
    reduced = np.average(y, weights=weight, axis=1).var() * (cost[0] + kept * cost[1]).sum()
    assert plan.start == 4
    assert plan.efficiency == pytest.approx(reduced / full, rel=0.05)


def test_equal_callbacks_are_not_worth_subsampling():
    plan = elliott_little([0.2] * 6, [0.05] * 6, [5] * 6, [20] * 6)
    assert (plan.start, plan.fraction, plan.efficiency, plan.probability) == (None, 1, 1, 0)


def test_very_different_late_respondents_are_all_kept():
    assert elliott_little(**PROTOCOL, q=20).start is None


def test_limits_on_start_and_fraction_hold():
    plan = elliott_little(**PROTOCOL, earliest=5, smallest_fraction=0.6)
    assert (plan.start, plan.fraction) == (5, 0.6)


def test_callbacks_that_yield_nothing_are_dropped():
    plan = elliott_little([0.5, 0], [0, 0], [1, 2], [0, 0])
    assert (plan.start, plan.fraction, plan.efficiency) == (2, 0, 0.5)
    assert elliott_little([0, 0], [0, 0], [1, 2], [0, 0]).start is None


def test_probability_is_the_share_of_draws_in_which_the_plan_pays():
    plan = elliott_little([[0.5, 0.02]] * 3 + [[0.5, 0.9]], 0, [1, 1], 0)
    assert (plan.start, plan.probability) == (2, 0.75)


@given(st.integers(0, 10_000))
def test_no_point_on_the_curve_beats_the_plan(seed):
    rng = np.random.default_rng(seed)
    plan = elliott_little(rng.uniform(0, 0.6, (20, 4)), 0.1, rng.lognormal(1, 1.5, 4), 5, q=rng.uniform(0.5, 2, 4))
    assert plan.efficiency == pytest.approx(plan.curve(np.geomspace(0.001, 1, 600)).min(), abs=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"refusal": [0.1]}, "lengths differ"),
        ({"interview": [30, 20, 10, 30, 20]}, "add up to 1"),
        ({"attempt_cost": [np.nan] * 5}, "attempt_cost"),
    ],
)
def test_bad_protocols_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        elliott_little(**PROTOCOL | change)


def test_subsample_keeps_protected_cases_and_its_weights_restore_the_count():
    protected = np.arange(20_000) < 500
    draw = subsample(np.random.default_rng(3).random(20_000), 0.3, protected=protected)
    assert draw.kept[protected].all()
    assert (draw.kept / draw.probability).sum() == pytest.approx(20_000, rel=0.03)
    with pytest.raises(ValueError, match="above 0"):
        subsample(np.zeros(2), 0)
