"""Files as people save them give the clean file's result."""

import gzip
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from adaptive import InputError
from adaptive.intake import Calendar, from_frame, limits, parse_numbers, parse_times, read_table
from adaptive.intake.readers import parse_table
from adaptive.store.outputs import write_excel
from tests.intake.folders import CALLS, FRAME, RESPONSES, assert_same, make, records

TEXTS = {"frame.csv": FRAME, "calls.csv": CALLS, "responses.csv": RESPONSES}


def typed(text):
    table = pd.read_csv(io.StringIO(text), dtype={"case_id": str})
    return table.assign(time=pd.to_datetime(table["time"])) if "time" in table else table


def zipped(**members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"export/{name}.csv", content)
    return sink.getvalue()


def with_header(text, change):
    header, rest = text.split("\n", 1)
    return f"{change(header)}\n{rest}"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return records(make(tmp_path_factory.mktemp("clean")))


def test_the_clean_files_give_what_they_say(clean):
    assert clean.cases["weight"].tolist() == [1200.5, 800, 950.25, 1000, 1100, 1000]
    assert clean.covariates["region"].tolist() == ["North", "North", "Côte", "Côte", "South", "South"]
    np.testing.assert_array_equal(clean.covariates["age"], [34, 51, 67, 23, 45, np.nan])
    assert clean.calls["case"].tolist() == [0, 0, 1, 2, 2, 3, 4]
    assert clean.calls["mode"].tolist() == [0, 0, 0, 0, 1, 0, 1]
    assert str(clean.calls["time"][1]) == "2026-03-22 18:05:00"
    assert clean.responses["day"].astype(str).tolist() == ["2026-03-22", "2026-03-13"]
    assert clean.answers.to_dict("list") == {"income": [1500.5, 21000], "employed": [1, 0]}


SAVED_AS = {
    "semicolons and decimal commas": lambda text: typed(text).to_csv(sep=";", decimal=",", index=False),
    "cp1252": lambda text: text.encode("cp1252"),
    "utf-16 with tabs": lambda text: typed(text).to_csv(sep="\t", index=False).encode("utf-16"),
    "byte order mark and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "title above": lambda text: "Export of 3 March, 9:00\n\n,,\n" + text,
    "empty rows and a total": lambda text: text.replace("\n003", "\n\n,,\n003") + "Total,3\n\n",
    "header in capitals": lambda text: with_header(
        text, lambda line: line.upper().replace("_", " ").replace(",", " , ")
    ),
    "codes in another case": lambda text: text.replace("Complete", " COMPLETE ").replace("phone", "Phone "),
    "spaces before quotes": lambda text: text.replace(',"', ', "'),
    "shuffled": lambda text: typed(text).iloc[::-1, ::-1].to_csv(index=False),
    "two exports joined": lambda text: text.replace("\n003", "\n" + text.split("\n")[0] + "\n003", 1),
    "a note with a line break": lambda text: typed(text).assign(note="rang,\nno one").to_csv(index=False),
    "no last line break": str.rstrip,
    "dotted dates": lambda text: typed(text).to_csv(index=False, date_format="%d.%m.%Y %H:%M"),
    "american dates": lambda text: re.sub(
        r"\b0(\d[/:])(?=\d\d[/ ])", r"\1", typed(text).to_csv(index=False, date_format="%m/%d/%Y %I:%M %p")
    ),
    "month names": lambda text: typed(text).to_csv(index=False, date_format="%b %d, %Y %I:%M:%S %p"),
    "no year": lambda text: typed(text).to_csv(index=False, date_format="%a %d %b %I:%M%p"),
    "short year first": lambda text: typed(text).to_csv(index=False, date_format="%y-%m-%d %H:%M"),
    "thousands": lambda text: text.replace("1200.5", '"1,200.5"').replace("21000", '"$21,000"'),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip": lambda text: zipped(data=text, other="a,b\n1,2\n", empty=""),
    "parquet": lambda text: typed(text).to_parquet(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_saved_another_way(way, clean, tmp_path):
    files = {name: SAVED_AS[way](text) for name, text in TEXTS.items()}
    assert_same(records(make(tmp_path, files=files)), clean)


@pytest.mark.parametrize("suffix", ["xlsx", "sav", "dta", "json"])
def test_another_format(suffix, clean, tmp_path):
    make(tmp_path, change={".csv": f".{suffix}"})
    for name, text in TEXTS.items():
        path, table = (tmp_path / name).with_suffix(f".{suffix}"), typed(text)
        if suffix == "xlsx":
            write_excel(path, {"Notes": pd.DataFrame({"about": ["an export"]}), "Data": table})
        elif suffix == "json":
            path.write_text(f'{{"result": {{"elements": {table.to_json(orient="records", date_format="iso")}}}}}')
        else:
            getattr(pyreadstat, f"write_{suffix}")(table, str(path))
    assert_same(records(tmp_path), clean)


def test_spss_labels_and_missing_codes(tmp_path):
    make(tmp_path, change={".csv": ".sav", '"Refused"': "3"})
    frame = typed(FRAME).assign(region=[1, 1, 2, 2, 3, 3], age=[34, 51, 67, 23, 45, 999])
    regions = {"region": {1: "North", 2: "West", 3: "South"}, "age": {999: "Not known"}}
    pyreadstat.write_sav(
        frame, str(tmp_path / "frame.sav"), variable_value_labels=regions, missing_ranges={"age": [999]}
    )
    results = {"result": {1: "Complete", 2: "Busy", 3: "Would not take part"}}
    pyreadstat.write_sav(
        typed(CALLS).assign(result=[2, 1, 3, 2, 1, 2, 2]), str(tmp_path / "calls.sav"), variable_value_labels=results
    )
    answers = {"employed": {1: "Yes", 2: "No"}, "income": {21000: "Top band"}}
    pyreadstat.write_sav(
        typed(RESPONSES).assign(employed=[1, 2]), str(tmp_path / "responses.sav"), variable_value_labels=answers
    )
    found = records(tmp_path)
    assert found.covariates["region"].tolist() == ["North", "North", "West", "West", "South", "South"]
    np.testing.assert_array_equal(found.covariates["age"], [34, 51, 67, 23, 45, np.nan])
    assert found.calls["result"].tolist() == [4, 0, 5, 4, 0, 4, 4]
    assert found.answers.to_dict("list") == {"income": [1500.5, 21000], "employed": [1, 0]}


def test_short_utf8_is_not_mistaken_for_cp1252(tmp_path):
    (tmp_path / "a.csv").write_text("id,score\n" + "1,\u22121.5\n2,0.5\n" * 3, encoding="utf-8")
    assert parse_numbers(read_table(tmp_path / "a.csv"), "score")[0] == -1.5


def test_the_extra_header_lines_of_qualtrics(tmp_path):
    (tmp_path / "a.csv").write_text(
        'id,Q1\nYour id,How old?\n"{""ImportId"":""id""}","{""ImportId"":""QID1""}"\n7,33\n'
    )
    table = read_table(tmp_path / "a.csv", columns=["id", "Q1"])
    assert table.to_frame().to_dict("index") == {4: {"id": "7", "Q1": "33"}}


def test_utc_across_midnight_and_a_clock_change(clean, tmp_path):
    # Berlin is UTC+1 until 02:00 on 29 March 2026, and UTC+2 from then.
    calls = typed(CALLS)
    calls["time"] -= pd.to_timedelta([1, 1, 1, 1, 1, 1, 2], "h")
    for name, spelling, extra in [("z", "%Y-%m-%dT%H:%M:%S.000Z", ""), ("bare", "%d/%m/%Y %H:%M", 'times_in = "UTC"')]:
        files = {"calls.csv": calls.to_csv(index=False, date_format=spelling)}
        assert_same(records(make(tmp_path / name, files=files, top='timezone = "Europe/Berlin"', calls=extra)), clean)
    with pytest.raises(InputError, match="`timezone`"):
        records(make(tmp_path / "none", files={"calls.csv": (tmp_path / "z/calls.csv").read_text()}))


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-22T19:05:00+01:00",
        "22. März 2026 19h05 GMT+1",
        "3/22/26 18:05 PM",
        "22 March 2026 1:05 pm -0500",
        "1774202700",
        "1774202700000",
        "46103.753472222",
    ],
)
def test_other_spellings_of_one_time(text):
    times = parse_times(from_frame(pd.DataFrame({"t": [text, "NA"]})), "t", Calendar(timezone="UTC"))
    assert times.astype(str).tolist() == ["2026-03-22T18:05:00", "NaT"]


def test_day_and_month_that_both_fit_need_a_setting(tmp_path):
    files = {"calls.csv": "case_id,time,mode,result\n001,03/04/2026 10:00,phone,Busy\n"}
    with pytest.raises(InputError, match=r"line 2.*day first or month first.*date_order"):
        records(make(tmp_path, files=files))
    assert str(records(make(tmp_path, files=files, calls='date_order = "dmy"')).calls["day"][0].date()) == "2026-04-03"
    files = {"calls.csv": files["calls.csv"].replace("03/04", "03/05")}  # 3 May is after the end
    assert str(records(make(tmp_path / "b", files=files)).calls["day"][0].date()) == "2026-03-05"


def test_a_mark_that_could_be_either_needs_a_setting(tmp_path):
    (tmp_path / "a.csv").write_text("id;x\na;1.234\nb;2.500\n")
    table = read_table(tmp_path / "a.csv")
    with pytest.raises(InputError, match="decimals or thousands"):
        parse_numbers(table, "x")
    assert parse_numbers(table, "x", decimal=",").tolist() == [1234, 2500]
    (tmp_path / "a.csv").write_text("id;x;y\na;1.234;0,5\nb;2.500;1\n")
    assert parse_numbers(read_table(tmp_path / "a.csv"), "x").tolist() == [1234, 2500]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CALLS[:-16], "line 8: the file is cut short"),
        (CALLS[:66], "line 2: a quotation mark opens here"),
        (CALLS.replace('"', ""), "line 2: 5 values under 4 headings"),
        (gzip.compress(CALLS.encode())[:-20], "damaged, cut short"),
        ('"case_id,time\n', "opens in the header"),
        ("", "is empty"),
    ],
)
def test_a_broken_file_is_named_with_its_line(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        records(make(tmp_path, files={"calls.csv": content}))


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("FILE_BYTES", b"a\n" * 3000, "bytes,"),
        ("FILE_BYTES", gzip.compress(b"a\n" * 9000), "bytes when unpacked"),
        ("FILE_BYTES", zipped(a="a\n" * 9000), "bytes when unpacked"),
        ("ROWS", b"a\n" * 3000, "lines"),
        ("COLUMNS", b"a," * 3000, "columns"),
    ],
    ids=["size", "gzip", "zip", "rows", "columns"],
)
def test_limits(limit, content, message, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 1000)
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"more than 1,000 {message}"):
        read_table(tmp_path / "a.csv")


def test_a_stray_cell_in_the_far_corner_is_refused_before_loading(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="cells in a sheet"):
        read_table(tmp_path / "a.xlsx")


def test_a_row_of_any_length_keeps_its_line_and_its_values(tmp_path):
    (tmp_path / "a.csv").write_text('id,"a\nb",c\n1,"x\n\ny",z\n2\n# a note\n3, "p, ""q""",r,,\n\n4,5" disk,\0\n')
    assert read_table(tmp_path / "a.csv").to_frame().T.to_dict("list") == {
        3: ["1", "x\n\ny", "z"], 6: ["2", "", ""], 8: ["3", 'p, "q"', "r"], 10: ["4", '5" disk', ""],
    }  # fmt: skip


@pytest.mark.parametrize("text", ["March 2026", "3/4", "31/02/2026", "2026-13-03", "22/03/2026 18:05 CST", "Monday"])
def test_what_the_date_parser_would_fill_in_or_swap_is_refused(text):
    with pytest.raises(InputError, match="not a date or time"):
        parse_times(from_frame(pd.DataFrame({"t": [text]})), "t", Calendar(timezone="UTC"))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("longest", [10, 700])
def test_a_file_of_many_blocks_is_read_as_one(ending, longest, monkeypatch):
    monkeypatch.setattr("adaptive.intake.delimited._BLOCK_BYTES", 64)
    notes = [f'rang, "{"x" * (row % longest)}"\nagain' if row % 3 else "" for row in range(0, 900, 7)]
    rows = [f'{row}, "{note.replace(chr(34), 2 * chr(34))}"' for row, note in enumerate(notes)]
    text = "\n".join(["id,note", *rows, ""]).replace("\n", ending)
    table = parse_table(text.encode(), "a.csv", "a.csv")
    assert table.to_frame()["note"].tolist() == notes
    assert table.lines[-1] == len(notes) + sum(map(bool, notes[:-1])) + 1
    with pytest.raises(InputError, match="line 2: a quotation mark opens here and never closes"):
        parse_table(ending.join(["id,note", '1,"open', *["2,b"] * 200]).encode(), "a.csv", "a.csv")
