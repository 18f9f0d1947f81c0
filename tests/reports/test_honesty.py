"""Ways in which a page could say what is not so."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat

from adaptive import Study, reports
from adaptive.fieldwork import Snapshot
from adaptive.reports import headlines
from adaptive.reports.briefing import Briefing
from adaptive.reports.layout import Column, Page, Table
from adaptive.reports.targets import verdict
from adaptive.results.advice import TargetStatus
from adaptive.review import decide
from adaptive.simulation import simulated_study
from tests.reports.reading import Read, tables_of


def test_unvisited_cases_do_not_hide_a_gap_in_what_is_observed_at_the_door():
    study = simulated_study(900, days=30, worked=20, modes=("visit",))
    records, visited = study.records, np.arange(900) % 3 == 0
    calls, answered = records.calls[visited[records.calls["case"]]], visited[records.responses["case"]]
    records = replace(records, calls=calls, responses=records.responses[answered], answers=records.answers[answered])
    seen, responded = (np.isin(np.arange(900), rows["case"]) for rows in (records.calls, records.responses))
    locked = np.random.default_rng(0).random(900) < np.where(responded, 0.2, 0.5)
    gate = pd.Categorical(np.where(seen, np.where(locked, "locked", "open"), None))
    frame = study.settings.frame.model_copy(update={"covariates": ("gate",), "observed": ("gate",)})
    settings = study.settings.model_copy(update={"frame": frame})
    review = decide(
        Snapshot.take(replace(records, covariates=pd.DataFrame({"gate": gate})), settings, study.as_of), settings
    )
    assert responded[seen & locked].mean() > responded.mean()  # so against all cases it would look well ahead
    assert re.search("gate: locked.*among the cases where it was observed", headlines.balance(Briefing(review)))


def test_a_target_with_an_even_chance_is_at_risk_and_is_missed_only_in_the_end():
    row = TargetStatus("interviews", None, None, "interviews", None, 350, probability=0.45, status="out_of_reach")
    assert (verdict(row, over=False), verdict(row, over=True)) == ("At risk", "Missed")
    assert verdict(replace(row, probability=0.02), over=False) == "Out of reach"


def test_a_table_that_is_cut_says_so_on_screen_and_on_paper():
    html = Page("", "", "", [], [Table("Areas", [Column("n", "Area")], [{"n": "a"}] * 360, most=300)]).html()
    assert "Only the first 300 of 360 rows" in Read(html).text and 'data-extent="Only the first 300 of 360' in html


def test_the_clients_report_has_every_area_and_the_files_labels_and_no_interviewer(tmp_path):
    made = simulated_study(
        1440, days=20, worked=8, modes=("visit",), areas=360, extra_toml='[areas]\ncolumn = "district"'
    )
    folder = made.write(tmp_path)
    answers = pd.read_csv(folder / "responses.csv").assign(smoker=lambda rows: 1 + (rows["smoker"] == "no"))
    labels = {"column_labels": {"smoker": "Smoking"}, "variable_value_labels": {"smoker": {1: "Daily", 2: "Never"}}}
    pyreadstat.write_sav(answers, folder / "responses.sav", **labels)
    toml = made.toml.replace("responses.csv", "responses.sav").replace('yes = "yes"', 'yes = "1"')
    (folder / "study.toml").write_text(toml.replace("[calls]", 'labels = { tenure = "Housing" }\n[calls]'))
    with Study.open(folder) as study:
        study.override("hold", group={"interviewer": "I002"}, reason="I002 is ill")
        study.review(made.as_of)
        html = reports.write_report(study, annex=False).read_text("utf-8")
    tables, text = tables_of(html), Read(html).text
    assert len(tables["Smoking (share Daily) by area"]) == 360
    assert next(iter(tables)) == "Findings so far" and "Housing: Owner" in text
    assert "[interviewer] is ill" in text and not re.search(r"\bI\d{3}\b", text)


def test_a_report_warns_of_stops_from_the_moment_that_they_are_approved(tmp_path):
    made = simulated_study(300, days=42, worked=24, budget=6_000, seed=2)

    def warnings():
        cautions = tables_of(reports.write_report(study).read_text("utf-8")).get("Cautions", {}).get("Caution", [])
        return [each for each in cautions if "not a random subsample" in each]

    with Study.open(made.write(tmp_path)) as study:
        study.review(made.as_of)
        assert not warnings()
        stopped = study.approve().counts["stopped"]
        (said,) = warnings()
        assert f"stopped by score on {stopped} cases" in said
        study.review(made.as_of)
        (said,) = warnings()
        assert "of the weighted sample was stopped" in said
