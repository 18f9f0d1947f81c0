"""The morning's commands: review, then approve, override or undo; and estimate."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from adaptive.cli import terminal
from adaptive.cli.app import app, echo_json, json_option, study_folder
from adaptive.errors import InputError
from adaptive.phrases import counted, quoted

if TYPE_CHECKING:
    from adaptive.study import Decision, Study
    from adaptive.workflows import DecisionRun

# Events that cannot be repeated or have changed another system. A command that logged one has done its work.
_ACTS = {"approval", "override", "undo", "erase", "push", "push undone"}
_WRITE_THEIR_OWN_FILES = {"review", "approval", "override", "undo", "erase"}

group_option = click.option(
    "--where",
    multiple=True,
    metavar="COLUMN=VALUE",
    help="Only the cases with this value in a frame column. Repeatable.",
)


@contextmanager
def open_study(folder: Path, *, read_only: bool = False) -> Iterator[Study]:
    """The study, for one command. What the command takes in reaches the lists, and one locked file stops no other."""
    from adaptive import workflows
    from adaptive.store.outputs import collecting_failures
    from adaptive.study import Study

    with Study.open(folder, read_only=read_only) as study, collecting_failures() as failures:
        try:
            yield study
        finally:
            if not read_only and "intake" in study.logged and not study.logged & _WRITE_THEIR_OWN_FILES:
                terminal.warn(each for each in workflows.after_intake(study) if each not in failures)
    if failures and not study.logged & _ACTS:
        raise InputError(" ".join(failures))
    terminal.warn(failures)


def _group(conditions: tuple[str, ...]) -> dict[str, list[str]] | None:
    group: dict[str, list[str]] = {}
    for condition in conditions:
        name, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where {condition!r} names no value. Write it like region=North.")
        group.setdefault(name.strip(), []).append(value.strip())
    return group or None


def run_review(folder: Path, as_of: date | str | None = None, *, as_json: bool = False) -> None:
    from adaptive import workflows

    with open_study(folder) as study:
        made = workflows.review(study, as_of)
        live = study.stored_review()
    review = made.review
    if as_json:
        echo_json(review.summary)
        return
    lines = terminal.review_lines(review.summary) + terminal.notice_lines(review.notices, rest="on the page")
    lines += ["", f"Wrote {made.folder / 'review.html'} and {made.folder / 'actions.csv'}."]
    if made.looks_back:
        lines.append(f"This only looks back. The lists, `approve` and `push` still go by the review of {live.as_of}.")
    elif len(review.proposals):
        lines.append(f"Nothing is decided until you run: adaptive approve {quoted(folder)}")
    terminal.echo(lines)


@app.command()
@study_folder
@click.option("--as-of", metavar="DAY", help="Review as on the morning of this day (2026-03-22). Default: today.")
@json_option
def review(folder: Path, as_of: str | None, as_json: bool) -> None:
    """Take in changed files, update the models and recommend today's work.

    Writes out/review.html and out/actions.csv, and commits to nothing. A past day, once a later one has been
    reviewed, goes to out/look_back and changes nothing that is live.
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
    """Record the live review's recommendation as decided, with its selection probabilities."""
    from adaptive import workflows

    with open_study(folder) as study:
        live = study.stored_review()
        made = workflows.approve(study, review=live, only=only, group=_group(where))
        decision, waiting = made.decision, live.pending().num_rows
    which = f"review {decision.review} (as of {decision.day})"
    if decision.number is None and live.proposed:
        text = f"Nothing {'of that kind ' * bool(waiting)}is left to approve in {which}."
    else:
        text = f"Approved {which}: {_counts(decision) or 'it proposed no subsample or stop'}."
    _report(made, text + f" Still waiting: {counted(waiting, 'proposal')}." * bool(waiting), as_json)


@app.command()
@study_folder
@click.argument("action", type=click.Choice(["attempt", "hold", "stop", "clear", "lift-opt-out"]))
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

    The live review is then made again, so that the plan and the files take the order into account. No order reaches
    a case that has opted out; `lift-opt-out` is for an opt-out that was a mistake, or that the person took back.
    """
    from adaptive import workflows

    order = {"action": action, "reason": reason, "cases": cases, "group": _group(where), "mode": mode, "window": window}
    with open_study(folder) as study:
        made = workflows.override(study, **order)
        again = _reviewed_again(study, made) + (_unheeded(study, made.decision, action) if made.reviewed else "")
    text = f"Override {made.decision.number}: {action} for {counted(made.decision.counts[action], 'case')}."
    _report(made, text + again, as_json)


@app.command()
@study_folder
@click.argument("number", type=click.IntRange(1, 2**62), required=False)
@click.option("--force", is_flag=True, help="Take back a draw although its cases have been worked since.")
@json_option
def undo(folder: Path, number: int | None, force: bool, as_json: bool) -> None:
    """Take back the last approval or override, or the one with this NUMBER in `adaptive history`."""
    from adaptive import workflows

    with open_study(folder) as study:
        made = workflows.undo(study, number=number, force=force)
        decision, again = made.decision, _reviewed_again(study, made)
        drawn = " Its subsample no longer counts in the weights." * bool(
            (study.decided(decision)["kind"] == "draw").any()
        )
    _report(made, f"Undid {decision.kind} {decision.number} of {decision.day}.{drawn}{again}", as_json)


@app.command()
@study_folder
@json_option
def estimate(folder: Path, as_json: bool) -> None:
    """Estimate each outcome, with a 95% interval, from all that has come in."""
    with open_study(folder) as study:
        summary, labels = study.estimation().summary, study.labels
    if as_json:
        echo_json(summary)
        return
    none = ["There is nothing to estimate: study.toml lists no [outcomes]."]
    lines = terminal.estimate_lines(summary["outcomes"], labels.outcomes) if summary["outcomes"] else none
    lines += terminal.period_estimate_lines(summary["by_period"], summary["outcomes"])
    terminal.echo(lines + terminal.notice_lines(summary["notices"], shown=None))


def _unheeded(study: Study, decision: Decision, action: str) -> str:
    from adaptive.records import is_among

    actions, ordered = study.stored_review().actions, study.decided(decision)["case_id"]
    found = actions["action"][is_among(actions["case_id"], ordered)]
    parts = {
        "on which work is over": len(ordered) - len(found),
        "that a rule holds back today (`adaptive explain` says which)": (found != action).sum()
        * (action in ("attempt", "hold", "stop")),
    }
    said = [f"{counted(count, 'case')} {why}" for why, count in parts.items() if count]
    return f"\nIt has no effect on {', or on '.join(said)}." if said else ""


def _reviewed_again(study: Study, made: DecisionRun) -> str:
    if not made.reviewed:
        return ""
    live = study.stored_review()
    return f" Reviewed {live.as_of} again" + ("; its proposals await approval." if live.proposed else ".")


def _counts(decision: Decision) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in decision.counts.items())


def _report(made: DecisionRun, text: str, as_json: bool) -> None:
    if as_json:
        echo_json(asdict(made.decision) | {"day": made.decision.day.isoformat()})
    else:
        terminal.echo([text])
    terminal.warn(made.warnings)
