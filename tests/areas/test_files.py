"""`adaptive areas` on a file of direct estimates."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from adaptive import InputError, fay_herriot
from adaptive.areas.files import in_time_order
from adaptive.cli import main
from tests.areas.truths import MODEL, simulated_areas, simulated_periods

COLUMNS = "--area id --direct y --variance v --covariate x"


@pytest.fixture
def areas(tmp_path):
    def run(table, options, **writing):
        table.to_csv(tmp_path / "direct.csv", index=False, **writing)
        arguments = ["areas", str(tmp_path / "direct.csv"), "--json", *options.split()]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        return json.loads(result.stdout) if result.exit_code == 0 else result.stderr

    return run


@pytest.mark.parametrize("writing", [{}, {"sep": ";", "decimal": ","}])
def test_a_file_gives_what_the_function_gives(areas, tmp_path, writing):
    table = simulated_areas(blank=0.1).assign(se=lambda table: table["v"] ** 0.5)
    areas(table, "--area id --direct y --se se --covariate x --method reml --threshold 20", **writing)
    written = pd.read_csv(tmp_path / "direct_areas/areas.csv", dtype={"area": str})
    assert written["area"].tolist() == table["id"].tolist()
    assert_allclose(written[["estimate", "se"]], fay_herriot(table, **MODEL).areas[["estimate", "se"]])
    assert ((written["decision"] == "above") == (written["estimate"] > 20)).all()


def test_blocks_areas_and_parents_add_up(areas):
    found = areas(simulated_areas(), "--block id --area district --parent region --size size --direct y --variance v")
    totals = [sum(row["total"] for row in found[level]) for level in ("blocks", "areas", "parents")]
    assert [len(found[level]) for level in ("blocks", "areas", "parents")] == [60, 12, 3]
    assert_allclose(totals, totals[0])


def test_published_periods_are_kept_and_continued(areas):
    table, options = simulated_periods(), COLUMNS + " --period year"
    whole = areas(table, options)["areas"]
    areas(table[table["year"] < 2022], options + " --publish")
    assert areas(table[table["year"] == 2022], options)["areas"] == whole

    corrected = areas(table.assign(y=table["y"] + 5 * (table["year"] == 2020)), options)
    assert corrected["areas"] == whole
    assert [notice[:4] for notice in corrected["notices"] if "stay as published" in notice] == ["2020"]
    assert "adding 2019 would revise" in areas(table.assign(year=table["year"] - 1), options)


def test_proportions_need_no_variances(areas):
    table = pd.DataFrame({"id": list("abcde"), "y": [0, 0.1, 0.3, 0.05, None], "n": [10, 20, 20, 40, 0]})
    found = areas(table, "--area id --direct y --sample-size n --model beta-binomial --threshold 0.1")["areas"]
    assert 0 < found[0]["estimate"] < found[4]["estimate"] < found[2]["estimate"] < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--direct y", "--area and --direct"),
        ("--area id --direct y", "need their errors"),
        (COLUMNS + " --covariate xx", "no column 'xx'"),
        (COLUMNS + " --parent region", "populations"),
        (COLUMNS + " --model unit", "a study's own answers"),
        (COLUMNS + " --publish", "period"),
        (COLUMNS + " --benchmark built-in", "parent"),
    ],
)
def test_what_is_missing_is_named(areas, options, message):
    assert message in areas(simulated_areas(), options)


def test_periods_are_ordered_by_their_numbers_or_refused():
    assert in_time_order(["wave 10", "wave 9"]) == ["wave 9", "wave 10"]
    assert in_time_order(["2024-Q1", "2023-Q4"]) == ["2023-Q4", "2024-Q1"]
    for unclear in (["Q4 2023", "Q1 2024"], ["Jan 2024", "Dec 2023"], ["01/02/2024", "02/01/2024"]):
        with pytest.raises(InputError, match="not clear"):
            in_time_order(unclear)


def test_a_stray_word_does_not_turn_a_number_into_a_category(areas):
    table = simulated_areas().astype({"x": object})
    table.loc[5, "x"] = "tbc"
    assert "line 7: column 'x' holds 'tbc'" in areas(table, COLUMNS)


def test_a_label_typed_in_several_ways_is_one_label(areas, tmp_path):
    table = simulated_areas().assign(region=lambda rows: "Region " + rows["region"].astype(str))
    parents = table.groupby("region", as_index=False)[["y", "v"]].mean()
    options = f"{COLUMNS} --parent region --size size --parent-estimates {tmp_path / 'parents.csv'}"
    parents.to_csv(tmp_path / "parents.csv", index=False)
    clean = areas(table, options)["areas"]
    parents.assign(region=parents["region"].str.lower()).to_csv(tmp_path / "parents.csv", index=False)
    table.loc[0, "region"] = table.loc[0, "region"].upper().replace(" ", "\xa0")
    assert areas(table, options)["areas"] == clean
