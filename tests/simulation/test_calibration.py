import numpy as np
import pytest
from scipy import stats

from adaptive import InputError
from adaptive.simulation import simulated_study
from adaptive.simulation.agents import Behaviour
from adaptive.simulation.calibration import calibrate

GROUP = np.arange(3000) % 2
TRUE = np.array([-0.5, 0.4, -1.3, -0.5, 1.2, 0.25, 0.45, 0.6])


@pytest.fixture(scope="module")
def study():
    behaviour = Behaviour(TRUE[GROUP], TRUE[2 + GROUP], *TRUE[4:])
    return simulated_study(len(GROUP), modes=("visit",), behaviour=behaviour, seed=3)


@pytest.fixture(scope="module")
def fit(study):
    return calibrate(study.records, study.settings, by=GROUP)


def test_known_parameters_are_recovered(fit):
    # Eight 95% intervals: benchmarks/agents.py measures their coverage over many studies.
    assert ((fit.parameters["lower"] < TRUE) & (fit.parameters["upper"] > TRUE)).sum() >= 7
    assert (np.abs(fit.parameters["estimate"] - TRUE) < 3 * fit.parameters["se"]).all()
    assert fit.parameters["se"].max() < 0.15


def test_the_fitted_model_gives_back_the_attempts_to_response(fit):
    table = fit.attempts_to_response(6, households=6000)
    assert (np.abs(table["observed"] - table["simulated"]) < 3.5 * np.sqrt(table["simulated"])).all()


def test_a_prior_pulls_as_bayes_rule_says_and_a_truncated_one_binds(study, fit):
    priors = {"kept": stats.beta(500, 500), "spread": stats.truncate(stats.Normal(mu=1, sigma=1), 0, 0.7)}
    estimate = calibrate(study.records, study.settings, priors=priors).parameters.set_index("parameter")["estimate"]
    kept, broken = fit.observed.cases[["kept", "broken"]].sum()
    assert estimate["kept"] == pytest.approx((kept + 499) / (kept + broken + 998), abs=1e-3)
    assert 0.69 < estimate["spread"] <= 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "tenur"}, "Did you mean 'tenure'"),
        ({"mode": "web"}, "no interviewer-led mode 'web'"),
        ({"priors": {"sprad": stats.norm()}}, "Did you mean 'spread'"),
        ({"by": np.arange(3000)}, "at most 20 groups"),
    ],
)
def test_what_cannot_be_fitted_is_named(study, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(study.records, study.settings, **options)


def test_no_records_yet():
    study = simulated_study(100, worked=0)
    with pytest.raises(InputError, match="at least 30 eligible cases"):
        calibrate(study.records, study.settings)
