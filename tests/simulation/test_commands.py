import json
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from adaptive import InputError, Study
from adaptive.cli import main
from adaptive.simulation import simulated_study
from adaptive.simulation.demo import write_demo

SCENARIO = '\n[scenarios."<b>cap</b>"]\npolicy = "carry_on"\nmax_attempts = 2\n'


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    return simulated_study(200, days=12, modes=("visit",), extra_toml=SCENARIO).write(tmp_path / "study")


def test_a_written_study_reads_back_as_it_was_in_memory(tmp_path):
    made = simulated_study(300, worked=20)
    with Study.open(made.write(tmp_path), read_only=True) as study:
        read = study.snapshot(made.as_of).records
    for name in ("cases", "covariates", "calls", "responses", "answers", "labels"):
        pd.testing.assert_frame_equal(
            getattr(read, name), getattr(made.records, name), check_categorical=False, check_dtype=False
        )


def test_the_demo_is_in_mid_fieldwork_and_says_that_it_is_simulated(tmp_path):
    summary = json.loads(run("demo", tmp_path / "demo", "--json").stdout)
    assert summary["as_of"] == str(date.today())
    assert "simulated" in summary["name"]
    assert summary["actions"]["attempt"] > 50
    assert summary["forecast"]["plan"]["cost"] == pytest.approx(summary["budget"], rel=0.02)


def test_the_demo_replaces_only_an_untouched_demo(tmp_path):
    write_demo(tmp_path, date(2025, 1, 1))
    write_demo(tmp_path, date(2025, 6, 1))
    assert "2025-05-31" in (tmp_path / "calls.csv").read_text()
    (tmp_path / "frame.csv").write_text("my,own\n1,2\n")
    with pytest.raises(InputError, match="has been edited"):
        write_demo(tmp_path, date(2025, 6, 1))
    assert (tmp_path / "frame.csv").read_text() == "my,own\n1,2\n"


def test_the_demo_leaves_another_study_alone(folder):
    before, result = files(folder), run("demo", folder)
    assert (result.exit_code, files(folder)) == (2, before)
    assert "is not a demo" in result.stderr


def test_simulating_and_replaying_write_pages_and_change_nothing(folder, tmp_path):
    with Study.open(folder) as study:
        study.approve(study.review("2025-03-08"))
    (tmp_path / "rules.py").write_text("from policies import carry_on as mine\n")
    before = files(folder)
    options = "--as-of", "2025-03-09", "--replicates", 2, "--workers", 1, "--review-every", 9
    summary = json.loads(run("simulate", folder, *options, "--policy", f"{tmp_path}/rules.py:mine", "--json").stdout)
    assert [row["scenario"] for row in summary["scenarios"]] == [
        "Carry on",
        "Engine's plan",
        "Elliott-Little",
        "<b>cap</b>",
        "mine",
    ]
    assert summary == json.loads((folder / "out" / "simulation.json").read_text())
    page = (folder / "out" / "simulation.html").read_text("utf-8")
    assert f"about {summary['scenarios'][0]['interviews']:,.0f} interviews" in page
    assert "<b>cap" not in page
    assert "90% ranges that held" in run("replay", folder, "--every", 6, "--workers", 1).stdout
    assert "cannot judge" in (folder / "out" / "replay.html").read_text("utf-8")
    assert files(folder) == before


@pytest.mark.parametrize(
    ("arguments", "toml", "message"),
    [
        (["simulate", "--only", "Cary on"], "", "Did you mean 'Carry on'"),
        (["simulate"], "budgte = 5", "Did you mean 'budget'"),
        (["simulate"], "switch_on = 2025-03-09", "needs switch_to"),
        (["simulate", "--policy", "absent.py:rule"], "", "names no Python file"),
        (["power", "--half-width", 1, "--outcome", "incme"], "", "Did you mean 'income'"),
        (["power", "--half-width", 1, "--sd", 3], "", "learned from the study"),
    ],
)
def test_a_slip_gets_one_message(folder, arguments, toml, message):
    with (folder / "study.toml").open("a") as file:
        file.write(toml)
    result = run(*arguments, folder)
    assert result.exit_code == 2
    assert message in result.stderr


def test_power_from_guesses():
    answer = json.loads(run("power", "--difference", 1, "--sd", 10, "--cases", 785, "--json").stdout)
    assert answer["needed"]["cases"] == 785
    assert answer["given"]["probability"] == pytest.approx(0.8, abs=1e-3)


def test_the_agent_based_model_is_fitted_to_an_example_study():
    answer = json.loads(run("agents", Path(__file__).parents[2] / "fieldwork_logs" / "visits", "--json").stdout)
    willing = next(row for row in answer["parameters"] if row["parameter"] == "willing")
    assert willing["lower"] < -1.1 < willing["upper"]
