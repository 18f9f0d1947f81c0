"""Play the rest of fieldwork from the study's posterior under several scenarios, on common random numbers."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.estimation import FittedModels
from adaptive.estimation.precision import average_error
from adaptive.estimation.results import outcome_estimates
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.costs import spent
from adaptive.fieldwork.periods import refuse_simulation
from adaptive.indicators.balance import study_balance, study_covariates
from adaptive.indicators.rates import study_rates
from adaptive.models.updating import Updater
from adaptive.phrases import counted
from adaptive.results.estimates import OutcomeEstimate
from adaptive.review import fit_models
from adaptive.settings import Settings
from adaptive.settings.scenarios import Scenario
from adaptive.simulation.advised import AdvisedTeam, Instructions, instructions_for, refitted
from adaptive.simulation.comparison import ENOUGH_RUNS, Simulation
from adaptive.simulation.posterior_world import PosteriorDraw, PosteriorWorld
from adaptive.simulation.practice import TeamPractice
from adaptive.simulation.replicates import Workers
from adaptive.simulation.setups import Setup, named_scenarios, setup_of
from adaptive.simulation.world import Log, run_fieldwork
from policies import Policy

_REVIEWS = 4  # in a run, unless the user asks for more: each costs as much as a real one


def simulate(
    snapshot: Snapshot,
    settings: Settings,
    scenarios: Mapping[str, Scenario | Policy] | None = None,
    *,
    replicates: int = 40,
    review_every: int | None = None,
    workers: int | Executor | None = None,
) -> Simulation:
    """Play each scenario from the snapshot's morning to the end. A scenario may be a policy function.

    By default the scenarios are carrying on, the engine's plan, Elliott-Little subsampling and those of study.toml.
    """
    refuse_simulation(settings)
    scenarios = named_scenarios(settings) if scenarios is None else scenarios
    reserve = ["Only the sample in the field is simulated: no reserve is released."] * bool(settings.reserve)
    snapshot = replace(snapshot, as_of=max(snapshot.as_of, settings.start), reserve=None)
    settings = settings.model_copy(update={"reserve": None})
    ends = [getattr(scenario, "end", None) or settings.end for scenario in scenarios.values()]
    if not scenarios:
        raise InputError("There is no scenario to simulate. Name at least one.")
    if snapshot.as_of > settings.end and snapshot.as_of > min(ends):
        raise InputError(
            f"Fieldwork ended on {settings.end}, so nothing is left to simulate. Start from an earlier morning "
            f"(--as-of {settings.start + (settings.end - settings.start) // 3}), or use `adaptive replay`."
        )
    if review_every is not None and review_every < 1:
        raise InputError(f"Reviews can be 1 day apart or more, not {review_every}.")
    review_every = review_every or (max(ends) - snapshot.as_of).days // _REVIEWS + 1

    with Workers(workers, fits=replicates * len(scenarios)) as team:
        fitted = fit_models(snapshot, settings)
        practice = TeamPractice.of(fitted.paradata)
        setups = [setup_of(name, scenario, fitted, practice) for name, scenario in scenarios.items()]
        instructions = [instructions_for(snapshot, setup, fitted.updater) for setup in setups]
        replicate = _Replicate(fitted, setups, instructions, review_every)
        runs = pd.DataFrame([row for rows in team.begin(replicate, replicates, "Simulating")() for row in rows])
    described = {setup.name: setup.description for setup in setups}
    now = {
        "interviews": snapshot.responded.sum(),
        "cost": spent(snapshot, settings, fitted.paradata.attempts),
        "error": _error(fitted, outcome_estimates(fitted)),
    }
    notices = [*_notices(fitted, practice), *reserve]
    if replicates < ENOUGH_RUNS:
        ranges = "the ranges are widened for that" if replicates > 1 else "there are no ranges"
        notices.append(
            f"With only {counted(replicates, 'run')}, every mean and chance here is rough, and {ranges}. "
            f"Use {ENOUGH_RUNS} or more."
        )
    return Simulation(settings.name, snapshot.as_of, snapshot.size, review_every, now, described, runs, tuple(notices))


@dataclass(frozen=True)
class _Replicate:
    fitted: FittedModels
    setups: list[Setup]
    instructions: list[Instructions]
    review_every: int

    def __call__(self, number: int) -> list[dict[str, Any]]:
        paradata = self.fitted.paradata
        draw = PosteriorDraw(self.fitted, np.random.default_rng([paradata.settings.seed, number]))
        rows = []
        for setup, instructions in zip(self.setups, self.instructions, strict=True):
            final, last = run_scenario(paradata.snapshot, setup, instructions, draw, self.review_every)
            rows.append({"replicate": number, "scenario": setup.name} | _measured(final, setup, draw, last))
        return rows


def run_scenario(
    start: Snapshot, setup: Setup, instructions: Instructions, draw: PosteriorDraw, review_every: int
) -> tuple[Snapshot, Updater]:
    """What is known on the morning after the last day, and the fits of the run's last review."""
    log = Log(draw.records, draw.outcomes)
    log.expect(draw.pending, draw.pending_day)
    team = AdvisedTeam(start, setup, instructions, log, review_every=review_every, seed=draw.seed + 1)
    run_fieldwork(PosteriorWorld(draw, setup.scenario.incentive), team, log, start.as_of, setup.settings.end)
    return team.snapshot(setup.settings.end + timedelta(1)), team.updater


def _measured(final: Snapshot, setup: Setup, draw: PosteriorDraw, last: Updater) -> dict[str, Any]:
    settings = setup.settings
    fitted = refitted(final, settings, last, setup.start, final=True) if settings.outcomes else None
    attempts = fitted.paradata.attempts if fitted else Attempts.of(final, settings)
    balance = study_balance(final, final.responded, final.subsampling, study_covariates(final), {})
    row = {
        "interviews": final.responded.sum(),
        "response_rate": study_rates(final, settings)[0].values["rr1"],
        "attempts": len(final.records.calls),
        "cost": spent(final, settings, attempts) - setup.repriced,
        "r_indicator": balance.value if balance else None,
        "error": None,
    }
    if fitted:
        found = outcome_estimates(fitted)
        row["error"] = _error(fitted, found)
        for name, each in found.items():
            gap = each.estimate - fitted.weight @ draw.outcomes[name]
            row |= {f"se {name}": each.se, f"gap {name}": gap}
    return {name: np.nan if value is None else value for name, value in row.items()}


def _error(fitted: FittedModels, found: dict[str, OutcomeEstimate]) -> float | None:
    return average_error(fitted, {name: row.se for name, row in found.items()})


def _notices(fitted: FittedModels, practice: TeamPractice) -> tuple[str, ...]:
    paradata = fitted.paradata
    snapshot, settings = paradata.snapshot, paradata.settings
    notices = [
        "The simulated cases behave as the fitted models say. Bias that the frame does not explain is not "
        "simulated, and a random subsample guards against just that."
    ]
    tries = zip(settings.modes.items(), paradata.call_history.tries.sum(axis=0), strict=True)
    if untried := [name for (name, mode), made in tries if made < 30 and mode.max_attempts != 0]:
        notices.append(f"Hardly any attempts have been made by {', '.join(untried)}, so the priors speak for them.")
    earlier = {name for wave in snapshot.earlier_waves for name in wave.snapshot.answers}
    if guessed := [name for name in settings.outcomes if name not in fitted.fits and name not in earlier]:
        notices.append(
            f"Nothing is known yet of {', '.join(guessed)}. Each is simulated with a standard deviation of 1 (if "
            "binary, as half yes), a fifth of its variance following the frame."
        )
    if not settings.outcomes:
        notices.append("The study lists no [outcomes], so there is no error to compare.")
    most = [f"{1 / share:,.0f} {name}" for name, share in zip(settings.modes, practice.effort, strict=True) if share]
    source = "the team's capacity" if settings.team and settings.team.capacity else "the team's busiest day so far"
    if most:
        notices.append(f"No day holds more than {' or '.join(most)} attempts: {source}.")
    return tuple(notices)
