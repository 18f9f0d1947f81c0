from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import Plan, Situation, allocate, carry_on
from policies.error import LeastError, eventual_weight
from policies.menu import Menu
from policies.pilot import pilot
from policies.search import price_level
from policies.situation import FullSample, Prospects


def situation(chance, price, *, budget, depth=4, slots=12, variance=1.0, group=None, decay=1.0, tried=0):
    """Every case is open. `chance` is modes x cases, and falls by `decay` with each attempt."""
    chance, price = np.array(chance, float), np.array(price, float)
    modes, cases = chance.shape
    missed = np.cumprod(1 - chance[:, None] * decay ** np.arange(depth)[:, None], axis=1)
    still_open = np.concatenate([np.ones((modes, 1, cases)), missed], axis=1)
    attempts = np.cumsum(still_open, axis=1) - still_open
    columns = [np.ones(cases)] if group is None else [np.ones(cases), group - group.mean()]
    ones = np.ones(cases)
    return Situation(
        sample=FullSample(ones / cases, ones < 0, np.column_stack(columns), ones * variance, ones),
        case=np.arange(cases),
        prospects=Prospects(1 - still_open, attempts, attempts * price[:, None, None], still_open),
        tries=np.full((cases, modes), tried),
        most=np.full((cases, modes), depth),
        least=np.zeros(cases, int),
        slots=slots,
        budget=budget,
        spent=0.0,
        lot=np.random.default_rng(0).random(cases),
    )


@pytest.mark.parametrize("guess", [-9.0, 0.0, 1.2, 12.0])
def test_the_price_is_found_from_any_guess(guess):
    assert price_level(lambda level: 100 * np.exp(level), 300, guess) == pytest.approx(np.log(3), abs=1e-3)
    assert price_level(lambda level: 1000.0 * (level > 2), 10, guess) == pytest.approx(2, abs=1 / 80)
    assert price_level(lambda _: 5.0, 10, guess, highest=14.0) == 14


def test_each_of_many_cases_gets_its_most_profitable_sequence():
    rng = np.random.default_rng(0)
    chance, worth = rng.uniform(0.05, 0.6, 20_000), rng.uniform(0, 12, 20_000)
    menu = Menu.of(situation([chance], [1.0], budget=None, decay=0.7))
    # An attempt pays if its chance times the worth covers its price.
    margin = worth * chance * 0.7 ** np.arange(4)[:, None] - 1
    clear = np.abs(margin).min(0) > 1e-3
    assert (menu.depths[menu.choose(worth), 0] == (margin > 0).sum(0))[clear].all()


@pytest.mark.parametrize("cases", [300, 60_000])
def test_open_cases_alone_have_the_values_that_they_have_among_all(cases):
    rng = np.random.default_rng(0)
    whole, state = (
        situation([np.full(cases, 0.3)], [1.0], budget=None, group=rng.normal(size=cases)),
        rng.integers(3, size=cases),
    )
    sample = replace(whole.sample, responded=state == 0, subsampling=rng.choice([0, 1, 2.0], cases))
    part, chance = replace(whole, sample=sample, case=np.flatnonzero(state == 1)), rng.random((state == 1).sum())
    aim = LeastError(sample)
    assert aim.of_open_cases(part)(chance) == pytest.approx(
        aim.value(part.eventual(chance))[part.case], rel=1e-4, abs=0
    )


def test_the_eventual_weight_is_the_weight_over_the_groups_response_rate():
    group = np.repeat([0.0, 1.0], 20_000)
    sample = situation([group * 0], [1], budget=0, group=group).sample
    rate = np.where(group > 0, 0.6, 0.25)
    assert eventual_weight(sample, rate) == pytest.approx(sample.weight / rate, rel=0.005)


def test_two_strata_get_neymans_allocation():
    # An interview costs 1 / chance, so interviews should stand as sd / sqrt(cost): 2 / sqrt(5) to 1 / sqrt(10).
    group = np.repeat([0.0, 1.0], 3000)
    given_ = situation([np.where(group, 0.1, 0.2)], [1], budget=6000, depth=12, variance=4 - 3 * group, group=group)
    interviews = given_.outlook(allocate(given_)).interviews[:, 0]
    assert interviews[:3000].sum() / interviews[3000:].sum() == pytest.approx(2 * np.sqrt(2), rel=0.15)


@given(st.integers(0, 10_000), st.floats(0.1, 0.9), st.integers(1, 9), st.sampled_from([allocate, carry_on]))
def test_a_plan_spends_its_budget_within_the_days_left(seed, share, slots, policy):
    rng = np.random.default_rng(seed)
    chance, price, variance = rng.uniform(0.05, 0.5, (2, 600)), np.sort(rng.uniform(1, 20, 2)), rng.gamma(4, size=600)
    everything = situation(chance, price, budget=1e9, slots=slots, variance=variance, decay=0.8)
    budget = share * everything.outlook(policy(everything)).cost.sum()
    limited = situation(chance, price, budget=budget, slots=slots, variance=variance, decay=0.8)
    plan = policy(limited)
    assert limited.outlook(plan).cost.sum() == pytest.approx(budget, rel=0.03)
    assert plan.attempts.sum(1).max() <= slots


def test_the_mode_with_the_cheaper_interviews_goes_first_whatever_the_protocol():
    given_ = situation(np.full((2, 200), [[0.5], [0.1]]), [40, 1], budget=3000)
    assert (allocate(given_).next_mode == 1).all()


def test_without_a_budget_attempts_go_on_while_cost_times_error_is_near_its_least():
    given_ = situation(np.full((1, 500), 0.3), [1], budget=None, depth=8, decay=0.6)
    given_ = Situation(**vars(given_) | {"spent": 2000.0})
    by_depth = (2000 / 500 + given_.prospects.cost[0, 1:, 0]) / given_.prospects.interviews[0, 1:, 0]
    assert (
        by_depth.argmin() + 1
        <= np.median(allocate(given_).attempts)
        <= (by_depth <= 1.05 * by_depth.min()).nonzero()[0][-1] + 1
    )


def test_only_an_untried_mode_that_might_pay_is_piloted():
    given_ = situation(np.full((3, 2000), [[0.2], [0.2], [0.01]]), [1, 2, 90], budget=3000, tried=1)
    plan = Plan(np.tile([1, 0, 0], (2000, 1)), np.zeros(2000), worth=np.full(2000, 8.0))
    assert np.bincount(pilot(given_, plan, np.array([900, 0, 0])) + 1, minlength=4).tolist() == [1985, 0, 15, 0]
    assert (pilot(given_, plan, np.array([900, 50, 0])) < 0).all()
