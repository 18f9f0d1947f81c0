"""Time `adaptive init` on simulated files, and pull and push against the tests' stand-in for ODK Central.

Usage, from the project's folder: python benchmarks/connecting.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from adaptive.connectors import pull, push
from tests.connectors import standin_odk
from tests.connectors.rig import Rig


def time_init(folder: Path, cases: int) -> None:
    rng, calls = np.random.default_rng(1), cases * 9 // 2
    ids = np.char.zfill(np.arange(cases).astype(str), 8)
    frame = {"case_id": ids, "weight": rng.uniform(50, 90, cases).round(2), "age": rng.integers(18, 90, cases)}
    pd.DataFrame(frame | {"region": rng.choice(list("ABCDEF"), cases)}).to_csv(folder / "frame.csv", index=False)
    log = {
        "case_id": rng.choice(ids, calls),
        "time": np.datetime64("2026-03-02T09:00") + rng.integers(40, size=calls) * 1440 + rng.integers(720, size=calls),
        "interviewer": rng.integers(400, size=calls),
        "result": rng.choice(["No answer", "Callback", "Refused", "Complete"], calls, p=[0.75, 0.1, 0.03, 0.12]),
    }
    pd.DataFrame(log).to_csv(folder / "calls.csv", index=False)
    answers = {"case_id": ids[::2], "income": rng.lognormal(10, 0.5, len(ids[::2])).round()}
    pd.DataFrame(answers).to_csv(folder / "responses.csv", index=False)
    files = [f"--{name}={name}.csv" for name in ("frame", "calls", "responses")]
    began = time.perf_counter()
    command = [Path(sys.executable).with_name("adaptive"), "init", folder, "--force", *files]
    subprocess.run(command, check=True, capture_output=True)
    print(f"init, {cases:,} cases and {calls:,} calls: {time.perf_counter() - began:.1f} s")


def time_exchange(folder: Path, cases: int) -> None:
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(standin_odk, "PAGE_CAP", 1000)
        server = standin_odk.Central()
        server.cases = {f"C{number}": {"region": "north"} for number in range(cases)}
        server.versions = dict.fromkeys(server.cases, 1)
        for case in server.cases:
            server.call(case, "sent", received=standin_odk.LONG_AGO)
        rig = Rig(server, folder / "exchange", patch)
        steps = {
            "first pull": lambda: pull(rig.study),
            "next pull": lambda: pull(rig.study),
            "review and approval": lambda: rig.study.approve(rig.study.review("2026-03-05")),
            "push": lambda: push(rig.study, send=True),
            "push again": lambda: push(rig.study, send=True),
        }
        for name, step in steps.items():
            requests: list[object] = []
            server.before_request, began = requests.append, time.thread_time()
            step()
            print(f"{name}, {cases:,} cases: {time.thread_time() - began:.2f} s of CPU, {len(requests):,} requests")
        rig.study.close()
        server.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in (2_000, 200_000):
            time_init(Path(scratch), size)
        time_exchange(Path(scratch), 1_000)
