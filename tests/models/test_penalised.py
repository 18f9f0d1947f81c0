import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import digamma

from adaptive.models.attempt_design import AttemptDesign, Factor
from adaptive.models.outcome_design import OutcomeDesign
from adaptive.models.penalised import Regression, expit, fit, one_step
from adaptive.models.posterior import Prior, Term
from adaptive.models.pspp import propensity_spline
from adaptive.models.skew import posterior_mean
from adaptive.models.updating import Data


def flat(columns):
    return Term([f"b{k}" for k in range(columns)], 1e4)


@pytest.mark.parametrize("family", ["binary", "gamma"])
def test_a_flat_prior_gives_the_maximum_likelihood_fit_of_statsmodels(family):
    rng = np.random.default_rng(1)
    x = sm.add_constant(rng.normal(size=(500, 3)))
    linear = x @ [-0.5, 0.8, 0, -0.4]
    y = 1.0 * (rng.random(500) < expit(linear)) if family == "binary" else rng.gamma(3, np.exp(linear) / 3)
    theirs = sm.families.Binomial() if family == "binary" else sm.families.Gamma(sm.families.links.Log())
    expected = sm.GLM(y, x, theirs).fit()
    found = fit(Regression(x), y, Prior.of([flat(4)]), family)
    assert found.mean == pytest.approx(expected.params, abs=1e-4)
    assert found.sd == pytest.approx(expected.bse, rel=5e-3)


def test_variance_components_are_the_reml_estimates_of_statsmodels():
    rng = np.random.default_rng(2)
    group, x = rng.integers(40, size=600), sm.add_constant(rng.normal(size=600))
    y = x @ [1, 0.5] + rng.normal(0, 0.7, 40)[group] + rng.normal(0, 1.3, 600)
    expected = sm.MixedLM(y, x, group).fit(reml=True)
    prior = Prior.of([flat(2), Term(list(map(str, range(40))), 1.0, component="groups")], spread=100)
    found = fit(Regression(x, group, 40), y, prior, "normal")
    assert found.mean[:2] == pytest.approx(expected.fe_params, abs=1e-3)
    assert found.dispersion == pytest.approx(expected.scale, rel=2e-3)
    assert np.exp(2 * found.log_scale[0]) == pytest.approx(expected.cov_re[0, 0], rel=0.01)


def test_the_propensity_spline_matches_r(shared):
    data = pd.read_csv(shared / "reference/pspp/input.csv")
    expected = json.loads((shared / "reference/pspp/expected.json").read_text())
    responded, x = data["responded"].to_numpy(bool), sm.add_constant(data[["x1", "x2", "x3"]].to_numpy())
    logit = x @ fit(Regression(x), 1.0 * responded, Prior.of([flat(4)]), "binary").mean
    design = Regression(np.column_stack([x[:, [0, 2, 3]], propensity_spline(logit, responded, 15)]))
    prior = Prior.of([flat(4), Term(list(map(str, range(15))), 1.0, component="knots")], spread=100)
    found = fit(design.take(responded), data["y"].to_numpy()[responded], prior, "normal", tolerance=1e-4)
    predictions = design.linear(found.mean)
    assert predictions == pytest.approx(expected["predictions"], abs=1e-3 * expected["sigma"])
    filled = np.where(responded, data["y"], predictions).mean()
    assert filled == pytest.approx(expected["derived_not_peer"]["mean_pspp"], abs=1e-3)


@given(st.integers(0, 10_000))
def test_the_posterior_does_not_depend_on_where_the_search_starts(seed):
    rng = np.random.default_rng(seed)
    x, group = sm.add_constant(rng.normal(size=(300, 4))), rng.integers(-1, 12, size=300)
    y = 1.0 * (rng.random(300) < expit(x @ rng.normal(size=5)))
    terms = [Term(list("abcde"), 0.5, component="slopes"), Term(list(map(str, range(12))), 0.3, component="groups")]
    near, far = (
        fit(Regression(x, group, 12), y, Prior.of(terms), "binary", start=start)
        for start in (None, rng.normal(size=19))
    )
    assert np.abs((near.mean - far.mean) / near.sd).max() < 0.01


@given(st.integers(0, 10_000), st.integers(0, 3), st.sampled_from([(0, 5), (3, 5), (30, 60)]))
def test_the_factored_design_acts_as_its_full_matrix(seed, columns, sizes):
    rng = np.random.default_rng(seed)
    case, pattern, context = np.sort(rng.integers(9, size=40)), rng.integers(6, size=40), rng.integers(3, size=6)
    features, covariates, loading = rng.normal(size=(6, 2)), rng.normal(size=(9, columns)), rng.normal(size=(3, 2))
    known = rng.random((3, columns)) < 0.8
    factors = [Factor(rng.integers(size + 1, size=40), size) for size in sizes]
    design = AttemptDesign(
        features, context, np.insert(covariates, 0, 1, axis=1), loading, known, case, pattern, *factors
    )

    visible = covariates[case] * known[context[pattern]]
    slopes = [visible * loading[context[pattern], block][:, None] for block in range(2)]
    full = np.hstack([features[pattern], *slopes, *(np.eye(f.size + 1)[f.level, :-1] for f in factors)])
    coefficients, weight = rng.normal(size=full.shape[1]), rng.random(40)
    assert design.linear(coefficients) == pytest.approx(full @ coefficients)
    assert design.score(weight) == pytest.approx(weight @ full)
    covariance = design.information(weight).plus(np.ones(full.shape[1]))
    inverse = np.linalg.inv(full.T * weight @ full + np.eye(full.shape[1]))
    assert covariance @ coefficients == pytest.approx(inverse @ coefficients)
    assert covariance.variances == pytest.approx(np.diag(inverse))
    member = np.eye(2)[np.append(rng.integers(2, size=len(inverse) - sizes[1]), [1] * sizes[1]).astype(int)]
    earned = np.eye(len(inverse)) - inverse
    assert covariance.earned(member) == pytest.approx(np.diag(earned) @ member)
    assert covariance.overlaps(member) == pytest.approx(member.T @ earned**2 @ member)


@pytest.mark.parametrize(("events", "trials"), [(3, 200), (10, 30), (95, 100)])
def test_the_skew_correction_reaches_the_exact_mean_of_a_logit(events, trials):
    # Under a flat prior on the logit the chance is Beta(events, misses), whose logit has a known mean.
    design, y = Regression(np.ones((trials, 1))), 1.0 * (np.arange(trials) < events)
    found, exact = fit(design, y, Prior.of([flat(1)]), "binary"), digamma(events) - digamma(trials - events)
    assert abs(posterior_mean(found, Data(design, y, found.prior, "binary"))[0] - exact) < 0.25 * abs(
        found.mean[0] - exact
    )


@given(st.integers(0, 10_000))
def test_a_start_from_a_day_without_events_does_not_run_away(seed):
    rng = np.random.default_rng(seed)
    levels = np.eye(12)[rng.integers(12, size=1200)]
    design = Regression(np.column_stack([np.ones(1200), levels - levels.mean(0), rng.normal(size=(1200, 6))]))
    prior = Prior.of([Term(["intercept"], 3.0), Term(list(map(str, range(18))), 0.15, component="slopes")])
    nobody, y = fit(design, np.zeros(1200), prior, "binary"), 1.0 * (rng.random(1200) < 0.2)
    warm, cold = (fit(design, y, prior, "binary", start=s) for s in (np.append(nobody.mean, nobody.log_scale), None))
    assert np.abs((warm.mean - cold.mean) / cold.sd).max() < 0.01


@pytest.mark.parametrize("family", ["binary", "normal"])
def test_a_large_fit_with_products_in_single_precision_agrees_with_the_dense_formulas(family):
    rng, rows, groups = np.random.default_rng(3), 6000, 600
    # The centred levels add up to nothing, so only the prior determines one direction.
    matrix = np.column_stack([np.ones(rows), rng.normal(size=rows), np.eye(3)[rng.integers(3, size=rows)] - 1 / 3])
    group = rng.integers(groups, size=rows)
    linear = matrix @ rng.normal(size=5) + rng.normal(0, 0.5, groups)[group]
    y = linear + rng.normal(size=rows) if family == "normal" else 1.0 * (rng.logistic(size=rows) < linear)
    prior = Prior.of([Term(list("abcde"), 1.0), Term([""] * groups, 0.3, component="groups")])
    found = fit(Regression(matrix, group, groups), y, prior, family, tolerance=1e-4)

    full, precision = np.hstack([matrix, np.eye(groups)[group]]), prior.precision(found.log_scale)
    fitted = full @ found.mean if family == "normal" else 1 / (1 + np.exp(-full @ found.mean))
    curvature = np.full(rows, 1 / found.dispersion) if family == "normal" else fitted * (1 - fitted)
    covariance = np.linalg.inv(full.T * curvature @ full + np.diag(precision))
    step = covariance @ ((y - fitted) @ full / found.dispersion - precision * found.mean)
    assert found.sd == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)
    assert np.abs(step / found.sd).max() < 1e-3


@given(st.integers(0, 10_000), st.sampled_from([0, 1, 4]), st.sampled_from([0, 7]))
def test_an_outcomes_factored_design_acts_as_its_full_matrix(seed, pairs, groups):
    rng, rows = np.random.default_rng(seed), 9000
    frame = sm.add_constant(rng.normal(0, 2, (rows, 5)).round(1))
    left, right = np.array([[0, 0, 2, 3], [2, 4, 4, 4]])[:, :pairs]
    spline, group = rng.normal(size=(rows, 2)), rng.integers(-1, groups, size=rows)
    design = OutcomeDesign.of(frame, (left, right), Regression(spline, group if groups else None, groups))

    clipped = np.clip(frame[:, 1:], -3, 3)
    full = np.hstack([frame, clipped[:, left] * clipped[:, right], spline, np.eye(groups + 1)[group, :-1]])
    coefficients, weight = rng.normal(size=(full.shape[1], 2)), rng.random((rows, 2))
    for each in (design, design.take(np.arange(rows))):
        for columns in (0, slice(None)):
            assert np.allclose(each.linear(coefficients[:, columns]), full @ coefficients[:, columns], atol=1e-4)
            assert np.allclose(each.score(weight[:, columns]), full.T @ weight[:, columns], atol=1e-2)
        product = each.information(weight[:, 0]) @ coefficients[:, 0]
        assert np.allclose(product, full.T @ (weight[:, 0] * (full @ coefficients[:, 0])), atol=0.1)


def test_one_step_serves_for_a_few_more_rows_and_declines_many():
    rng = np.random.default_rng(5)
    x = sm.add_constant(rng.normal(size=(6000, 3)))
    y, prior = 1.0 * (rng.random(6000) < expit(x @ [0.2, 0.5, -0.5, 0])), Prior.of([flat(4)])
    last = fit(Regression(x[:500]), y[:500], prior, "binary")
    few, many = (one_step(last, Regression(x[:n]), y[:n], prior, "binary", None, 0.25) for n in (550, 6000))
    exact = sm.Logit(y[:550], x[:550]).fit(disp=0)
    assert (
        np.abs((few.mean - exact.params) / exact.bse).max() < 0.1 < np.abs((last.mean - exact.params) / exact.bse).max()
    )
    assert many is None


def test_the_residual_variance_and_the_scale_agree_with_reml_where_groups_are_many_and_small():
    rng, group = np.random.default_rng(6), np.arange(900) // 3
    x = sm.add_constant(rng.normal(size=900))
    y = x @ [1, 0.5] + rng.normal(0, 0.6, 300)[group] + rng.normal(0, 0.8, 900)
    prior = Prior.of([flat(2), Term([""] * 300, 0.3, component="groups")], spread=100)
    exact = sm.MixedLM(y, x, group).fit(reml=True)
    for dispersion in (None, 0.01, 9.0):
        found = fit(Regression(x, group, 300), y, prior, "normal", dispersion=dispersion)
        assert found.dispersion == pytest.approx(exact.scale, rel=5e-3)
        assert 0.09 * np.exp(2 * found.log_scale[0]) == pytest.approx(exact.cov_re[0, 0], rel=5e-3)


def test_a_rare_groups_standard_error_does_not_depend_on_the_start():
    rng, rows = np.random.default_rng(7), 60_000
    x = np.column_stack([np.ones(rows), np.arange(rows) < 15])
    y, prior = 1.0 * (rng.random(rows) < 0.3) * (x[:, 1] == 0), Prior.of([Term(["all", "rare"], 3.0)])
    level = np.log(y.mean() / (1 - y.mean()))
    for start in (None, np.array([level, -2.0])):
        found = fit(Regression(x), y, prior, "binary", start=start)
        chance = expit(x @ found.mean)
        exact = np.linalg.inv(x.T * (chance * (1 - chance)) @ x + np.eye(2) / 9)
        assert found.sd == pytest.approx(np.sqrt(exact.diagonal()), rel=0.05)
