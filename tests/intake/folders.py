"""A study of six cases, small enough to check by eye."""

import pandas as pd

from adaptive import Study
from adaptive.dispositions import NAMES

FRAME = """case_id,weight,region,age,name
001,1200.5,North,34,Ann Example
002,800,North,51,Bob Example
003,950.25,Côte,67,Cy Example
004,1000,Côte,23,Di Example
005,1100,South,45,Ed Example
006,1000,South,,Flo Example
"""
CALLS = """case_id,time,mode,result
001,2026-03-02 10:15,phone,"No answer, rang out"
001,2026-03-22 18:05,phone,Complete
002,2026-03-03 09:30,phone,Refused
003,2026-03-04 12:00,phone,Call back
003,2026-03-13 19:45,visit,Complete
004,2026-03-29 00:30,phone,"No answer, rang out"
005,2026-03-30 00:30,visit,Vacant
"""
RESPONSES = """case_id,income,employed
001,1500.5,yes
003,21000,no
"""
SETTINGS = """start = 2026-03-02
end = 2026-04-12
{top}
[frame]
file = "frame.csv"
id = "case_id"
weight = "weight"
covariates = ["region", "age"]
{frame}
[calls]
file = "calls.csv"
id = "case_id"
time = "time"
disposition = "result"
mode = "mode"
{calls}
[responses]
file = "responses.csv"
id = "case_id"
{responses}
[outcomes]
income = "continuous"
employed = "binary"

[dispositions]
interview = ["Complete"]
partial = ["Partial"]
noncontact = ["No answer, rang out", "Busy"]
contact = ["Call back"]
refusal = ["Refused"]
ineligible = ["Vacant", "Screened out"]

[modes.phone]
[modes.visit]
"""


def make(folder, *, files=None, change=None, **extra):
    """`extra` adds lines to a section of study.toml, and `change` replaces text in it."""
    settings = SETTINGS.format(**dict.fromkeys(["top", "frame", "calls", "responses"], "") | extra)
    for old, new in (change or {}).items():
        assert old in settings
        settings = settings.replace(old, new)
    usual = {"study.toml": settings, "frame.csv": FRAME, "calls.csv": CALLS, "responses.csv": RESPONSES}
    for name, content in (usual | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def records(folder):
    with Study.open(folder) as study:
        return study.records()


def snapshot(folder, as_of=None):
    with Study.open(folder) as study:
        return study.snapshot(as_of)


def statuses(folder, as_of=None):
    taken = snapshot(folder, as_of)
    return {case: NAMES[status] for case, status in zip(taken.records.cases["case_id"], taken.status, strict=True)}


def calls_of(found, case):
    """A case's calls as (day, class)."""
    calls = found.calls[found.cases["case_id"].to_numpy()[found.calls["case"]] == case]
    return [(f"{day:%m-%d}", NAMES[result]) for day, result in zip(calls["day"], calls["result"], strict=True)]


def assert_same(one, other):
    for name in ("cases", "covariates", "calls", "responses", "answers", "held"):
        pd.testing.assert_frame_equal(getattr(one, name), getattr(other, name), obj=name)
