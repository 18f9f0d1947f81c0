"""The agent-based model composed with an imputation, to see which comes closest to the truth."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.errors import InputError, suggestion
from adaptive.fieldwork import Snapshot
from adaptive.review import estimate
from adaptive.settings import Settings
from adaptive.simulation.agents import Behaviour
from adaptive.simulation.calibration import FittedBehaviour
from adaptive.simulation.crew import Allocation, Crew
from adaptive.simulation.replicates import run_replicates
from adaptive.simulation.studies import HOUSEHOLD_SURVEY, simulated_study

# Estimates an outcome's mean from what the survey knows.
Imputation = Callable[[Snapshot, Settings, str, np.random.Generator], float]


def respondents_only(snapshot: Snapshot, settings: Settings, outcome: str, rng: np.random.Generator) -> float:
    answered = ~np.isnan(snapshot.answers[outcome])
    return float(np.average(snapshot.answers[outcome][answered], weights=snapshot.weight[answered]))


def hot_deck(snapshot: Snapshot, settings: Settings, outcome: str, rng: np.random.Generator) -> float:
    """Give each gap the answer of a random respondent of its class, or of anyone if its class has none."""
    y, covariates = snapshot.answers[outcome], snapshot.records.covariates
    halves = {name: v if v.dtype == "category" else v > v.median() for name, v in covariates.items()}
    cell = pd.DataFrame(halves).groupby(list(halves), dropna=False).ngroup().to_numpy()
    donors = np.flatnonzero(~np.isnan(y))
    donors = donors[np.argsort(cell[donors], kind="stable")]
    first, last = (np.searchsorted(cell[donors], cell, side) for side in ("left", "right"))
    donor = donors[rng.integers(np.where(last > first, first, 0), np.where(last > first, last, len(donors)))]
    return _completed_mean(snapshot, y, y[donor])


def lognormal(snapshot: Snapshot, settings: Settings, outcome: str, rng: np.random.Generator) -> float:
    """Draw each gap from a lognormal regression on the covariates. It suits positive amounts only."""
    y = snapshot.answers[outcome]
    answered = ~np.isnan(y)
    if (y[answered] <= 0).any():
        return np.nan
    x = np.column_stack([np.ones(len(y)), pd.get_dummies(snapshot.records.covariates, drop_first=True, dtype=float)])
    fitted = x @ np.linalg.lstsq(x[answered], np.log(y[answered]))[0]
    spread = np.std(np.log(y[answered]) - fitted[answered], ddof=x.shape[1])
    return _completed_mean(snapshot, y, rng.lognormal(fitted, spread))


def pspp(snapshot: Snapshot, settings: Settings, outcome: str, rng: np.random.Generator) -> float:
    """The engine's own estimate."""
    return float(estimate(snapshot, settings).table.set_index("outcome").loc[outcome, "estimate"])


IMPUTATIONS: dict[str, Imputation] = {
    "none": respondents_only,
    "hot deck": hot_deck,
    "lognormal": lognormal,
    "PSPP": pspp,
}


def compare_imputations(
    behaviour: Behaviour | FittedBehaviour = HOUSEHOLD_SURVEY,
    *,
    cases: int = 2000,
    outcome: str = "income",
    imputations: Mapping[str, Imputation] = IMPUTATIONS,
    replicates: int = 50,
    seed: int = 0,
    workers: int | Executor | None = None,
    **design: Any,
) -> pd.DataFrame:
    """Run the survey many times, and measure each imputation against what full response would have given.

    `design` goes to `simulated_study` (`days`, `modes`, `crew`, `hidden`). With a FittedBehaviour, each run draws its
    own parameters. The table has `bias` with its Monte Carlo error `bias_se`, `rmse`, and the runs' mean
    `response_rate`, `kilometres` and `attempts`.
    """
    replicate = partial(_errors, behaviour, cases, outcome, imputations, seed, design)
    runs = pd.DataFrame(run_replicates(replicate, replicates, workers=workers))
    errors = runs[list(imputations)]
    table = pd.DataFrame({"bias": errors.mean(), "bias_se": errors.sem(), "rmse": (errors**2).mean() ** 0.5})
    return table.assign(**runs.drop(columns=list(imputations)).mean()).reset_index(names="imputation")


def compare_allocations(
    behaviour: Behaviour | FittedBehaviour, *, interviewers: int = 18, **options: Any
) -> pd.DataFrame:
    """`compare_imputations` for a survey by visits under each way to allocate interviewers, on the same households."""
    options = {"modes": ("visit",), "days": 28, **options}
    tables = {
        rule: compare_imputations(behaviour, crew=Crew(interviewers, rule), **options) for rule in get_args(Allocation)
    }
    return pd.concat(tables, names=["allocation", None]).reset_index(level=0).reset_index(drop=True)


def _errors(
    behaviour: Behaviour | FittedBehaviour,
    cases: int,
    outcome: str,
    imputations: Mapping[str, Imputation],
    seed: int,
    design: dict[str, Any],
    number: int,
) -> dict[str, float]:
    rng = np.random.default_rng([seed, number])
    world_seed = int(rng.integers(2**40))
    if isinstance(behaviour, FittedBehaviour):
        behaviour = behaviour.behaviour(cases, rng)
    study = simulated_study(cases, behaviour=behaviour, seed=world_seed, **design)
    if outcome not in study.full_response:
        raise InputError(f"The model's households have no {outcome!r}. {suggestion(outcome, study.full_response)}")
    snapshot, truth = study.snapshot(), study.full_response[outcome]
    if np.count_nonzero(~np.isnan(snapshot.answers[outcome])) < 20:
        raise InputError("A run ended with fewer than 20 answers, too few to impute from. Use more cases or days.")
    return {
        **{name: impute(snapshot, study.settings, outcome, rng) - truth for name, impute in imputations.items()},
        "response_rate": snapshot.responded.sum() / study.households.eligible.sum(),
        "kilometres": study.kilometres,
        "attempts": len(study.records.calls),
    }


def _completed_mean(snapshot: Snapshot, y: np.ndarray, imputed: np.ndarray) -> float:
    weight = snapshot.weight * (snapshot.status != Disposition.INELIGIBLE)
    return float(np.average(np.where(np.isnan(y), imputed, y), weights=weight))
