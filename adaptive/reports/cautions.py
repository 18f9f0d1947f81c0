"""The review's notices as a report may pass them on: every one, but with no case named."""

from __future__ import annotations

import re

from adaptive.phrases import counted
from adaptive.reports.briefing import Briefing
from adaptive.reports.layout import Column, Section, Table
from adaptive.reports.layout.wording import listed

# Notices give ids only in brackets. An id may hold a bracket itself, so all goes from the first to the last.
_EXAMPLES = re.compile(r" \(.*\)", re.DOTALL)
_TEAM = re.compile(r"(?<=interviewers) \(.*\)", re.DOTALL)
_COMMANDS = re.compile(r"(?<=\.) (?:(?!\. [A-Z`]).)*?(?:`adaptive [^`]*`| --[a-z]+).*?\.(?= [A-Z`]|$)", re.MULTILINE)
_FOR_THE_OPERATOR = re.compile(r"`|study\.toml|\[\w+(\.\w+)*\]")


def cautions(brief: Briefing) -> Section:
    review, rows = brief.review, []
    for place, notice in enumerate(review.notices):
        outcome = next((each for each in brief.outcomes.values() if notice.startswith(f"{each.name}: ")), None)
        if place < brief.exhibits.records.notices:
            rows.append({"order": 1, "on": "Records", "text": _EXAMPLES.sub("", notice)})
        elif outcome:
            rows.append({"order": 0, "on": outcome.label, "text": notice.removeprefix(f"{outcome.name}: ")})
        else:
            rows.append({"order": 2, "on": "Study", "text": _TEAM.sub("", notice)})
    # The review's own notices were written before its proposals were approved.
    if brief.outcomes and (stops := int(((brief.proposals["kind"] == "stop") & ~brief.proposals["pending"]).sum())):
        said = (
            f"Since the review, work has been stopped by score on {counted(stops, 'case')}. "
            "That is not a random subsample, so only the model speaks for stopped cases."
        )
        rows.append({"order": 2, "on": "Study", "text": said})
    rows = [row | {"text": _for_a_reader(str(row["text"]))} for row in sorted(rows, key=lambda row: str(row["order"]))]
    table = Table("Cautions", [Column("on", "On"), Column("text", "Caution")], rows)
    return Section(
        "What to bear in mind", [table or "The checks on the records and the estimates found nothing."], "Cautions"
    )


def _for_a_reader(notice: str) -> str:
    """What was found, without the instructions for mending it."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z])", notice)
    return " ".join([first[:1].upper() + first[1:], *(each for each in rest if not _FOR_THE_OPERATOR.search(each))])


def without_commands(message: str) -> str:
    """For a reader who has no terminal, and has buttons in the place of the commands that a message names."""
    return _COMMANDS.sub("", message).strip() or message


def late_respondents_in_words(brief: Briefing) -> str:
    """Which estimates are likely to be off, and which way."""
    sides = {
        side: [each.label for each in brief.outcomes.values() if each.likely_off == side]
        for side in ("too high", "too low")
    }
    said = [f"{listed(names, 3)} may still be {side}" for side, names in sides.items() if names]
    return f"Late respondents differ from early ones, so {', and '.join(said)}." if said else ""
