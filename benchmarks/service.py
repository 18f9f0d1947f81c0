"""Time the service on a simulated telephone study: batches in, and "next case" at rest and during a review.

Usage: python benchmarks/service.py [cases]
"""

import http.client
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from adaptive.simulation import simulated_study

BATCH, INTERVIEWERS, PAUSE = 5000, 200, 0.02
TOKEN = secrets.token_urlsafe()


class Client:
    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)

    def post(self, path, body):
        """The reply, and the seconds that it took."""
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        began = time.perf_counter()
        self.connection.request(
            "POST", path, body.encode() if isinstance(body, str) else json.dumps(body).encode(), headers
        )
        reply = self.connection.getresponse()
        text = reply.read()
        assert reply.status < 300, text
        return json.loads(text), time.perf_counter() - began


def shift(port, going_on):
    """Take cases and post their results, about 30 a second: the pace of several thousand interviewers."""
    client, waits = Client(port), []
    while going_on(len(waits)):
        reply, asked = client.post("/next-case", {"interviewer": f"desk {len(waits) % INTERVIEWERS}"})
        call = {"case_id": reply["case"]["case_id"], "time": f"{datetime.now():%F %T}", "mode": "phone"}
        waits.append((asked, client.post("/calls", [call | {"result": "No answer"}])[1]))
        time.sleep(PAUSE)
    return 1000 * np.array(waits)


def show(when, waits):
    for name, each in zip(("next case", "posting a result"), waits.T, strict=True):
        median, high, worst = np.quantile(each, [0.5, 0.95, 1])
        print(f"{name}, {when}: median {median:.1f} ms, 95% {high:.1f} ms, worst {worst:.0f} ms ({len(each)} requests)")


def measure(port, exports):
    for name, path in {"frame": "/cases", "calls": "/calls", "responses": "/responses"}.items():
        rows = pd.read_csv(exports / f"{name}.csv", dtype=str)
        bodies = [rows[start : start + BATCH].to_json(orient="records") for start in range(0, len(rows), BATCH)]
        client = Client(port)
        seconds = sum(client.post(path, body)[1] for body in bodies)
        print(f"{path}: {len(rows):,} rows in batches of {BATCH:,}, {len(rows) / seconds:,.0f} a second", flush=True)
    review, seconds = client.post("/reviews", {})
    print(f"first review, with its page and the new queue: {seconds:.1f} s")
    print(f"approval: {client.post('/reviews/' + str(review['number']) + '/approve', {})[1]:.1f} s")
    show("at rest", shift(port, lambda made: made < 400))
    with ThreadPoolExecutor(1) as pool:
        reviewing = pool.submit(Client(port).post, "/reviews", {})
        show("during a review", shift(port, lambda _: not reviewing.done()))
        print(f"that review: {reviewing.result()[1]:.1f} s")


def main(cases):
    study = simulated_study(cases, days=30, worked=12, modes=("phone",), start=date.today() - timedelta(12), areas=200)
    # One window that never closes, so that the benchmark can run at any hour.
    toml = re.sub(r"(?s)\[windows\].*?\n\n", "[windows]\nalways = { from = 00:00:00, to = 00:00:00 }\n\n", study.toml)
    toml = (
        re.sub(r'(?m)^file = ".*\n', "", toml)
        + '\n[service]\nkeep_assignments = false\n[plan]\naim = "response_rate"\n'
    )
    with tempfile.TemporaryDirectory() as scratch:
        exports, folder = study.write(Path(scratch, "exports")), Path(scratch)
        (folder / "study.toml").write_text(toml)
        command = [sys.executable, "-c", "from adaptive.cli import main; main()", "serve", scratch, "--port", "0"]
        environment = os.environ | {"ADAPTIVE_TOKEN": TOKEN}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
            try:
                measure(int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1]), exports)
            finally:
                server.terminate()
                print(server.stderr.read(), end="", file=sys.stderr)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
