"""What happens to records that are already in when a later export or a setting is not what it was."""

import gzip
import io
import re

import pandas as pd
import pytest

from adaptive import Study
from adaptive.errors import InputError
from adaptive.intake import limits, read_table
from tests.intake.folders import FRAME, RESPONSES, make, records

INCOME_LAST = "case_id,employed,income\n001,yes,1500.5\n003,no,21000\n"
PUSHED = {'file = "calls.csv"\n': ""}


def doubts(folder):
    return [notice for notice in records(folder).notices if "cut short" in notice]


def confirm(folder):
    with Study.open(folder) as study:
        study.take_in_files(confirm=["responses.csv"])


def test_a_cut_within_a_known_last_value_corrects_nothing_until_confirmed(tmp_path):
    records(make(tmp_path, files={"responses.csv": INCOME_LAST}))
    make(tmp_path, files={"responses.csv": INCOME_LAST[:-3]})
    with pytest.raises(InputError, match=r"responses\.csv may be cut short"):
        records(tmp_path)
    confirm(tmp_path)
    assert records(tmp_path).answers["income"].tolist() == [1500.5, 210] and not doubts(tmp_path)


def test_a_cut_within_a_new_last_value_is_named_at_every_review_until_confirmed(tmp_path):
    records(make(tmp_path, files={"responses.csv": INCOME_LAST}))
    make(tmp_path, files={"responses.csv": INCOME_LAST + "004,no,35"})
    assert doubts(tmp_path) and doubts(tmp_path)
    confirm(tmp_path)
    assert not doubts(tmp_path)


def test_a_system_that_never_ends_with_a_line_break_is_not_doubted(tmp_path):
    records(make(tmp_path, files={"responses.csv": INCOME_LAST[:-1]}))
    make(tmp_path, files={"responses.csv": INCOME_LAST.replace("21000\n", "22000")})
    assert not doubts(tmp_path)


def test_pushed_times_follow_a_change_of_zone_and_count_once_if_sent_again(tmp_path):
    rows = "case_id,time,mode,result\n001,2026-03-03T02:30Z,phone,Busy\n002,2026-03-03 10:00,phone,Busy\n"
    calls = pd.read_csv(io.StringIO(rows), dtype=str)
    with Study.open(make(tmp_path, top='timezone = "Europe/London"', change=PUSHED)) as study:
        study.take_in("calls", calls)
        make(tmp_path, top='timezone = "America/New_York"', change=PUSHED)
        expected = [pd.Timestamp("2026-03-02 21:30"), pd.Timestamp("2026-03-03 10:00")]
        assert study.records().calls["time"].tolist() == expected
        study.take_in("calls", calls)
        assert study.records().calls["time"].tolist() == expected


def test_a_missing_file_is_not_taken_for_another_table(tmp_path):
    (make(tmp_path) / "responses.csv").unlink()
    with pytest.raises(InputError, match=r"no file responses\.csv\. Save the export there"):
        records(tmp_path)
    (tmp_path / "Responses (1).csv").write_text(RESPONSES)
    with pytest.raises(InputError, match=r"Did you mean 'Responses \(1\)\.csv'"):
        records(tmp_path)


def test_a_large_archive_that_packs_unevenly_is_read_if_it_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000_000)
    varied = "".join(f"{number**3:x}\n" for number in range(100_000))
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(("id\n" + "0123456789\n" * 500_000 + varied).encode(), 1))
    assert len(read_table(tmp_path / "a.csv.gz")) == 600_000


def test_a_covariate_that_an_export_left_empty_is_named(tmp_path):
    assert not [notice for notice in records(make(tmp_path)).notices if "No case has" in notice]
    make(tmp_path, files={"frame.csv": re.sub(r",\d\d,", ",,", FRAME)})
    assert any("No case has a value of 'age'" in notice for notice in records(tmp_path).notices)
