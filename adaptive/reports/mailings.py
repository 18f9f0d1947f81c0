"""The mailing calendar's section, the modes of response, and the files for the printer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from adaptive.intake.frame_file import frame_file_columns
from adaptive.phrases import counted
from adaptive.records import is_among
from adaptive.reports.briefing import Briefing
from adaptive.reports.layout import Column, Row, Section, Table, interval_chart
from adaptive.reports.layout.wording import capital, listed, money, sentences, whole
from adaptive.results.mailings import PieceStatus
from adaptive.results.review import Review
from adaptive.store.outputs import write_csv

if TYPE_CHECKING:
    from adaptive.study import Study

FOLDER = "mailings"


def file_name(piece: PieceStatus) -> str:
    words = "-".join(re.findall(r"\w+", piece.name))
    return f"{FOLDER}/{piece.drop}-{words}.csv"


def due_pieces(review: Review) -> list[PieceStatus]:
    return [piece for piece in (review.mailings.pieces if review.mailings else ()) if piece.state == "due"]


def write_printer_files(study: Study) -> list[Path]:
    return [write_csv(study.out / file_name(piece), table) for piece, table in printer_tables(study)]


def printer_tables(study: Study) -> Iterator[tuple[PieceStatus, pd.DataFrame]]:
    """One for each piece whose list is due on the live review's day. Its rows can be added to the calls."""
    review, settings = study.load_review(), study.settings
    for piece in due_pieces(review):
        if piece.name in settings.mailings:
            actions, planned = study.current_actions(take_in=False), review.next_attempts
            ids = actions["case_id"][actions["action"] == "attempt"]
            ids = pd.Index(ids[is_among(ids, planned["case_id"][planned[f"send {piece.name}"]])].sort_values())
            table = pd.DataFrame({"case_id": ids, "piece": piece.name, "drop": piece.drop.isoformat()}, ids)
            if names := settings.mailings[piece.name].address:
                table = pd.concat([table, frame_file_columns(study.folder, settings.frame, names, ids)], axis=1)
            yield piece, table


def next_mailing(brief: Briefing) -> str:
    """What the calendar asks of the manager now."""
    pieces = brief.review.mailings.pieces if brief.review.mailings and not brief.over else []
    said = [
        f"Send {'the file under Lists' if brief.today else f'out/{file_name(piece)}'} to the printer "
        f"{f'by {brief.near(piece.deadline)}' if brief.outdated else 'today'}: it is the list for {piece.name}, "
        f"which drops on {brief.near(piece.drop)}."
        for piece in pieces
        if piece.state == "due" and piece.planned >= 1
    ]
    if not said and (coming := [piece for piece in pieces if piece.state == "to come" and piece.planned >= 1]):
        first = min(coming, key=lambda piece: piece.deadline)
        return f"The next list, for {first.name}, is due on {brief.near(first.deadline)}. Review on that day to get it."
    return sentences(*said)


def mailings(brief: Briefing) -> Section | None:
    if not (plan := brief.review.mailings):
        return None
    rows = [
        vars(piece)
        | {"state": capital(piece.state), "drop": str(piece.drop), "deadline": str(piece.deadline)}
        | (dict.fromkeys(("planned", "cost")) if piece.drop < brief.review.as_of else {})
        | (dict.fromkeys(("sent", "undeliverable", "answers")) if not piece.sent else {})
        for piece in plan.pieces
    ]
    columns = [
        Column("name", "Piece"),
        Column("state", "State"),
        Column("deadline", "List due"),
        Column("drop", "Drop"),
    ]
    counts = {"planned": "To send", "sent": "Sent", "undeliverable": "Came back", "answers": "Answers"}
    columns += [Column(key, label, whole) for key, label in counts.items()] + [Column("cost", "Cost to come", money)]
    note = "An answer counts for the last piece that could have arrived by then."
    moving = [f"{whole(cases)} to {mode}" for mode, cases in plan.follow_up.items() if cases >= 1]
    said = sentences(
        next_mailing(brief),
        not brief.over
        and plan.answers_due >= 1
        and f"About {counted(plan.answers_due, 'answer is', 'answers are')} still on the way.",
        not brief.over and moving and f"Of those who do not answer, the plan moves about {listed(moving)}.",
    )
    files = due_pieces(brief.review) and brief.link("Download the printer's file", "lists")
    return Section("Mailings", [said, files, Table("The mailing calendar", columns, rows, note)])


def response_modes(brief: Briefing) -> Section | None:
    if not (found := brief.review.response_modes):
        return None
    names = list(next(iter(found.interviews.values()), ()))
    rows = [{"": contact} | counts for contact, counts in found.interviews.items()]
    columns = [Column("", "Approached by"), *(Column(name, f"Answered by {name}", whole) for name in names)]
    charts = [
        interval_chart(
            f"{brief.outcomes[name].label}, by mode of response",
            "Adjusted to the same mix of cases, with 95% intervals.",
            *([getattr(row, key) for row in means] for key in ("mode", "mean", "lower", "upper")),
            show=brief.outcomes[name].show,
            percent=brief.outcomes[name].binary,
        )
        for name, means in found.means.items()
        if len(means) > 1
    ]
    said = (
        "People choose their mode, so a gap may come from who answers in it or from how it measures. "
        f"The estimates under a mode effect are adjusted to {found.reference}."
    )
    return Section(
        "Modes of response", [Table("Interviews by mode", columns, rows), charts and said, Row(charts)], "Modes"
    )
