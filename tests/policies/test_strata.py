import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies import strata


@pytest.fixture
def reference(shared):
    folder = shared / "reference/allocation"
    return json.loads((folder / "expected.json").read_text()), lambda name: pd.read_csv(folder / f"input_{name}.csv")


def test_allocations_match_r(reference):
    expected, read = reference
    given, table = expected["parameters"], read("strata")
    size, sd, n = table.N, table.S, given["n"]
    mean = np.average(table["mean"], weights=size)
    found = {
        "neyman": strata.optimal_allocation(size, sd, budget=n, upper=np.inf),
        "fixed_cost": strata.optimal_allocation(size, sd, budget=given["budget"], cost=table.cost, upper=np.inf),
        "fixed_cv": strata.optimal_allocation(size, sd, se=given["cv"] * mean, cost=table.cost, upper=np.inf),
        "box_neyman": strata.optimal_allocation(size, sd, budget=n, lower=table.lower, upper=table.upper),
        "min_cost_bounded": strata.optimal_allocation(
            size, sd, se=given["cv_bounded"] * mean, cost=table.cost, upper=table.upper
        ),
    }
    for name, allocation in found.items():
        assert allocation.sample == pytest.approx(expected[name]["nh"], rel=1e-9)
    for name in ("neyman", "fixed_cost", "fixed_cv"):
        assert found[name].se == pytest.approx(expected[name]["se"], rel=1e-9)
    total_variance = found["box_neyman"].variance * size.sum() ** 2
    assert total_variance == pytest.approx(expected["box_neyman"]["variance_of_total"], rel=1e-9)
    assert strata.proportional_allocation(size, n) == pytest.approx(expected["proportional"]["nh"], rel=1e-9)
    assert strata.integer_allocation(size, sd, n).tolist() == expected["integer_min2"]["nh"]
    assert strata.kish_design_effect(read("weights").weight) == pytest.approx(expected["deff_kish"], rel=1e-9)

    double = strata.double_sampling(
        size,
        sd,
        table["mean"],
        screening_cost=given["dub_c1"],
        interview_cost=given["dub_c2"],
        budget=given["dub_budget"],
    )
    peer = expected["double_sampling"]
    assert [double.first_phase, double.variance, double.single_phase_variance, *double.second_phase] == pytest.approx(
        [peer["n1"], peer["V_opt"], peer["V_srs"], *peer["nh"]], rel=1e-9
    )


def test_follow_up_matches_r_but_never_follows_more_than_everyone(reference):
    expected, read = reference
    for row, peer in zip(read("nrfu").fillna({"N": np.inf}).itertuples(), expected["nrfu"], strict=True):
        aim = {"budget": row.budget} if row.type == "cost" else {"cv": row.cv_target}
        plan = strata.follow_up(
            case_cost=row.c1,
            follow_up_cost=row.c2,
            response_rate=row.theta,
            unit_cv=row.cv_pop,
            population=row.N,
            **aim,
        )
        assert plan.fraction == pytest.approx(min(1, peer["v_derived"]), rel=1e-9)
        if peer["v_derived"] <= 1:
            sizes = [plan.first_phase, plan.second_phase, plan.cost]
            assert sizes == pytest.approx([peer["n1"], peer["n2"], peer["total_cost"]], rel=1e-9)
            assert round(plan.cv, 4) == peer["cv_rounded4"]
        if peer["v_derived"] <= 1 and np.isinf(row.N):
            assert plan.single_phase == pytest.approx(peer["n_srs"], rel=1e-9)
            assert round(plan.cost_ratio, 3) == peer["cost_ratio_rounded3"]


def test_hand_calculations():
    assert strata.optimal_allocation([100, 100], [1, 3], budget=40).sample == pytest.approx([10, 30])
    assert strata.optimal_allocation([100, 10], [1, 90], budget=40).sample == pytest.approx([30, 10])
    plan = strata.follow_up(case_cost=1, follow_up_cost=8, response_rate=0.5, budget=300)
    assert (plan.fraction, plan.first_phase, plan.second_phase) == pytest.approx((0.5, 100, 25))
    # Between strata 4, within 1: interview one screened case in four.
    double = strata.double_sampling([1, 1], [1, 1], [0, 4], screening_cost=1, interview_cost=4, budget=200)
    assert [double.first_phase, *double.second_phase, double.variance] == pytest.approx([100, 12.5, 12.5, 0.08])
    assert strata.kish_design_effect([1, 3]) == 1.25


@given(st.integers(0, 10_000))
def test_integer_allocation_equals_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    size, sd = rng.integers(5, 12, 3), rng.lognormal(size=3)
    options = [option for option in product(*(range(2, top + 1) for top in size)) if sum(option) == 14]
    best = min(options, key=lambda option: ((size * sd) ** 2 / option).sum())
    assert tuple(strata.integer_allocation(size, sd, 14)) == best


def test_aims_out_of_reach_say_by_how_much():
    with pytest.raises(ValueError, match="5 over the budget"):
        strata.optimal_allocation([50, 50], [1, 1], budget=15, lower=10)
    with pytest.raises(ValueError, match=r"still 0\.2, above the target of 0\.1"):
        strata.optimal_allocation([50, 50], [1, 1], se=0.1, upper=10)
