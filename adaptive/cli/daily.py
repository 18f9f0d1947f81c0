"""The morning's commands: review, then approve, override or undo; and estimate."""

from __future__ import annotations

import shlex
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from adaptive.cli import terminal
from adaptive.cli.app import app, echo_json, json_option, study_folder
from adaptive.errors import InputError
from adaptive.phrases import counted

if TYPE_CHECKING:
    from adaptive.review import Review
    from adaptive.study import Decision, Study

group_option = click.option(
    "--where",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Only the cases with this value in a frame column. Repeatable.",
)


def open_study(folder: Path, *, read_only: bool = False) -> Study:
    from adaptive.study import Study

    return Study.open(folder, read_only=read_only)


def _group(conditions: tuple[str, ...]) -> dict[str, list[str]] | None:
    group: dict[str, list[str]] = {}
    for condition in conditions:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where {condition!r} names no value. Write it like region=North.")
        group.setdefault(name.strip(), []).append(value.strip())
    return group or None


def review_and_write(study: Study, as_of: date | str | None = None) -> Review:
    """Review, and write the morning's files."""
    from adaptive.reports import write_morning_files

    review = study.review(as_of)
    write_morning_files(study, review)
    return review


def run_review(folder: Path, as_of: date | str | None = None, *, as_json: bool = False) -> None:
    with open_study(folder) as study:
        review = review_and_write(study, as_of)
    if as_json:
        echo_json(review.summary)
        return
    lines = terminal.review_lines(review.summary) + terminal.notice_lines(review.notices, rest="on the page")
    lines += ["", f"Wrote {study.out / 'review.html'} and {study.out / 'actions.csv'}."]
    if len(review.proposals):
        lines.append(f"Nothing is decided until you run: adaptive approve {shlex.quote(str(folder))}")
    terminal.echo(lines)


@app.command()
@study_folder
@click.option("--as-of", metavar="DAY", help="Review as on the morning of this day (2026-03-22). Default: today.")
@json_option
def review(folder: Path, as_of: str | None, as_json: bool) -> None:
    """Take in changed files, update the models and recommend today's work.

    Writes out/review.html and out/actions.csv, and commits to nothing.
    """
    run_review(folder, as_of, as_json=as_json)


@app.command()
@study_folder
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(["subsample", "stop", "release", "treatment"]),
    help="Approve just this part of the review. Repeatable.",
)
@group_option
@json_option
def approve(folder: Path, only: tuple[str, ...], where: tuple[str, ...], as_json: bool) -> None:
    """Record the latest review's recommendation as decided, with its selection probabilities."""
    with open_study(folder) as study:
        decision = study.approve(only=only, group=_group(where))
        stored = study.stored_review(decision.review)
        waiting = stored.pending().num_rows
        if decision.counts:
            _refresh_pages(study)
    which = f"review {decision.review} (as of {decision.day})"
    if decision.number is None:
        text = f"Nothing {'of that kind ' * bool(waiting)}is left to approve in {which}."
    else:
        text = f"Approved {which}: {_counts(decision) or 'it proposed no subsample or stop'}."
    _report(decision, text + f" Still waiting: {counted(waiting, 'proposal')}." * bool(waiting), as_json)


@app.command()
@study_folder
@click.argument("action", type=click.Choice(["attempt", "hold", "stop", "clear"]))
@click.argument("cases", nargs=-1, metavar="[CASE]...")
@group_option
@click.option("--reason", required=True, help="Why. It is shown with the action and kept in the audit trail.")
@click.option("--mode", help="With attempt: the mode to use.")
@click.option("--window", help="With attempt: the calling window to use.")
@json_option
def override(
    folder: Path,
    action: str,
    cases: tuple[str, ...],
    where: tuple[str, ...],
    reason: str,
    mode: str | None,
    window: str | None,
    as_json: bool,
) -> None:
    """Order an action for some cases whatever the engine advises, until `clear` lifts it.

    The latest review is then made again, so that the plan and the files take the order into account.
    """
    with open_study(folder) as study:
        decision = study.override(action, reason=reason, cases=cases, group=_group(where), mode=mode, window=window)
        if again := _review_again(study):
            again += _unheeded(study, decision, action)
    text = f"Override {decision.number}: {action} for {counted(decision.counts[action], 'case')}."
    _report(decision, text + again, as_json)


@app.command()
@study_folder
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@json_option
def undo(folder: Path, number: int | None, as_json: bool) -> None:
    """Take back the last approval or override, or the one with this NUMBER in `adaptive history`."""
    with open_study(folder) as study:
        decision, latest = study.undo(number), study.latest_review()
        again = _review_again(study) if latest and decision.number in latest.decisions_then else ""
        if not again:
            _refresh_pages(study)
    _report(decision, f"Undid {decision.kind} {decision.number} of {decision.day}.{again}", as_json)


@app.command()
@study_folder
@json_option
def estimate(folder: Path, as_json: bool) -> None:
    """Estimate each outcome, with a 95% interval, from all that has come in."""
    with open_study(folder) as study:
        summary = study.estimation().summary
    if as_json:
        echo_json(summary)
        return
    none = ["There is nothing to estimate: study.toml lists no [outcomes]."]
    lines = terminal.estimate_lines(summary["outcomes"]) if summary["outcomes"] else none
    terminal.echo(lines + terminal.notice_lines(summary["notices"], shown=None))


def _refresh_pages(study: Study) -> None:
    from adaptive.reports import refresh_after_decision

    refresh_after_decision(study)


def _unheeded(study: Study, decision: Decision, action: str) -> str:
    actions, ordered = study.stored_review().actions, study.decided_cases(decision)
    found = actions["action"][actions["case_id"].isin(ordered)]
    parts = {
        "on which work is over": len(ordered) - len(found),
        "that a rule holds back today (`adaptive explain` says which)": (found != action).sum() * (action != "clear"),
    }
    said = [f"{counted(count, 'case')} {why}" for why, count in parts.items() if count]
    return f"\nIt has no effect on {', or on '.join(said)}." if said else ""


def _review_again(study: Study) -> str:
    if not (latest := study.latest_review()):
        return ""
    review = review_and_write(study, latest.as_of)
    return f" Reviewed {latest.as_of} again" + ("; its proposals await approval." if len(review.proposals) else ".")


def _counts(decision: Decision) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in decision.counts.items())


def _report(decision: Decision, text: str, as_json: bool) -> None:
    if as_json:
        echo_json(asdict(decision) | {"day": decision.day.isoformat()})
    else:
        terminal.echo([text])
