import pandas as pd
import pytest

from adaptive.models import outcome_design, threads
from adaptive.review import decide, fit_models
from adaptive.simulation import simulated_study
from adaptive.weighting import deliver


@pytest.fixture(scope="module")
def study():
    return simulated_study(900, days=30, worked=20, budget=30_000)


def everything(study):
    review = decide(study.snapshot(), study.settings)
    tables = deliver(fit_models(study.snapshot(), study.settings)).tables
    return {key: part for key, part in review.summary.items() if key != "seconds"}, tables | {"actions": review.actions}


def test_a_large_studys_threads_change_no_result(study, monkeypatch):
    summary, tables = everything(study)
    monkeypatch.setattr(threads, "_WORTH_THREADS", 0)
    threaded, theirs = everything(study)
    assert threaded == summary
    for name, table in tables.items():
        pd.testing.assert_frame_equal(theirs[name], table, check_exact=True)


def test_a_very_large_studys_factored_interactions_change_no_estimate(study, monkeypatch):
    written_out = fit_models(study.snapshot(), study.settings).headlines
    monkeypatch.setattr(outcome_design, "_MOST_PRODUCTS", 0)
    factored = fit_models(study.snapshot(), study.settings).headlines
    assert len(factored) == 3
    for name, made in written_out.items():
        assert factored[name].mean == pytest.approx(made.mean, rel=1e-6)
        # Among so many rows, leverages would be taken as equal.
        assert factored[name].variance == pytest.approx(made.variance, rel=0.05)
