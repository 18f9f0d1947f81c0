"""A simulated study's files, as a case management system would export them."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from adaptive.dispositions import NAMES, Disposition
from adaptive.records import Records
from adaptive.settings import Settings
from adaptive.simulation.routine import Step
from adaptive.store.outputs import write_table, write_text

LABEL = "# Simulated by adaptive-survey's agent-based model. No real household, interviewer or answer is in it."
COVARIATES = ("age", "persons", "tenure", "dwelling", "setting", "deprivation")

_INVITED = "Invitation sent"
_CODES = {
    Disposition.INTERVIEW: "Interview",
    Disposition.APPOINTMENT: "Appointment made",
    Disposition.CONTACT: "Call back later",
    Disposition.NONCONTACT: "No answer",
    Disposition.REFUSAL: "Refused",
    Disposition.UNABLE: "Ill or no common language",
    Disposition.INELIGIBLE: "Vacant or not a home",
    Disposition.OPT_OUT: "Do not contact again",
}


def study_toml(
    name: str, start: date, end: date, budget: float | None, seed: int, steps: list[Step], *, costs: bool
) -> str:
    codes = {NAMES[result]: [code] for result, code in _CODES.items()}
    codes["noncontact"].append(_INVITED)
    dispositions = "\n".join(f"{result} = {json.dumps(texts)}" for result, texts in codes.items())
    money = "" if budget is None else f"budget = {budget:.10g}\n"
    cost = 'cost = "cost"\n' if costs else ""
    return f"""\
{LABEL}
name = {json.dumps(f"{name} (simulated)")}
start = {start}
end = {end}
{money}seed = {seed}

[frame]
file = "frame.csv"
id = "case_id"
weight = "weight"
stratum = "region"
cluster = "cluster"
interviewer = "interviewer"
covariates = {json.dumps(COVARIATES)}

[calls]
file = "calls.csv"
id = "case_id"
time = "time"
mode = "mode"
disposition = "result"
interviewer = "interviewer"
appointment = "appointment"
{cost}
[responses]
file = "responses.csv"
id = "case_id"
time = "date"

[outcomes]
income = "continuous"     # thousands a year
wellbeing = "continuous"  # from 0 to 10
smoker = {{ kind = "binary", yes = "yes" }}

[dispositions]
{dispositions}

[windows]
daytime = {{ from = 09:00:00, to = 17:00:00, days = ["mon", "tue", "wed", "thu", "fri"] }}
evening = {{ from = 17:00:00, to = 21:00:00, days = ["mon", "tue", "wed", "thu", "fri"] }}
weekend = {{ from = 10:00:00, to = 20:00:00, days = ["sat", "sun"] }}
{"".join(map(_mode_toml, steps))}"""


def _mode_toml(step: Step) -> str:
    special = {"web": "interviewer_led = false\n", "phone": 'needs = "phone_known"\n'}.get(step.channel, "")
    return f"""
[modes.{step.channel}]
attempt_cost = {step.attempt_cost:g}
interview_cost = {step.interview_cost:g}
max_attempts = {step.max_attempts}
{special}"""


def write_exports(folder: Path, toml: str, frame: pd.DataFrame, records: Records, settings: Settings) -> None:
    ids = frame["case_id"].to_numpy()
    calls = records.calls.sort_values("time", kind="stable")
    led = np.array([mode.interviewer_led for mode in settings.modes.values()])[calls["mode"]]
    exported = pd.DataFrame(
        {
            "case_id": ids[calls["case"]],
            "time": calls["time"].dt.strftime("%Y-%m-%d %H:%M"),
            "mode": np.array(list(settings.modes))[calls["mode"]],
            "result": calls["result"].map(_CODES).where(led | (calls["result"] != Disposition.NONCONTACT), _INVITED),
            "interviewer": calls["interviewer"],
            "appointment": calls["appointment"].dt.strftime("%Y-%m-%d %H:%M"),
            **({"cost": calls["cost"]} if settings.calls.cost else {}),
        }
    )
    responses = pd.DataFrame(
        {
            "case_id": ids[records.responses["case"]],
            "date": records.responses["day"].dt.strftime("%Y-%m-%d"),
            "income": records.answers["income"],
            "wellbeing": records.answers["wellbeing"].astype(int),
            "smoker": records.answers["smoker"].map({0: "no", 1: "yes"}),
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_text(folder / "study.toml", toml)
    write_table(folder / "frame.csv", frame.astype({"weight": int, "age": int, "persons": int}))
    write_table(folder / "calls.csv", exported)
    write_table(folder / "responses.csv", responses.sort_values("date", kind="stable"))
