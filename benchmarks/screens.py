"""Time every screen and form of the service, over HTTP, and the commands beside it, on a simulated study.

Usage: python benchmarks/screens.py [cases]
"""

import html
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from datetime import date, datetime, timedelta
from pathlib import Path

import httpx
import numpy as np

from adaptive import Study
from adaptive.simulation import simulated_study
from adaptive.simulation.crew import Crew

REPEATS, TOKEN = 9, secrets.token_urlsafe()
ADAPTIVE = [sys.executable, "-c", "from adaptive.cli import main; main()"]


def seconds(client, address):
    began = time.perf_counter()
    client.get(address).raise_for_status()
    return time.perf_counter() - began


def once(label, work, *arguments, **options):
    began = time.perf_counter()
    done = work(*arguments, **options)
    print(f"{label}: {time.perf_counter() - began:.2f} s", flush=True)
    return done


def screens(client, listed):
    case, interviewer = listed[["case_id", "interviewer"]].iloc[-1]
    firsts = {
        "search after starting, which builds the index": "/find",
        "morning page": "/",
        "morning page as a file": "/morning-file",
        "report": "/report",
        "closing report with its annex": "/report?closing=true&annex=true",
    }
    for name, address in firsts.items():
        print(f"first {name}: {seconds(client, address):.2f} s", flush=True)
    addresses = {
        "a case by its id, and its page": f"/find?text={case}",
        "part of an id": f"/find?text={case[-3:]}",
        "an interviewer": f"/find?text={interviewer}",
        "a group": "/find?where=dwelling%3DFlat&action=attempt",
        "every case, page 500": "/find?page=500",
        "a proposal's cases": "/find?part=subsample",
        "the preview of an order on a group": "/order?order=stop&where=dwelling%3DFlat",
        "all the lists": "/lists",
        "one interviewer's list": f"/list?name={interviewer}",
        "the lists to print, part 1": "/print",
        "one list as a file": f"/list-file?name={interviewer}",
        "all the lists as a file": "/list-file",
        "every case as a file": "/cases-file",
        "the morning page": "/",
        "the report": "/report",
        "its workbook": "/report?file=xlsx",
        **{f"the {name} page": f"/{name}" for name in ("reports", "decisions", "plan", "data", "people")},
    }
    for name, address in addresses.items():
        times = [seconds(client, address) for _ in range(REPEATS)]
        print(f"{name}: median {np.median(times):.3f} s, worst {max(times):.3f} s")
    times = []
    for closed in listed["case_id"][:REPEATS]:
        call = {"case_id": closed, "time": f"{datetime.now():%F %T}", "mode": "phone", "result": "Interview"}
        client.post("/calls", json=[call], headers={"Authorization": f"Bearer {TOKEN}"}).raise_for_status()
        times.append(seconds(client, f"/list?name={interviewer}"))
    print(f"that list, just after a posted interview: median {np.median(times):.3f} s, worst {max(times):.3f} s")


def submit(client, page, action, files=None, **typed):
    """Send a page's form, and wait for the page that follows its work."""
    form = re.search(rf'(?s)<form[^>]*action="{action}".*?</form>', page.text)[0]
    hidden = re.findall(r'<input type="hidden" name="([^"]*)" value="([^"]*)"', form)
    fields = {name: html.unescape(value) for name, value in hidden} | typed
    return client.post(f"/{action}", data=fields, files=files).raise_for_status()


def forms(client, folder, cases):
    def send(label, address, action, **typed):
        return once(label, submit, client, client.get(address), action, **typed)

    send("reviewing, to the new morning page", "/", "review")
    print(f"the first search after it: {seconds(client, '/find'):.2f} s")
    send("approving", "/", "approve")
    ordered = send("an order on a group", "/order?order=stop&where=dwelling%3DFlat", "order", reason="Timing")
    send("undoing it", f"/take-back?number={ordered.url.params['decision']}", "take-back")
    send("trying another budget", "/plan", "plan", budget=40 * cases)
    send("adopting it", "/plan", "adopt")
    calls = (folder / "calls.csv").read_bytes().replace(b"No answer", b"Refused", 1)
    send("uploading the calls, to their check", "/data", "upload", files={"file-1": ("calls.csv", calls)})
    assert "were taken in" in send("taking them in, and reviewing", "/check", "check", take_in="1").text
    send("adding a person", "/people", "people", name="A viewer", role="viewer")


def commands(folder):
    copy = folder / "copy.db"
    for name, *rest in (
        ["review"],
        ["intake", "--keep", "calls.csv"],
        ["report"],
        ["backup", copy],
        ["restore", copy, "--yes"],
    ):
        once(f"adaptive {name}", subprocess.run, [*ADAPTIVE, name, folder, *rest], check=True, capture_output=True)


def main(cases):
    start, crew = date.today() - timedelta(20), Crew(min(cases // 100, 400))
    draw = f"\n[subsample.phases.late]\nfrom = {start}\nfraction = 0.7\n"
    simulated = simulated_study(cases, worked=20, budget=36 * cases, start=start, crew=crew, extra_toml=draw)
    with tempfile.TemporaryDirectory() as folder:
        with Study.open(simulated.write(folder)) as study:
            study.review(date.today() - timedelta(1))
            listed = study.review().actions.query("action == 'attempt'")
        print(f"{cases:,} cases, {len(listed):,} of them to attempt")
        command = [*ADAPTIVE, "serve", folder, "--port", "0"]
        environment = os.environ | {"ADAPTIVE_TOKEN": TOKEN}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
            try:
                address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
                options = {"timeout": 600, "trust_env": False, "follow_redirects": True}
                with httpx.Client(base_url=address, **options) as client:
                    client.post("/sign-in", data={"token": TOKEN}, follow_redirects=False)
                    screens(client, listed)
                    forms(client, Path(folder), cases)
            finally:
                server.terminate()
                print(server.stderr.read(), end="", file=sys.stderr)
        commands(Path(folder))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
