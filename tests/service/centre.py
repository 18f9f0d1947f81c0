"""A small telephone study behind the service, with a clock that the test sets."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime

from fastapi.testclient import TestClient

from adaptive.service import Tokens, create_app

MANAGER, INTERVIEWER = "manager-token-for-tests", "interviewer-token-for-tests"
TOML = """
start = 2025-03-03
end = 2025-03-09
{top}

[frame]
id = "id"
covariates = ["town"]
{frame}

[calls]
id = "id"
time = "time"
disposition = "result"
appointment = "when"

[responses]
id = "id"
time = "time"

[outcomes]
score = "continuous"

[dispositions]
interview = ["done"]
appointment = ["booked"]
noncontact = ["no answer", "Line busy"]
refusal = ["refused"]
opt_out = ["never"]

[windows]
day = {{ from = 09:00:00, to = 20:00:00 }}

[modes.phone]
max_attempts = {cap}

[plan]
aim = "response_rate"
{end}
"""


def write_study(folder, top="", frame="", cap=6, end=""):
    folder.mkdir(exist_ok=True)
    (folder / "study.toml").write_text(TOML.format(top=top, frame=frame, cap=cap, end=end))
    return folder


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


class Centre:
    def __init__(self, folder):
        self.folder, self.now = folder, datetime(2025, 3, 3, 10)

    @contextmanager
    def serving(self):
        tokens = Tokens(MANAGER, INTERVIEWER)
        app = create_app(self.folder, tokens, clock=lambda: self.now, workers=lambda: ThreadPoolExecutor(2))
        with TestClient(app, headers=bearer(MANAGER)) as self.client:
            yield self

    def post(self, path, body=None):
        reply = self.client.post(path, json=body)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def get(self, path, **query):
        reply = self.client.get(path, params=query)
        assert reply.is_success, reply.text
        return reply.json()

    def begin(self, cases=4, **columns):
        rows = [{"id": f"c{n}", "town": "ab"[n % 2]} | {k: v[n] for k, v in columns.items()} for n in range(cases)]
        self.post("/cases", rows)
        self.post("/reviews")

    def at(self, clock, day=3):
        self.now = datetime.fromisoformat(f"2025-03-{day:02} {clock}")
        return self

    def next(self, interviewer="ann", **options):
        case = self.post("/next-case", {"interviewer": interviewer, **options})["case"]
        return case and case["case_id"]

    def offered(self):
        """All that could be handed out now."""
        found = []
        while case := self.next(f"clerk {len(found)}"):
            found.append(case)
        for clerk in range(len(found)):
            self.post("/next-case/release", {"interviewer": f"clerk {clerk}"})
        return found

    def call(self, case, result, when=None):
        return self.post("/calls", [{"id": case, "time": self.now.isoformat(), "result": result, "when": when}])
