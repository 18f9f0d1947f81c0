"""Each interviewer's cases for the day, as CSV and as a page to print."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from adaptive.phrases import counted
from adaptive.records import positions
from adaptive.reports import LISTS_FOLDER
from adaptive.reports.layout import Block, Column, Link, Page, Section, Table
from adaptive.reports.layout.wording import day, rough_percent, sentences, short_day, whole
from adaptive.serialising import rows_of
from adaptive.settings import Settings
from adaptive.store.outputs import remove, write_csv
from adaptive.study.actions import CLOSED_SINCE

if TYPE_CHECKING:
    from adaptive.study import Study


_PAGE_ROWS, _HEADING_ROWS = 4000, 5  # which keeps a page under 3 MB
_MOST_FILES = 250
CHANGES = ("", "new", "new mode", "new time", "reassigned")
REMOVED = "off the list"
Address = Callable[[str], str | None]  # of the page for a case or a list
_COMPARED = ["case_id", "action", "interviewer", "mode", "window"]
_SINCE = {"new": "New", "changed": "New mode, time or owner", "removed": "Taken off"}


def instructions() -> list[Column]:
    """A table shows only those that the study uses."""
    return [
        Column("stage", "Stage"),
        Column("persons", "Persons due"),
        Column("last_day", "Last day"),
        Column("mode", "Mode"),
        Column("window", "When"),
        Column("appointment", "Appointment", _clock),
        Column("not_before", "From", _clock),
        Column("not_after", "Until", _clock),
        Column("attempts_today", "Up to", whole),
        Column("contact_point", "Use"),
        Column("treatment", "Give"),
        Column("close_mode", "Close"),
        Column("attempts_made", "Tried", whole),
        Column("chance_today", "Chance", rough_percent),
        Column("change", "Change"),
        Column("reason", "Why"),
    ]


def _clock(time: datetime | None) -> str:
    return f"{time:%H:%M}" if time else ""


@dataclass(frozen=True)
class WorkLists:
    """`actions` and `before` are tables of actions: today's, and those of the last day reviewed."""

    actions: pd.DataFrame
    before: pd.DataFrame | None
    settings: Settings
    since: date | None = None  # the day of `before`

    @cached_property
    def _listed_before(self) -> pd.DataFrame | None:
        return None if self.before is None else self._attempts(self.before[_COMPARED])

    @cached_property
    def today(self) -> pd.DataFrame:
        """The attempts, with the `list` that each is on and its `change`."""
        attempts = self._attempts(self.actions)
        return attempts.assign(change=changes(attempts, self._listed_before))

    @cached_property
    def removed(self) -> pd.DataFrame:
        """Open cases that were on a list and are no longer on that one. Finished cases need no mention."""
        if (before := self._listed_before) is None:
            return self.today[:0]
        place = positions(before["case_id"], self.actions["case_id"])
        now = self.actions.iloc[place[place >= 0]]
        was = before["list"].array[place >= 0]
        gone = np.asarray(now["action"] != "attempt")
        moved = ~gone & (np.asarray(self._lists(now)) != np.asarray(was))
        reason = now["reason"].astype("str").mask(moved, "Moved to another list.")
        left = now.assign(
            list=was, change=REMOVED, reason=reason, action=now["action"].astype("str").mask(moved, "hold")
        )
        return left.loc[gone | moved, ["list", "action", "case_id", "change", "reason"]]

    @cached_property
    def sizes(self) -> pd.Series:
        """The rows of each list in `table`."""
        names = pd.concat([rows["list"].astype("str") for rows in (self.today, self.removed)])
        return names.value_counts().sort_index()

    def table(self, only: Sequence[str] | None = None) -> pd.DataFrame:
        """List by list: the attempts in their order, then the cases taken off."""
        today, removed = (
            rows if only is None else rows[rows["list"].isin(only)] for rows in (self.today, self.removed)
        )
        today = today.assign(order=today.groupby("list", observed=True).cumcount() + 1)
        keys = ["list", "action", "order", "case_id", *(each.key for each in instructions() if each.key in today)]
        texts = dict.fromkeys(("list", "action", "change", "reason"), "str")
        table = pd.concat([today[keys].astype(texts), removed.astype(texts)], ignore_index=True)[keys]
        table = table.astype({key: "Int64" for key in keys if today[key].dtype.kind == "i"})
        return table.sort_values("list", kind="stable")

    def summary(self, *, waiting: bool) -> str:
        closed = int((self.actions["reason"] == CLOSED_SINCE).sum())
        return sentences(
            f"{counted(len(self.today), 'case is', 'cases are')} to be attempted.",
            closed and f"{counted(closed, 'case has', 'cases have')} closed since the review.",
            waiting and "Proposals that have not been approved are not applied.",
            self.since and f"Changes are since {day(self.since)}.",
        )

    def overview(self, link: Address | None = None) -> Table:
        today = self.today
        sums = {"cases": 1, "interviews": today["chance_today"], "cost": today["cost_today"]}
        sums |= {"new": today["change"] == "new", "changed": today["change"].isin(CHANGES[2:])}
        totals = pd.DataFrame(sums, today.index).groupby(today["list"], observed=True).sum()
        totals.index = totals.index.astype("str")
        columns = [
            Column("list", "List", link=link and (lambda row: None if "total" in row else link(row["list"]))),
            Column("cases", "Cases", whole),
        ]
        columns += [Column("interviews", "Interviews expected", _tenths), Column("cost", "Cost expected", whole)]
        if self.before is not None:
            removed = self.removed["list"].astype("str").value_counts().rename("removed")
            totals = totals.join(removed, how="outer").fillna(0)
            columns += [Column(key, label, whole) for key, label in _SINCE.items()]
        rows = totals.rename_axis("list").sort_index().reset_index().to_dict("records")
        total = totals.sum().to_dict() | {"list": "Total", "total": True} if len(rows) > 1 else None
        return Table("Lists", columns, rows, total=total)

    def _attempts(self, actions: pd.DataFrame) -> pd.DataFrame:
        attempts = actions[actions["action"] == "attempt"]
        return attempts.assign(list=self._lists(attempts))

    def _lists(self, actions: pd.DataFrame) -> pd.Categorical:
        """The interviewer's; invitations and cases that nobody has go on lists of their own."""
        who, mode = actions["interviewer"].array, actions["mode"].array
        names = [*map(str, who.categories), "(no interviewer)", *(f"(by {name})" for name in mode.categories)]
        unled = [
            name in self.settings.modes and not self.settings.modes[name].interviewer_led for name in mode.categories
        ]
        own = who.codes.astype(np.intp) % (len(who.categories) + 1)
        code = np.where(np.append(unled, False)[mode.codes], len(who.categories) + 1 + mode.codes.astype(np.intp), own)
        place, distinct = pd.factorize(np.array(names))
        return pd.Categorical.from_codes(place[code], distinct)


def changes(attempts: pd.DataFrame, before: pd.DataFrame | None) -> pd.Categorical:
    """One of CHANGES for each of today's attempts, against the attempts listed before. Blank where there were none."""
    code = np.zeros(len(attempts), np.int8)
    if before is not None:
        then = positions(attempts["case_id"], before["case_id"])
        for name, column in {"new time": "window", "new mode": "mode", "reassigned": "interviewer"}.items():
            old, new = before[column].array, attempts[column].array
            recoded = np.append(new.categories.get_indexer(old.categories), -1)[np.append(old.codes, -1)[then]]
            code[recoded != new.codes] = CHANGES.index(name)
        code[then < 0] = CHANGES.index("new")
    return pd.Categorical.from_codes(code, CHANGES)


def _tenths(value: float) -> str:
    return f"{value:,.1f}"


def lists_in_force(study: Study, *, take_in: bool = True) -> WorkLists:
    """What goes to interviewers now, beside what went out on the last day reviewed."""
    stored = study.stored_review()
    earlier = [each for each in study.reviews() if each.as_of < stored.as_of]
    previous = max(earlier, key=lambda each: (each.as_of, each.number), default=None)
    now = study.current_actions(stored, take_in=take_in)
    before = study.current_actions(previous)[_COMPARED] if previous else None
    return WorkLists(now, before, study.settings, previous.as_of if previous else None)


def write_work_lists(study: Study) -> Path:
    """Write what goes to interviewers now into out/work_lists, in place of any earlier lists. Gives the page."""
    stored, folder, lists = study.stored_review(), study.out / LISTS_FOLDER, lists_in_force(study)
    table, settings = lists.table(), study.settings
    table.insert(0, "day", stored.as_of.isoformat())
    written, stems = {write_csv(folder / "all.csv", table)}, set[str]()
    if apart := table["list"].nunique() <= _MOST_FILES:
        for name, rows in table.groupby("list"):
            written.add(write_csv(folder / f"{file_stem(str(name), stems)}.csv", rows.drop(columns="list")))

    def page(blocks: Sequence[Block], opening: list[str]) -> Page:
        subtitle, footer = f"{stored.as_of:%A} {day(stored.as_of)}", f"From review {stored.number}."
        return Page(settings.name, "Work lists", subtitle, opening, blocks, footer, stored.as_of, settings.timezone)

    parts = [sheets(table, spans, stored.as_of) for spans in print_runs(lists.sizes)]
    blocks: list[Block] = [*parts[0]] if len(parts) == 1 else []
    for number, own in enumerate(parts if len(parts) > 1 else (), 1):
        written.add(path := page(own, []).write(folder / f"part-{number}.html"))
        blocks.append(Link(f"Part {number}", path.name, f"from {own[0].title} to {own[-1].title}"))
    said = sentences(
        lists.summary(waiting=bool(stored.proposed and not stored.approved)),
        apart or "There are too many lists for a CSV file each; all.csv holds them all.",
    )
    written.add(index := page([lists.overview(), *blocks], [said]).write(folder / "index.html"))
    for stale in {*folder.glob("list-*.csv"), *folder.glob("part-*.html")} - written:
        remove(stale)
    return index


Span = tuple[str, int, int]  # a list, and the first and the end of some of its rows


def print_runs(sizes: pd.Series) -> list[list[Span]]:
    """All the rows of `WorkLists.table`, in as few pages as hold them. Only a list too long for one is split."""
    runs, room = list[list[Span]](), 0
    for name, size in sizes.items():
        for first in range(0, size, _PAGE_ROWS):
            end = min(first + _PAGE_ROWS, size)
            if end - first + _HEADING_ROWS > room:
                runs.append([])
                room = _PAGE_ROWS
            runs[-1].append((str(name), first, end))
            room -= end - first + _HEADING_ROWS
    return runs


def sheets(table: pd.DataFrame, spans: Sequence[Span], as_of: date) -> list[Section]:
    """Each list on a new sheet of paper."""
    rows = table[table["list"].isin([name for name, _, _ in spans])]
    places, work, records = rows.groupby("list").indices, (rows["change"] != REMOVED).to_numpy(), []
    for name, first, end in spans:
        records.append(rows.iloc[places[name][first:end]])
    listed, made = iter(rows_of(pd.concat(records))), []
    for name, first, end in spans:
        own, attempts = list(islice(listed, end - first)), int(work[places[name]].sum())
        made.append(
            Section(name, list_tables(name, own, as_of, attempts, len(places[name]) - attempts), own_sheet=True)
        )
    return made


def list_tables(
    name: str, rows: list[dict[str, Any]], as_of: date, attempts: int, taken_off: int, link: Address | None = None
) -> list[Table]:
    """Some or all of the rows of a list that has so many of each kind."""
    work = [row for row in rows if row["change"] != REMOVED]
    removed = rows[len(work) :]
    case = Column("case_id", "Case", heads=True, link=link and (lambda row: link(row["case_id"])))
    columns = [Column("order", "Order", whole), case, *(each for each in instructions() if each.key in rows[0])]
    title, note = (
        f"{name}: {counted(attempts, 'case')} to attempt on {short_day(as_of)}",
        "Chance is that of an interview that day.",
    )
    part = f"Numbers {whole(work[0]['order'])} to {whole(work[-1]['order'])}" if 0 < len(work) < attempts else ""
    off, some = f"{name}: taken off this list, do not attempt", f"{whole(len(removed))} of {whole(taken_off)}"
    return [
        Table(title, columns, work, note, part=part),
        Table(
            off, [Column("case_id", "Case"), Column("reason", "Why")], removed, part=some * (len(removed) < taken_off)
        ),
    ]


def file_stem(name: str, taken: set[str]) -> str:
    """A name that every file system accepts and tells apart from the others."""
    stem = base = "list-" + "-".join(re.findall(r"\w+", name))[:50]
    while stem.casefold() in taken:
        stem = f"{base}-{len(taken)}" if stem == base else stem + "x"
    taken.add(stem.casefold())
    return stem
