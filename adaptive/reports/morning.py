"""The morning page: is the survey on course, what to do today, and why."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from markupsafe import Markup

from adaptive.phrases import counted
from adaptive.records import is_among
from adaptive.reports import REVIEW_PAGE, business, charts, fieldwork, headlines, mailings, quality, refresh_work_lists
from adaptive.reports.briefing import Briefing
from adaptive.reports.decision import advice, decision
from adaptive.reports.experiments import experiments
from adaptive.reports.layout import Block, Column, Details, Page, Section, Table
from adaptive.reports.layout.wording import capital, day, listed, percent, rough_percent, sentences, whole
from adaptive.reports.periods import periods
from adaptive.reports.proposals import proposal_columns
from adaptive.reports.stages import stages
from adaptive.reports.targets import target_tables
from adaptive.reports.trail import interventions
from adaptive.reports.work_lists import WorkLists, instructions
from adaptive.results.review import Review
from adaptive.serialising import rows_of
from adaptive.store.outputs import write_csv

if TYPE_CHECKING:
    from adaptive.study import Study

_RECENT = 10  # decisions
_DOING = {"attempt": "to attempt", "hold": "to hold for another day", "stop": "to leave alone"}
_LISTED = 4000  # cases in a table, which keeps the page under 3 MB
_ELSEWHERE = "actions.csv, beside this page, has every open case, and `adaptive serve` finds any."


def write_morning_files(study: Study, review: Review) -> None:
    """Write out/actions.csv and out/review.html, and bring any work lists up to date."""
    with ThreadPoolExecutor(1) as beside:
        # The context says where to note a file that cannot be written.
        actions = beside.submit(copy_context().run, write_csv, study.out / "actions.csv", review.actions)
        write_review_page(study, review)
    actions.result()
    refresh_work_lists(study)


def write_review_page(study: Study, review: Review) -> Path:
    """Write out/review.html."""
    return morning_page(Briefing(review, study)).write(study.out / REVIEW_PAGE)


def review_html(study: Study | None, review: Review, *, form: Markup | None = None) -> str:
    """The page as text. `form` is trusted HTML that stands in the place of the command that approves."""
    return morning_page(Briefing(review, study), form).html()


def morning_page(brief: Briefing, form: Markup | None = None) -> Page:
    as_of = brief.review.as_of
    opening = [headlines.progress(brief), headlines.work(brief), headlines.balance(brief), headlines.risk(brief)]
    rates = fieldwork.rates(brief, ("rr1", "rr3", "con1", "coop1", "ref1"))
    progress = [fieldwork.outlook(brief), fieldwork.earlier_forecasts(brief), *target_tables(brief), rates]
    progress += quality.earlier_waves(brief)
    blocks = [
        fieldwork.stale_warning(brief),
        decision(brief, form),
        headlines.figures(brief),
        charts.at_a_glance(brief),
        periods(brief),
        stages(brief),
        mailings.mailings(brief),
        business.size_response(brief, name_cases=True),
        fieldwork.data_checks(brief),
        fieldwork.sample(brief),
        Section("Progress against plan", [*progress, experiments(brief)], "Progress"),
        fieldwork.effort(brief),
        fieldwork.what_is_left(brief),
        quality.balance(brief),
        quality.estimates(brief),
        mailings.response_modes(brief),
        _today(brief),
        _yesterday(brief),
    ]
    subtitle = f"{as_of:%A} {day(as_of)} \N{MIDDLE DOT} {brief.when}"
    settings, current = brief.review.settings, None if brief.over else as_of
    return Page(settings.name, "Morning review", subtitle, opening, blocks, brief.footer, current, settings.timezone)


def _today(brief: Briefing) -> Section:
    actions, counts = brief.review.actions, brief.accounts.actions
    when = brief.near(brief.review.as_of)
    title, short = (f"The work for {when}", "Work") if brief.outdated else ("Today's work", "Today")
    if brief.over or not len(actions):
        return Section(title, ["Nothing is planned.", _proposed_cases(brief)], short)
    doing = listed(f"{whole(counts[action])} {words}" for action, words in _DOING.items() if counts[action])
    waiting = is_among(actions["case_id"], brief.proposals["case_id"][brief.proposals["pending"]])
    waiting |= not (brief.stored and brief.stored.approval != "none")
    meanwhile = int((np.where(waiting, actions["until_approved"] == "attempt", actions["action"] == "attempt")).sum())
    said = sentences(
        f"{counted(len(actions), 'case is', 'cases are')} open: {doing}.",
        brief.proposals["pending"].any() and "This takes the review's proposals as approved.",
        meanwhile != counts["attempt"] and f"Until they are, the lists hold {counted(meanwhile, 'case')} to attempt.",
    )
    tally = actions.groupby(["action", "reason"], observed=True).size().rename("cases").reset_index()
    rows = rows_of(tally.sort_values(["action", "cases"], ascending=[True, False]))
    cases = Column(
        "cases", "Cases", whole, link=lambda row: brief.address("find", advised=row["action"], advice=row["reason"])
    )
    table = Table("Actions and their reasons", [Column("action", "Action"), cases, Column("reason", "Why")], rows)
    return Section(title, [said, table, _proposed_cases(brief), *advice(brief), _who(brief)], short)


def _proposed_cases(brief: Briefing) -> Block:
    if brief.today or not len(rows := brief.proposals):
        return None
    if len(rows) > _LISTED:
        return f"The proposals concern too many cases to list here. {_ELSEWHERE}"
    rows = rows.merge(brief.review.actions[["case_id", "interviewer", "attempts_made"]], "left", "case_id")
    rows = rows.assign(state=np.where(rows["pending"], "Not yet", "Yes")).sort_values(["part", "what"], kind="stable")
    columns = [Column("case_id", "Case"), *proposal_columns(), Column("state", "Approved")]
    return Details("The cases that the proposals concern", [Table("Proposals, case by case", columns, rows_of(rows))])


def _who(brief: Briefing) -> Section:
    actions = brief.review.actions
    lists = WorkLists(actions, brief.previous_actions, brief.review.settings)
    staff = [
        Column("interviewer", "Interviewer", link=lambda row: brief.address("find", interviewer=row["interviewer"])),
        Column("cases", "Open cases", whole),
        Column("attempts", "Attempts today", whole),
        Column("appointments", "Appointments", whole),
        Column("load", "Day filled", rough_percent),
        Column("left_over", "No time for", whole),
    ]
    team = brief.review.compliance.team or []
    left_over = sum(row.left_over for row in team)
    blocks = [
        left_over and f"The team has no time today for {counted(left_over, 'case')} that would be worth an attempt.",
        lists.overview(lambda name: brief.address("list", name=name)),
        Details("How full each interviewer's day is", [Table("The team's day", staff, list(map(vars, team)))]),
        brief.link("Find any case, and see why", "find") or _open_cases(actions, lists),
        brief.command("To print each interviewer's list:", "lists"),
        brief.command("To see why a case has its action:", "explain", "CASE"),
    ]
    return Section("Who does what", blocks)


def _open_cases(actions: pd.DataFrame, lists: WorkLists) -> Block:
    """All of them or none, since a search of a part would report the rest as not found."""
    if len(actions) > _LISTED:
        return f"The {whole(len(actions))} open cases are too many to list here. {_ELSEWHERE}"
    rows = rows_of(actions.assign(change=lists.today["change"]))
    columns = [Column("rank", "Rank", whole), Column("case_id", "Case", heads=True), Column("action", "Action")]
    columns += [Column("interviewer", "Interviewer"), *instructions()]
    table = Table("Open cases", columns, rows, "Chance is that of an interview today. Finished cases are not listed.")
    return Details(f"Every open case ({whole(len(rows))})", [table], printed=False)


def _yesterday(brief: Briefing) -> Section:
    before, made = brief.previous, interventions(brief)
    columns = [Column("day", "Day"), Column("what", "What"), Column("where", "Group"), Column("why", "Why")]
    part = f"The last {_RECENT} of {whole(len(made))}" * (len(made) > _RECENT)
    log = Table("Recent decisions", [*columns, Column("user", "By")], made[-_RECENT:], part=part)
    if before is None:
        return Section(
            "Earlier decisions", ["No earlier day was reviewed, so there is no advice to follow up.", log], "Yesterday"
        )
    state = {"none": "was not approved", "part": "was approved in part", "all": "was approved"}[before.approval]
    pushes = [event for event in brief.events if event["kind"] == "push" and event["review"] == before.number]
    sent = [f"{whole(count)} {what}" for event in pushes[-1:] for what, count in event["counts"].items() if count]
    rows = brief.exhibits.follow_through
    attempts = next((row for row in rows if row.action == "attempt"), None)
    said = sentences(
        f"The review of {day(before.as_of)} {state if before.proposed else 'needed no approval'}.",
        sent
        and f"Its changes for {pushes[-1]['system']}: {listed(sent)}. Sent means that the server accepted them; "
        "only the calls show that they reached a device.",
        attempts
        and f"Of the cases to attempt, {rough_percent(attempts.share)} have since been tried in the mode advised.",
        "The models follow the calls really made, whatever was advised.",
    )
    columns = [
        Column("action", "Advice"),
        Column("cases", "Cases", whole),
        Column("worked", "Tried since", whole),
        Column("share", "Advice followed", percent),
        Column("interviews", "Interviewed since", whole),
    ]
    table = Table("What became of the advice", columns, [vars(row) | {"action": capital(row.action)} for row in rows])
    return Section("Earlier decisions", [said, table, log], "Yesterday")
