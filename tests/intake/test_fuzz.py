"""Whatever they are given, the readers answer with a result or an input error."""

import gzip
import io
import os
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adaptive import InputError, Study
from adaptive.intake import Calendar, from_frame, parse_numbers, parse_times
from adaptive.intake.readers import parse_table
from adaptive.store.outputs import csv_bytes, write_excel
from tests.intake.folders import CALLS, FRAME, RESPONSES, make

ROUNDS = int(os.environ.get("ADAPTIVE_FUZZ_ROUNDS", "60"))
PIECES = [b",", b";", b'"', b"\n", b"\r", b"\t", b"\0", b"\xff", b"\xc3\xa9", b"-", b"9" * 20, b"1e999", b":", b"/",
          b"Z", b"+25:00", b" ", b"=", b"#", b"NA", b"\xd9\xa3", b"0", b"."]  # fmt: skip


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(data) + 1)
        data[at : at + rng.choice([0, 0, 1, 1, 2, 9, 10**6], p=[0.16] * 6 + [0.04])] = PIECES[rng.integers(len(PIECES))]
    return bytes(data)


def test_damaged_text_files(tmp_path):
    rng, accepted = np.random.default_rng(1), 0
    files = {"frame.csv": FRAME, "calls.csv": CALLS, "responses.csv": RESPONSES}
    for round_ in range(3 * ROUNDS):
        name = list(files)[round_ % 3]
        make(tmp_path, files={name: damaged(files[name].encode(), rng)}, top='timezone = "UTC"')
        with suppress(InputError), Study.open(tmp_path, read_only=True) as study:
            accepted += study.snapshot().size > 0
    assert 0 < accepted < 3 * ROUNDS


@pytest.mark.parametrize("suffix", ["gz", "parquet", "xlsx", "sav", "dta", "json"])
def test_damaged_binary_files(suffix, tmp_path):
    table, path = pd.read_csv(io.StringIO(CALLS), parse_dates=["time"]), tmp_path / f"a.{suffix}"
    {
        "gz": lambda: path.write_bytes(gzip.compress(CALLS.encode(), mtime=0)),
        "parquet": lambda: table.to_parquet(path),
        "xlsx": lambda: write_excel(path, {"calls": table}),
        "sav": lambda: pyreadstat.write_sav(table, str(path)),
        "dta": lambda: pyreadstat.write_dta(table, str(path)),
        "json": lambda: table.to_json(path, orient="records", date_format="iso"),
    }[suffix]()
    rng, data, refused = np.random.default_rng(2), path.read_bytes(), 0
    for _ in range(ROUNDS):
        try:
            parse_table(damaged(data, rng), path.name, path.name).to_frame()
        except InputError:
            refused += 1
    assert refused


@given(st.lists(st.text("0123456789 .,:-/+TZapmé€()", max_size=22), min_size=1, max_size=4))
def test_any_text_is_parsed_or_refused(values):
    table = from_frame(pd.DataFrame({"x": values}))
    with suppress(InputError):
        assert len(parse_numbers(table, "x")) == len(values)
    with suppress(InputError):
        assert len(parse_times(table, "x", Calendar(timezone="Europe/Berlin"))) == len(values)


@given(
    st.lists(st.datetimes(datetime(1990, 1, 1), datetime(2060, 1, 1)), max_size=5),
    st.sampled_from(["%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d/%m/%y %H:%M:%S", "%d%b%Y %H:%M:%S"]),
)
def test_written_times_come_back(times, spelling):
    times = [datetime(2026, 3, 22), *(time.replace(microsecond=0) for time in times)]
    table = from_frame(pd.DataFrame({"t": [time.strftime(spelling) for time in times]}))
    assert parse_times(table, "t").tolist() == times


@given(st.lists(st.floats(-1e9, 1e9), max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_written_numbers_come_back(values, marks):
    table = from_frame(pd.DataFrame({"x": [f"{v:,.2f}".translate(str.maketrans(",.", marks)) for v in [0.5, *values]]}))
    assert parse_numbers(table, "x").tolist() == [float(f"{v:.2f}") for v in [0.5, *values]]


@given(st.lists(st.text("=+-@'\",;\n0aé", min_size=1, max_size=6).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_written_ids_come_back(ids):
    content = csv_bytes(pd.DataFrame({"case_id": ids, "rank": 1}))
    assert (
        parse_table(content, "a.csv", "a.csv", columns=["case_id", "rank"]).column("case_id").array().to_pylist() == ids
    )
