import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from adaptive import InputError, areas_over_time, fay_herriot, integrate_blocks
from adaptive.areas.blocks import Blocks
from adaptive.areas.log_linear import LogLinear, linked_chains
from tests.areas.truths import MODEL, coverage, simulated_areas, simulated_periods

NESTED = MODEL | {"block": "id", "size": "size", "parent": "region", "draws": 400}


def weighted(table, column, by="region"):
    return (table[column] * table["size"]).groupby(table[by]).sum() / table.groupby(by)["size"].sum()


def test_with_no_groups_or_parents_it_is_fay_herriot():
    table = simulated_areas(blank=0.2)
    drawn, exact = integrate_blocks(table, draws=20_000, **MODEL).blocks, fay_herriot(table, method="hb", **MODEL).areas
    assert_allclose(drawn["estimate"], exact["estimate"], atol=0.002)
    assert_allclose(drawn["se"], exact["se"], rtol=0.03)


@given(st.integers(0, 1000), st.sampled_from([None, "district"]), st.sampled_from([0, 20]))
def test_blocks_add_up_to_a_known_benchmark_in_every_draw(seed, area, shift):
    table = simulated_areas(seed=seed, blank=0.2).assign(y=lambda table: table["y"] - shift)
    known = pd.DataFrame({"region": [2, 1, 0], "y": np.array([19.0, 21, 22]) - shift, "v": 0})
    draws = integrate_blocks(table, area=area, parent_estimates=known, **NESTED).published.draws
    for region, mean in zip(known["region"], known["y"], strict=True):
        rows = (table["region"] == region).to_numpy()
        assert_allclose(np.average(draws["block"][:, rows], 1, table["size"][rows]), mean, atol=1e-9)
        assert_allclose(draws["parent"][:, region], mean, atol=1e-9)


def test_a_parent_follows_its_own_direct_estimate_and_not_its_blocks():
    table = simulated_areas(blank=0.2)
    result = integrate_blocks(table, **NESTED | {"draws": 4000})
    parents, sampled = result.parents, table.dropna().assign(v=lambda table: table["v"] * table["size"])
    assert_allclose(weighted(table.assign(fit=result.blocks["estimate"].to_numpy()), "fit"), parents["estimate"])
    assert_allclose(parents["direct"], weighted(sampled, "y"))
    free = integrate_blocks(table, benchmark="none", **NESTED | {"draws": 4000}).parents
    assert_allclose(parents["adjustment"], parents["estimate"] / free["estimate"] - 1, atol=1e-9)
    # Linked draws differ little, so benchmarking costs little precision.
    assert (parents["se"] < 1.2 * free["se"]).all()
    assert parents["adjustment"].abs().max() > 1e-4


@pytest.mark.parametrize(
    ("kind", "columns"), [("built-in", ["estimate"]), ("built-in-synthetic", ["estimate", "synthetic"])]
)
@pytest.mark.parametrize("area", [None, "district"])
def test_built_in_benchmarking_needs_no_adjustment(kind, columns, area):
    table = simulated_areas(120).assign(district=lambda table: table.index % 30)
    parents = integrate_blocks(table, benchmark=kind, area=area, **NESTED).parents
    for column in columns:
        assert_allclose(parents[column], weighted(table, "y"), rtol=1e-9)


def test_groups_meet_the_cv_limit_and_join_similar_blocks():
    table = simulated_areas(1500, blank=0.3)
    result = integrate_blocks(table, cv_limit=0.03, **NESTED)
    assert 100 < len(result.groups) < 500
    assert result.groups["cv"][:-1].max() < 0.0305
    assert table.groupby(result.blocks["group"].to_numpy())["x"].std().median() < 0.05
    assert result.groups["residual"].std() == pytest.approx(1, abs=0.15)
    for blank in (True, False):
        rows = (table["y"].isna() == blank).to_numpy()
        assert 0.91 < coverage(result.blocks[rows], table["truth"][rows]) < 0.99


def test_a_block_that_no_sample_fell_in_learns_from_its_group():
    rng, table = np.random.default_rng(0), simulated_areas(600, spread=6)
    taken = rng.poisson(table["size"] / 200)
    table = table.assign(y=200 * taken * table["truth"], v=200**2 * taken * table["truth"] ** 2)
    blocks = integrate_blocks(table, totals=True, benchmark="none", **NESTED).blocks[taken == 0]
    assert (blocks["estimate"] != blocks["synthetic"]).all()
    assert blocks["estimate"].mean() == pytest.approx(table["truth"][taken == 0].mean(), rel=0.1)
    assert coverage(blocks, table["truth"][taken == 0]) > 0.88


def test_row_order_leaves_no_trace():
    table = simulated_areas()
    assert_frame_equal(integrate_blocks(table, **NESTED).blocks, integrate_blocks(table[::-1], **NESTED).blocks)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.assign(region=table["region"].mask(table.index == 4)), {}, "'region' is blank"),
        (lambda table: pd.concat([table, table[:1].assign(region=2)]), {}, "more than one 'region': 0000"),
        (lambda table: table.assign(district=table.index % 5), {"area": "district"}, "more than one 'region'"),
        (lambda table: table[:1], {}, "Areas with data: 1"),
        (lambda table: table, {"size": None}, "`size`"),
        (lambda table: table, {"parent_estimates": pd.DataFrame({"region": [0], "y": 1, "v": 1})}, "no row for: 1, 2"),
    ],
)
def test_broken_hierarchies_get_a_message(change, options, message):
    with pytest.raises(InputError, match=message):
        integrate_blocks(change(simulated_areas()), **NESTED | options)


def test_a_new_period_revises_nothing_and_its_change_is_from_what_was_published():
    table = simulated_periods()
    before, after = (areas_over_time(rows, period="year", **NESTED) for rows in (table[table["year"] < 2022], table))
    assert_frame_equal(before[2021].blocks, after[2021].blocks)
    for level in ("blocks", "parents"):
        now, then = getattr(after[2022], level), getattr(before[2021], level)
        assert_allclose(now["change"], now["estimate"] - then["estimate"], atol=1e-9)


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_intervals_for_change_cover_and_are_narrower_than_if_unlinked(correlation):
    held, narrower = [], []
    for seed in range(6):
        table = simulated_periods(2, 100, seed=seed, correlation=correlation)
        first, second = areas_over_time(table, period="year", error_correlation=correlation, **NESTED).values()
        held.append(coverage(second.blocks, table.groupby("id")["truth"].diff().dropna(), "change_"))
        narrower.append((second.blocks["change_se"] / np.hypot(first.blocks["se"], second.blocks["se"])).mean())
    assert 0.91 < np.mean(held) < 0.99
    assert np.mean(narrower) < 0.8


def test_undeclared_overlap_and_new_blocks_are_pointed_out():
    table = simulated_periods(2, 100, correlation=0.95)
    table.loc[100:, "y"] = table["y"][:100].to_numpy() + 0.3 * np.random.default_rng(0).normal(size=100)
    second = areas_over_time(table[1:], period="year", **NESTED)[2021]
    assert "probably overlap" in second.notices[-1]
    assert "no change: 0000" in second.notices[-2]
    assert second.blocks["change"].isna().tolist() == [True] + [False] * 99


def test_linked_metropolis_chains_reach_each_levels_posterior():
    direct, variance, draws = np.array([0.6, 2.0]), np.array([0.02, 0.3]), 4000
    blocks = Blocks(pd.RangeIndex(2), np.ones(2), direct, variance, np.ones((2, 1)), ["intercept"])
    start = LogLinear(np.ones((draws, 2)), np.zeros((draws, 1)), np.full(draws, 0.25), ())
    levels = {"lower": blocks.level(np.arange(2)), "higher": blocks.level(np.zeros(2, int))}
    drawn = linked_chains(blocks, start, rng=np.random.default_rng(0), **levels)

    effect = np.array(np.meshgrid(*[np.linspace(-3, 3, 301)] * 2)).reshape(2, -1).T
    means, prior = np.exp(effect), np.exp(-(effect**2).sum(1) / 0.5)
    lower = prior * np.exp(-((means - direct) ** 2 / (2 * variance)).sum(1))
    higher = prior * np.exp(-((means.sum(1) - direct.sum()) ** 2) / (2 * variance.sum()))
    assert_allclose(drawn.means.mean(0), np.average(means, 0, lower), atol=0.03)
    assert drawn.higher.mean() == pytest.approx(np.average(means.sum(1), weights=higher), abs=0.03)
    assert np.corrcoef(drawn.means.sum(1), drawn.higher[:, 0])[0, 1] > 0.2  # 0 if they were not linked
