"""Time the morning page, the report and the work lists, and weigh their files, on simulated studies."""

import tempfile
from datetime import timedelta
from functools import partial

from timing import least_cpu

from adaptive import Study, reports
from adaptive.simulation import simulated_study
from adaptive.simulation.crew import Crew

for cases in (2_500, 200_000):
    simulated = simulated_study(cases, worked=20, budget=36 * cases, crew=Crew(min(cases // 100, 400)))
    with tempfile.TemporaryDirectory() as folder, Study.open(simulated.write(folder)) as study:
        study.review(simulated.as_of - timedelta(1))
        review = study.review(simulated.as_of)
        # The first page also pays for its imports and its template, as each run of the command does.
        for name, more in {"write_review_page": [review], "write_report": [], "write_work_lists": []}.items():
            page, seconds = least_cpu(partial(getattr(reports, name), study, *more))
            print(f"{name}, {cases:,} cases: {seconds:.2f} s, {page.stat().st_size / 1e6:.2f} MB")
        largest = max(path.stat().st_size for path in study.out.rglob("*.html"))
        print(f"largest page, {cases:,} cases: {largest / 1e6:.2f} MB")
