"""Other shapes of the same records."""

import io
import shutil

import pandas as pd
import pytest

from adaptive import InputError
from tests.intake.folders import CALLS, assert_same, calls_of, make, records, snapshot, statuses

LONG = pd.read_csv(io.StringIO(CALLS), dtype=str)
TIME = pd.to_datetime(LONG["time"]).dt


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return records(make(tmp_path_factory.mktemp("clean")))


def test_a_column_group_for_each_attempt(clean, tmp_path):
    wide = LONG.assign(n=LONG.groupby("case_id").cumcount() + 1).pivot(index="case_id", columns="n")
    wide.columns = [f"{name}_{n}" for name, n in wide.columns]
    change = {f'= "{name}"': f'= "{name}_{{n}}"' for name in ("time", "result", "mode")}
    files = {"calls.csv": wide.reindex([*wide.index, "006"]).to_csv()}
    assert_same(records(make(tmp_path, files=files, change=change)), clean)


@pytest.mark.parametrize(
    ("columns", "setting"),
    [
        ({"date": TIME.strftime("%d/%m/%Y"), "clock": TIME.strftime("%H:%M")}, '["date", "clock"]'),
        ({"date": TIME.strftime("%Y-%m-%d 00:00:00"), "clock": TIME.strftime("%H%M")}, '["date", "clock"]'),
        (
            {"y": TIME.year, "m": TIME.month_name(), "d": TIME.day, "h": TIME.hour, "mi": TIME.minute},
            '{ year = "y", month = "m", day = "d", hour = "h", minute = "mi" }',
        ),
        (
            {"m": TIME.month, "d": TIME.day, "h": TIME.hour, "mi": TIME.minute},
            '{ month = "m", day = "d", hour = "h", minute = "mi" }',
        ),
    ],
)
def test_a_time_in_several_columns(columns, setting, clean, tmp_path):
    files = {"calls.csv": LONG.drop(columns="time").assign(**columns).to_csv(index=False)}
    assert_same(records(make(tmp_path, files=files, change={'time = "time"': f"time = {setting}"})), clean)


def test_a_result_spread_over_columns_with_labels_that_drift(tmp_path):
    calls = """case_id,time,mode,reached,agreed
001,2026-03-02 10:00,phone,2. NO,
002,2026-03-02 10:00,phone,1. YES,2. NO.
003,2026-03-02 10:00,phone,1. YES.,1. yes
004,2026-03-02 10:00,phone,1. YES,NA
005,2026-03-02 10:00,phone,,
"""
    change = {
        'disposition = "result"': 'disposition = ["reached", "agreed"]',
        '"Complete"': '"agreed=1. YES"',
        '"Refused"': '"agreed=2. NO"',
        '"Busy"': '"2. NO"',
        '"Call back"': '"1. YES"',
    }
    make(tmp_path, files={"calls.csv": calls, "responses.csv": "case_id\n"}, change=change)
    assert list(statuses(tmp_path).values()) == [
        "noncontact",
        "refusal",
        "interview",
        "contact",
        "unknown",
        "untouched",
    ]


def test_daily_snapshots_of_a_status_and_a_count(tmp_path):
    files = {
        "status/2026-03-02.csv": "case_id,result,tries\n001,Busy,1\n002,Not called,0\n003,Refused,1\n",
        "status/2026-03-03.csv": "case_id,result,tries\n001,Busy,1\n002,Call back,1\n003,Refused,1\n",
        "status/2026-03-04.csv": "case_id,result,tries\n001,Complete,4\n002,Call back,1\n004,Complete,0\n",
    }
    change = {"calls.csv": "status/*.csv", 'time = "time"': 'count = "tries"', 'mode = "mode"': ""}
    found = records(make(tmp_path, files=files, change=change))
    assert calls_of(found, "001") == [("03-02", "noncontact"), *[("03-04", "unknown")] * 2, ("03-04", "interview")]
    assert calls_of(found, "002") == [("03-03", "contact")]
    assert calls_of(found, "003") == [("03-02", "refusal")]
    assert calls_of(found, "004") == [("03-04", "interview")]


def test_one_snapshot_file_overwritten_each_day_keeps_its_history(tmp_path):
    for row in ("001,2026-03-02 10:00,phone,Busy,1", "001,2026-03-05 11:00,phone,Complete,2"):
        make(tmp_path, files={"calls.csv": f"case_id,time,mode,result,tries\n{row}\n"}, calls='count = "tries"')
        found = records(tmp_path)
    assert calls_of(found, "001") == [("03-02", "noncontact"), ("03-05", "interview")]


def test_answers_spread_over_files(clean, tmp_path):
    files = {"money.csv": "case_id,income\n001,1500.5\n003,21000\n", "work.csv": "case_id,employed\n003,0\n001,1\n"}
    change = {'"responses.csv"': '["money.csv", "work.csv"]'}
    assert_same(records(make(tmp_path, files=files, change=change)), clean)


def test_pieces_that_overlap_and_differ_in_their_columns(clean, tmp_path):
    files = {
        "calls/day9.csv": LONG[:5].replace("Refused", "Busy").to_csv(index=False),
        "calls/day10.csv": LONG[2:].assign(cost="").to_csv(index=False),
        "calls/day1.csv": "case_id\n",
    }
    make(tmp_path, files=files, change={"calls.csv": "calls/*.csv"}, calls='cost = "cost"')
    assert_same(records(tmp_path), clean)


def test_pieces_do_not_hide_a_misnamed_column_or_pattern(tmp_path):
    files = {"calls/1.csv": LONG.assign(interviewer="A").to_csv(index=False)}
    pieces = {"calls.csv": "calls/*.csv"}
    with pytest.raises(InputError, match="Did you mean 'interviewer'"):
        records(make(tmp_path, files=files, change=pieces, calls='interviewer = "intervewer"'))
    found = records(make(tmp_path, files=files, change=pieces, calls='interviewer = "staff"'))
    assert "None of the calls has the column 'staff'" in found.notices[-1]
    assert "No file fits call/*.csv" in records(make(tmp_path / "b", change={"calls.csv": "call/*.csv"})).notices[-1]


def test_one_redcap_export_as_frame_and_calls(tmp_path):
    settings = """start = 2026-03-02
end = 2026-04-12
frame = { file = "all.csv", id = "record", covariates = "age", where = { redcap_repeat_instrument = "" } }
dispositions = { interview = 1, noncontact = 2 }
[calls]
file = "all.csv"
id = "record"
time = "at"
disposition = "outcome"
number = "redcap_repeat_instance"
where = { redcap_repeat_instrument = "call_log" }
"""
    first_day = records(make(tmp_path, files={"study.toml": settings, "all.csv": "record,age,at,outcome\n1,30,,\n"}))
    assert (len(first_day.cases), len(first_day.calls)) == (1, 0)
    export = (
        "record,redcap_repeat_instrument,redcap_repeat_instance,age,at,outcome\n1,,,30,,\n1,call_log,1,,2026-03-02,2\n"
    )
    later = records(make(tmp_path, files={"study.toml": settings, "all.csv": export}))
    assert (later.covariates["age"].tolist(), calls_of(later, "1")) == ([30], [("03-02", "noncontact")])


def test_no_frame_no_mode_no_weights_no_covariates(tmp_path):
    settings = """start = 2026-03-02
end = 2026-04-12
calls = { file = "calls.csv", id = "case_id", time = "time", disposition = "result" }
dispositions = { interview = "Complete", noncontact = ["No answer, rang out", "Refused", "Call back", "Vacant"] }
"""
    found = records(make(tmp_path, files={"study.toml": settings}))
    assert found.cases["case_id"].tolist() == ["001", "002", "003", "004", "005"]
    assert set(found.cases["weight"]) == {1} and set(found.calls["mode"]) == {0} and found.covariates.shape == (5, 0)
    assert snapshot(tmp_path, "2026-03-04").records.cases["case_id"].tolist() == ["001", "002"]


def test_which_covariates_are_numbers(tmp_path):
    rows = "".join(f"00{i},1,{i % 2},0{i % 3},{i % 3},{i},{i / 2}\n" for i in range(1, 7))
    files = {"frame.csv": "case_id,weight,stratum,district,kind,age,density\n" + rows}
    change = {'"region", "age"': '"stratum", "district", "kind", "age", "density"'}
    found = records(make(tmp_path, files=files, change=change, frame='stratum = "stratum"\ncategorical = "kind"'))
    assert list(found.covariates.select_dtypes("number")) == ["age", "density"]
    assert list(found.covariates["district"].cat.categories) == ["00", "01", "02"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (lambda i: f"name {i}", "'age' has 80 different values"),
        (lambda i: i or "unknown", "line 2: column 'age' holds"),
    ],
)
def test_a_covariate_that_is_an_id_or_has_a_stray_word(value, message, tmp_path):
    frame = "case_id,weight,region,age\n" + "".join(f"{i},1,North,{value(i)}\n" for i in range(80))
    with pytest.raises(InputError, match=message):
        records(make(tmp_path, files={"frame.csv": frame}))


def test_the_wide_ess_file_gives_the_long_one(shared, tmp_path):
    long, wide = (
        shutil.copytree(shared / "data/ess7_uk", tmp_path / name, copy_function=shutil.copyfile) for name in "lw"
    )
    long.chmod(0o755), wide.chmod(0o755)
    text = (wide / "study.toml").read_text()
    calls = """[calls]
file = "contact_forms_wide.csv.gz"
id = "idno"
time = { year = "yearv{n}", month = "monv{n}", day = "datev{n}|date{n}", hour = "hourv{n}", minute = "minv{n}" }
disposition = ["resulb{n}", "outnic{n}"]
mode = "modevb{n}"

"""
    text = text[: text.index("[calls]")] + calls + text[text.index("[responses]") :]
    (wide / "study.toml").write_text(text.replace("outcome_no_interview=", "outnic="))
    expected, found = records(long).calls, records(wide).calls
    pd.testing.assert_frame_equal(found[["case", "result", "mode"]], expected[["case", "result", "mode"]])
    timed = expected["time"].notna()
    assert found["time"][timed].equals(expected["time"][timed])
