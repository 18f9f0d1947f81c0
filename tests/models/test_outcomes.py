import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from adaptive.review import estimate
from tests.models import made_up


def estimated(records, **keys):
    settings = made_up.settings(**keys)
    found = estimate(made_up.snapshot(records, settings), settings)
    return found.table.iloc[0], found.notices


@pytest.mark.parametrize("right", ["propensity", "regression"])
def test_pspp_is_doubly_robust(right):
    """Neither model holds a product of three covariates, so the one that needs it is wrong."""
    gaps, raw = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1.7, 1.7, size=(4000, 3))
        plain, product = x.sum(1), x.prod(1)
        y = plain + rng.normal(size=4000) + (2 * product if right == "propensity" else 0)
        logit = 0.9 * plain + (1.5 * product if right == "regression" else 0)
        row, _ = estimated(made_up.worked(pd.DataFrame(x, columns=list("abc")), [logit], rng, y=y))
        gaps.append(row["estimate"] - y.mean())
        known = rng.random(4000) < expit(logit)
        design = np.column_stack([np.ones(4000), x])
        raw.append([row["respondent_mean"], (design @ np.linalg.lstsq(design[known], y[known])[0]).mean()] - y.mean())
    unadjusted, regression_alone = np.mean(raw, axis=0)
    assert abs(unadjusted) > 0.4
    assert abs(np.mean(gaps)) < 0.06
    assert (abs(regression_alone) > 0.12) == (right == "propensity")


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_intervals_cover_under_unequal_weights_and_variances(kind):
    covered, widths, errors = [], [], []
    for seed in range(120):
        rng = np.random.default_rng(seed)
        # Cases with x > 0 are sampled three times as often; in the population x is standard normal.
        x = np.abs(rng.normal(size=500)) * np.where(rng.random(500) < 0.75, 1, -1)
        y = x + np.exp(0.4 * x) * rng.normal(size=500) if kind == "continuous" else rng.random(500) < expit(x)
        records = made_up.worked(pd.DataFrame({"x": x}), [0.7 * x - 0.2], rng, y=y, weight=np.where(x > 0, 1.0, 3.0))
        row, truth = estimated(records, outcomes={"y": kind})[0], 0.0 if kind == "continuous" else 0.5
        covered.append(row["lower"] <= truth <= row["upper"])
        widths.append(row["se"])
        errors.append(row["estimate"] - truth)
    assert 0.91 <= np.mean(covered) <= 0.99
    assert np.mean(widths) == pytest.approx(np.std(errors), rel=0.15)


def mixed_mode(seed, web, visit, shift=0.0):
    """Each mode's chance leans on the part of the answer that the frame does not show."""
    rng = np.random.default_rng(seed)
    x, hidden = rng.normal(size=(2, 6000))
    logits = [-1.7 + web * hidden] * 3 + [-1.2 + visit * hidden] * 6
    frame, modes = pd.DataFrame({"x": x}), [0] * 3 + [1] * 6
    records = made_up.worked(frame, logits, rng, modes=modes, y=x + hidden)
    by_web = records.calls.groupby("case")["mode"].max().to_numpy()[records.responses["case"]] == 0
    records.answers["y"] += shift * by_web
    return records, (x + hidden).mean()


def test_a_selective_web_mode_is_corrected_and_named():
    records, truth = mixed_mode(0, web=0.8, visit=0)
    row, notices = estimated(records, modes=made_up.WEB_THEN_VISIT)
    assert row["frame_only"] - truth > 0.025
    assert row["estimate"] == pytest.approx(truth, abs=0.015)
    assert any("assumes that visit recruits people" in notice for notice in notices)


def test_modes_that_recruit_alike_leave_the_estimate_alone():
    row, notices = estimated(mixed_mode(1, web=0, visit=0)[0], modes=made_up.WEB_THEN_VISIT)
    assert row["estimate"] == pytest.approx(row["frame_only"], abs=0.1 * row["se"])
    assert not notices


def test_an_anchor_that_leans_the_other_way_is_not_trusted():
    records, truth = mixed_mode(2, web=0.5, visit=-0.7)
    row, notices = estimated(records, modes=made_up.WEB_THEN_VISIT)
    assert row["sensitivity_lower"] < truth < row["sensitivity_upper"]
    assert any("no mode can speak for the nonrespondents" in notice for notice in notices)


def test_a_declared_mode_effect_is_taken_out_of_the_answers():
    records, truth = mixed_mode(3, web=0, visit=0, shift=0.4)
    row, _ = estimated(records, modes=made_up.WEB_THEN_VISIT, plan={"mode_effect": True})
    assert row["frame_only"] - truth > 0.12
    assert row["estimate"] == pytest.approx(truth, abs=0.04)
