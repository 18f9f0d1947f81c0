"""Every daily command on a wide, long simulated study: 30 covariates, 20 outcomes, 10,000 clusters and a year.

Usage: python benchmarks/scale.py [CASES]
"""

import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from speed import ADAPTIVE, timed

from adaptive import Study
from adaptive.simulation import simulated_study

SETTINGS = """name = "A wide study (simulated)"
start = 2025-01-01
end = 2025-12-31
budget = {budget}
frame = {{ file = "frame.csv", id = "id", cluster = "cluster", covariates = {covariates} }}
calls = {{ file = "calls.csv", id = "id", time = "time", disposition = "result", interviewer = "interviewer" }}
responses = {{ file = "responses.csv", id = "id" }}
dispositions = {{ interview = "yes", refusal = "no", noncontact = "away" }}
windows = {{ day = {{ from = 09:00:00, to = 17:00:00 }}, evening = {{ from = 17:00:00, to = 21:00:00 }} }}
modes.visit = {{ attempt_cost = 10, interview_cost = 30, max_attempts = 12 }}
[outcomes]
"""


def write_study(folder, cases):
    rng = np.random.default_rng(0)
    numbers, levels, cluster = (
        rng.normal(size=(cases, 15)),
        rng.integers(5, size=(cases, 15)),
        rng.integers(10_000, size=cases),
    )
    frame = (
        pd.DataFrame(numbers.round(2))
        .add_prefix("n")
        .join(pd.DataFrame(np.array(list("abcde"))[levels]).add_prefix("c"))
    )
    frame.assign(id=np.arange(cases), cluster=cluster).to_csv(folder / "frame.csv", index=False)
    columns, local = np.hstack([numbers, levels - 2]), rng.normal(0, 0.3, 10_000)[cluster]
    ease, day = columns @ rng.normal(0, 0.08, 30) + local - 1.7, rng.integers(270, size=cases)
    still_open, calls = np.arange(cases), []
    for _ in range(8):
        luck, chance = rng.random(len(still_open)), expit(ease[still_open])
        result = np.select([luck < chance, luck < chance + 0.06], ["yes", "no"], "away")
        minutes = day[still_open] * 1440 + rng.integers(540, 1260, len(still_open))
        when = np.datetime64("2025-01-01T00:00") + minutes.astype("m8[m]")
        calls.append(
            pd.DataFrame({"id": still_open, "time": when, "result": result, "interviewer": cluster[still_open] // 25})
        )
        day[still_open] += rng.integers(1, 12, len(still_open))
        still_open = still_open[result == "away"]
    log = pd.concat(calls)
    log.to_csv(folder / "calls.csv", index=False)
    answers = pd.DataFrame(columns @ rng.normal(0, 0.15, (30, 20)) + local[:, None] + rng.normal(size=(cases, 20)))
    answers = answers.round(2).add_prefix("y").mask(rng.random(answers.shape) < 0.02)
    binary = list(answers.columns[::2])
    answers[binary] = np.heaviside(answers[binary], 0)
    answers.iloc[log.loc[log["result"] == "yes", "id"]].to_csv(folder / "responses.csv", index_label="id")
    kinds = "".join(f'{name} = "{"binary" if name in binary else "continuous"}"\n' for name in answers)
    (folder / "study.toml").write_text(SETTINGS.format(budget=70 * cases, covariates=list(frame)) + kinds)
    print(f"{cases:,} cases, {len(log):,} calls")


def commands(folder):
    days = [f"review --as-of 2025-09-0{day}" for day in (1, 2)]
    for line in [
        "validate",
        *days,
        "approve",
        "explain 7",
        "lists",
        "report",
        "estimate",
        "weights",
        "history",
        "backup",
    ]:
        name, *rest = line.split()
        _, seconds, memory = timed(ADAPTIVE, name, folder, *rest)
        print(f"{line:28} {seconds:6.1f} s {memory:6.0f} MB", flush=True)


def many_reviews(folder):
    made = simulated_study(1500, days=200, budget=60_000)
    with Study.open(made.write(folder)) as study:
        seconds = []
        for day in range(200):
            began = time.perf_counter()
            study.approve(study.review(made.settings.start + timedelta(day)))
            seconds.append(time.perf_counter() - began)
    early, late = np.mean(seconds[40:50]), np.mean(seconds[-10:])
    print(f"review and approve, 1,500 cases: {early:.2f} s at the 50th, {late:.2f} s at the 200th")
    size, report = (folder / "study.db").stat().st_size / 1e6, timed(ADAPTIVE, "report", folder)[1]
    print(f"then the store is {size:.0f} MB, and the report takes {report:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as wide, tempfile.TemporaryDirectory() as long:
        write_study(Path(wide), int(sys.argv[1]) if sys.argv[1:] else 50_000)
        commands(wide)
        many_reviews(Path(long))
