"""Time the daily indicators and the design-based estimate on simulated studies."""

import time

import numpy as np

from adaptive.indicators import monitor
from adaptive.simulation import simulated_study
from adaptive.weighting import design_based

for cases, repeats in [(3_000, 30), (200_000, 2)]:
    study = simulated_study(cases=cases)
    snapshot = study.snapshot()
    steps = {
        "monitor": lambda *state: monitor(*state, rng=np.random.default_rng(0)),
        "design_based": design_based,
    }
    for name, step in steps.items():
        seconds = []
        for _ in range(repeats):
            start = time.process_time()
            step(snapshot, study.settings)
            seconds.append(time.process_time() - start)
        print(f"{name}, {cases:,} cases: {1000 * min(seconds):.1f} ms")
