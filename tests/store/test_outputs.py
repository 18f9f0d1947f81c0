import csv
import zipfile

import pandas as pd
import pytest

from adaptive import InputError
from adaptive.intake import read_table
from adaptive.store import outputs

IDS = ["=1+1", "+4412", "-7", "@SUM(A1)", "{=A1}", "007", "1e5", "12345678901234567890", "'=x", "é"]
TABLE = pd.DataFrame({"case_id": IDS, "=label": pd.Categorical(IDS), "change": -1.5})


def test_csv_holds_no_formula_and_numbers_stay_numbers(tmp_path):
    with outputs.write_table(tmp_path / "a.csv", TABLE).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row[:2])
    assert {row[2] for row in rows[1:]} == {"-1.5"}


def test_excel_holds_no_formula(tmp_path):
    with zipfile.ZipFile(outputs.write_table(tmp_path / "a.xlsx", TABLE)) as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_ids_come_back_exactly(name, tmp_path):
    assert read_table(outputs.write_table(tmp_path / name, TABLE)).to_frame()["case_id"].tolist() == IDS


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = outputs.write_text(tmp_path / "page.html", "old")
    with pytest.raises(InputError, match="No space left"), outputs.replacing(path) as partial:
        partial.write_text("ne")
        raise OSError(28, "No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("page.html", "old")]
