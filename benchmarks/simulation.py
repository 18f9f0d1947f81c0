"""The speed of simulation. CPU time includes the worker processes."""

import os
import time
from datetime import date

from adaptive.settings.scenarios import Scenario
from adaptive.simulation import simulated_study
from adaptive.simulation.crew import Crew
from adaptive.simulation.demo import demo_study
from adaptive.simulation.scenarios import simulate


def timed(label, job):
    began, used = time.perf_counter(), sum(os.times()[:4])
    job()
    print(f"{label}: {time.perf_counter() - began:.1f} s, {sum(os.times()[:4]) - used:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    crew = Crew(1200, "demand", cost_per_km=0.3)
    timed(
        "Agent-based model, 100,000 households for 30 days",
        lambda: simulated_study(100_000, days=30, modes=("visit",), areas=100, crew=crew),
    )
    study = simulated_study(3000, days=18, worked=6, modes=("phone", "visit"), budget=110_000, crew=Crew(72))
    timed(
        "100 replicates of 12 days and 3,000 cases, the engine deciding each day, on two workers",
        lambda: simulate(study.snapshot(), study.settings, {"": Scenario()}, replicates=100, review_every=1, workers=2),
    )
    demo = demo_study(date(2025, 3, 24))
    timed("The demo's four scenarios with the defaults", lambda: simulate(demo.snapshot(), demo.settings, workers=2))
