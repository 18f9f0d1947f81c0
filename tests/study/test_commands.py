"""The daily commands, as a manager meets them."""

import json
import re

import pytest
from click.testing import CliRunner

from adaptive.cli import main
from tests.study.editing import TODAY, edit, read


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_morning(folder):
    screen = run("review", folder, "--as-of", TODAY).stdout.splitlines()
    assert len(screen) <= 30 and "300 cases" in screen[2]
    summary = json.loads(run("show", folder, "--json").stdout)
    counts = read(folder / "out/actions.csv")["action"].value_counts().to_dict()
    assert counts == {action: count for action, count in summary["actions"].items() if count}
    assert "Approved review 1" in run("approve", folder).stdout

    run("override", folder, "hold", "--where", "region=Capital", "--reason", "=Floods")
    assert read(folder / "out/actions.csv")["reason"].str.contains("Floods").any()
    run("undo", folder)
    assert not read(folder / "out/actions.csv")["reason"].str.contains("Floods").any()
    assert "undo of override" in run("history", folder).stdout

    income = json.loads(run("estimate", folder, "--json").stdout)["outcomes"]["income"]
    assert income["lower"] < income["estimate"] < income["upper"]
    assert "income" in run("estimate", folder).stdout
    run("backup", folder)
    assert "is unchanged" in run("erase", folder, "H002", "--yes").stdout
    assert json.loads(run("validate", folder, "--json").stdout)["counts"]["cases"] == 299


def test_validate_names_everything_and_writes_nothing(folder):
    edit(folder / "calls.csv", lambda calls: calls.replace("Refused", "Slammed door").drop(columns="mode"))
    edit(folder / "frame.csv", lambda frame: frame.assign(weight="0"))
    assert "3 problems" in run("validate", folder, status=2).stderr
    assert len(json.loads(run("validate", folder, "--json", status=2).stdout)["problems"]) == 3
    assert not (folder / "study.db").exists()


def test_confirming_a_smaller_export(folder):
    run("intake", folder)
    edit(folder / "calls.csv", lambda calls: calls[:100])
    assert '--confirm "calls.csv"' in run("review", folder, status=2).stderr
    assert "withdrawn" in run("intake", folder, "--confirm", "calls.csv").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["review", "--as-of", "soon"], "Write it like"),
        (["review", "--as-of", "9999-12-31"], "years from the field period"),
        (["approve"], "not been reviewed yet"),
        (["intake", "--confirm", "call.csv"], "Did you mean 'calls.csv'"),
    ],
)
def test_mistakes_get_one_message(folder, arguments, message):
    result = run(arguments[0], folder, *arguments[1:], status=2)
    assert message in result.stderr and not result.stdout


def test_the_morning_page_says_what_stands(folder):
    (folder / "study.toml").write_text(
        "budget = 0\n" + re.sub(r"(?m)^budget.*", "", (folder / "study.toml").read_text())
    )
    page = folder / "out/review.html"
    run("review", folder, "--as-of", TODAY)
    case = read(folder / "out/actions.csv").query("action == 'stop'")["case_id"].iloc[0]
    assert "Your decision:" in page.read_text() and "Proposed on" in run("explain", folder, case).stdout
    run("approve", folder)
    assert "Your decision:" not in page.read_text() and "To take it back" in page.read_text()
    assert "Approved on" in run("explain", folder, case).stdout
    run("undo", folder)
    assert "Your decision:" in page.read_text() and "(undone)" in page.read_text()


def test_an_override_says_which_cases_it_does_not_reach(folder):
    run("review", folder, "--as-of", TODAY)
    finished, waiting = read(folder / "responses.csv")["case_id"][0], read(folder / "out/actions.csv")["case_id"][0]
    said = run("override", folder, "hold", finished, waiting, "--reason", "Away").stdout
    assert "hold for 2 cases" in said and "no effect on 1 case on which work is over." in said


def test_a_name_that_the_terminal_cannot_show_does_not_stop_the_review(folder):
    settings = re.sub(r"(?m)^name = .*", 'name = "調査"', (folder / "study.toml").read_text(), count=1)
    (folder / "study.toml").write_text(settings, encoding="utf-8")
    result = CliRunner(charset="cp1252").invoke(main, ["review", str(folder), "--as-of", str(TODAY)])
    assert result.exit_code == 0 and "300 cases" in result.stdout


def test_the_methods_claim_only_what_was_done(folder):
    settings = re.sub(r"(?m)^(covariates|observed) = .*", "", (folder / "study.toml").read_text())
    (folder / "study.toml").write_text(settings)
    run("review", folder, "--as-of", TODAY)
    run("report", folder, "--closing")
    page = (folder / "out/report.html").read_text()
    assert "has no covariates" in page and "calibrated" not in page and "gauged by proxy" not in page
