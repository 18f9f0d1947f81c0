"""How often 90% forecast ranges hold the result.

Studies come from the agent-based model, which shares no code with the fitted hazard. Each has households of its own kind, is
forecast a third of the way in, and is then finished by the same routine. With a study's folder as the argument,
its real records are replayed.
"""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from adaptive import Study
from adaptive.fieldwork.attempts import Attempts, spent
from adaptive.review import decide
from adaptive.settings.scenarios import Scenario
from adaptive.simulation import simulated_study
from adaptive.simulation.agents import Behaviour
from adaptive.simulation.crew import Crew
from adaptive.simulation.replaying import replay
from adaptive.simulation.replicates import run_replicates
from adaptive.simulation.scenarios import simulate
from policies import carry_on

DESIGNS = {
    "visits": {"modes": ("visit",), "days": 30},
    "web, phone, visits": {"modes": ("web", "phone", "visit"), "days": 45},
}


def forecast(design, seed):
    rng = np.random.default_rng([seed, 1])
    behaviour = Behaviour(at_home=rng.normal(0, 0.4), willing=rng.normal(-1.1, 0.4), spread=rng.uniform(0.5, 1.5))
    study = simulated_study(1200, seed=seed, behaviour=behaviour, crew=Crew(24), **DESIGNS[design])
    whole, settings = study.snapshot(), study.settings
    real = {"interviews": whole.responded.sum(), "cost": spent(whole, settings, Attempts.of(whole, settings))}
    then = study.snapshot(settings.start + (study.as_of - settings.start) // 3)
    # Neither total depends on the answers, and leaving them out saves their models' time.
    then = replace(then, records=replace(then.records, answers=then.records.answers[[]]))
    settings = settings.model_copy(update={"outcomes": {}})
    ranges = {
        "simulate": simulate(then, settings, {"": Scenario(policy="carry_on")}, replicates=19, workers=1).table.iloc[0],
        "review": decide(then, settings, policy=carry_on).summary["forecast"]["plan"],
    }
    return [
        {
            "design": design,
            "forecast": source,
            "total": name,
            "held": ahead[f"{name}_lower"] <= value <= ahead[f"{name}_upper"],
            "mean error": ahead[name] / value - 1,
            "half-width": (ahead[f"{name}_upper"] - ahead[f"{name}_lower"]) / 2 / value,
        }
        for source, ahead in ranges.items()
        for name, value in real.items()
    ]


def simulated(runs):
    rows = [row for design in DESIGNS for run in run_replicates(partial(forecast, design), runs) for row in run]
    grouped = pd.DataFrame(rows).groupby(["design", "forecast", "total"], sort=False)
    print(grouped.mean().assign(**{"sd of error": grouped["mean error"].std()}).round(3).to_string())
    print(f"{runs} studies a design: a share near 0.9 has a Monte Carlo error of {np.sqrt(0.09 / runs):.3f}.")


def real(folder):
    began = time.perf_counter()
    with Study.open(folder, read_only=True) as study:
        result = replay(study.whole_snapshot(), study.settings)
    print(*(table.round(2).to_string() for table in (result.forecasts, result.savings, result.shifts)), sep="\n\n")
    print(result.coverage, *result.notices, f"{time.perf_counter() - began:.0f} s", sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    real(arguments.folder) if arguments.folder else simulated(arguments.runs)
