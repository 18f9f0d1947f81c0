from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from policies import Situation, allocate
from policies.aims import MostResponse, balance
from policies.situation import FullSample, Prospects
from policies.targets import Offers, Requirement, meet

CASES, DEPTH = 600, 4
GROUP = np.arange(CASES) % 3


def situation_of(seed=0, budget=None):
    """One mode whose attempts cost 1, and three groups of which the last is the hardest."""
    rng = np.random.default_rng(seed)
    chance = np.array([0.35, 0.25, 0.12])[GROUP] * rng.uniform(0.7, 1.3, CASES)
    still_open = np.vstack([np.ones(CASES), np.cumprod(1 - chance * 0.8 ** np.arange(DEPTH)[:, None], 0)])
    attempts = np.cumsum(still_open, 0) - still_open
    covariates = np.column_stack([np.ones(CASES), (GROUP[:, None] == [1, 2]) - 1 / 3])
    sample = FullSample(np.full(CASES, 1 / CASES), np.zeros(CASES, bool), covariates, np.ones(CASES), np.ones(CASES))
    return Situation(
        sample=sample,
        case=np.arange(CASES),
        prospects=Prospects(1 - still_open[None], attempts[None], attempts[None], still_open[None]),
        tries=np.zeros((CASES, 1), int),
        most=np.full((CASES, 1), DEPTH),
        least=np.zeros(CASES, int),
        slots=DEPTH,
        budget=budget,
        spent=0.0,
        lot=rng.random(CASES),
    )


def met(situation, needs, worth=0.0):
    offers = Offers.of(situation)
    outlook = situation.outlook(offers.plan(meet(offers, needs, np.full(CASES, worth), situation.budget)))
    return outlook.interviews[:, 0], outlook.cost.sum()


def test_least_cost_for_crossed_targets_matches_a_linear_programme():
    situation, half = situation_of(), np.arange(CASES) % 2
    needs = [
        Requirement(GROUP, np.ones(CASES), np.array([60.0, 70, 45])),
        Requirement(half, np.ones(CASES), np.array([110.0, 0])),
    ]
    interviews, cost = met(situation, needs)

    gain, price = (np.diff(table[0], axis=0) for table in (situation.prospects.interviews, situation.prospects.cost))
    rows = [(gain * members).ravel() for members in (GROUP == 0, GROUP == 1, GROUP == 2, half == 0)]
    best = linprog(price.ravel(), A_ub=-np.array(rows), b_ub=[-60, -70, -45, -110], bounds=(0, 1))
    assert all((need.gain(interviews) >= need.needed).all() for need in needs)
    assert best.fun <= cost <= 1.04 * best.fun


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.floats(0, 1500), st.lists(st.floats(0, 200), min_size=3, max_size=3))
def test_targets_never_break_the_budget(seed, budget, needed):
    need = Requirement(GROUP, np.ones(CASES), np.array(needed), 5.0)
    assert met(situation_of(seed, budget), [need], worth=20.0)[1] <= budget + 1e-3


@pytest.mark.parametrize("worth", [0.0, 3.0])
def test_a_premium_is_the_least_that_meets_its_target(worth):
    offers, need = Offers.of(situation_of()), Requirement(GROUP, np.ones(CASES), np.array([90.0, 70, 45]))
    settled = meet(offers, [need], np.full(CASES, worth), None)
    enough, less = (need.gain(offers.interviews[offers.at(settled * share)]) for share in (1, 1 - 1e-6))
    assert (enough >= need.needed).all() and (less < need.needed).all()


def test_margins_go_before_targets_do():
    need = Requirement(GROUP, np.ones(CASES), np.array([50.0, 50, 50]))
    bare = met(situation_of(), [need])[1]
    interviews, _ = met(situation_of(budget=1.05 * bare), [replace(need, margin=15.0)], worth=20.0)
    assert (need.gain(interviews) >= 50).all() and (need.gain(interviews) < 65).all()


@pytest.mark.parametrize("budget", [300.0, 450.0, 700.0, 1000.0])
def test_each_aim_leads_on_its_own_measure(budget):
    situation = situation_of(budget=budget)
    most = allocate(situation, MostResponse(np.ones(CASES)))
    plans = {"error": allocate(situation), "balance": balance(situation), "rate": most}
    chances = {name: situation.outlook(plan).interviews[:, 0] for name, plan in plans.items()}
    spread = {name: np.bincount(GROUP, chance).std() for name, chance in chances.items()}
    assert spread["balance"] < 0.7 * spread["error"] < spread["rate"]
    assert chances["rate"].sum() > chances["error"].sum() > chances["balance"].sum()
