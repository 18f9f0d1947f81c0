import numpy as np
import pytest
from scipy import stats

from adaptive.review import fit_models
from adaptive.weighting import WeightedSample
from adaptive.weighting.imputation import imputations
from tests.weighting.surveys import TRUTH, snapshot_of, survey


def imputed(data, count, rng):
    return imputations(fit_models(*snapshot_of(data)), count, rng)


def test_answers_are_kept_and_blanks_get_values_that_somebody_gave():
    rng = np.random.default_rng(0)
    data = survey(rng).assign(score=lambda rows: np.maximum(rows.score.round() - 10, 0))
    copies = imputed(data, 3, rng)
    answered = copies[copies.responded == 1]
    assert answered.score.tolist() == data.score[answered.case_id.astype(int)].tolist()
    assert set(copies.score) == set(answered.score)
    assert set(copies.owner) == {0, 1}
    assert copies[copies.responded == 0].groupby("case_id").score.nunique().mean() > 1.5


def test_rubins_rules_cover():
    rng, count, covered, errors = np.random.default_rng(1), 5, [], []
    for _ in range(50):
        copies = imputed(survey(rng), count, rng).groupby("imputation")
        design = {"weight": "weight", "stratum": "variance_stratum", "cluster": "variance_unit"}
        samples = [WeightedSample.declare(copy, **design) for _, copy in copies]
        for name, truth in TRUTH.items():
            means, ses = np.transpose([(found.estimate, found.se) for found in (s.mean(name) for s in samples)])
            between = (1 + 1 / count) * means.var(ddof=1)
            total = np.mean(ses**2) + between
            errors.append((means.mean() - truth) / np.sqrt(total))
            covered.append(abs(errors[-1]) < stats.t.ppf(0.975, (count - 1) * (total / between) ** 2))
    assert np.mean(covered) >= 0.88
    assert np.std(errors) == pytest.approx(1, abs=0.3)
