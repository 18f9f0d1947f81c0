"""Every case of the frame with what holds for it now, arranged so that a search reads no file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.fieldwork.groupings import BLANK, Grouping, is_number
from adaptive.records import is_among, positions
from adaptive.reports.briefing import Briefing
from adaptive.reports.explanation import Explainer
from adaptive.reports.fieldwork import standing_name
from adaptive.reports.trail import interventions
from adaptive.reports.work_lists import WorkLists, lists_in_force
from adaptive.results.review import Review
from adaptive.study.actions import CLOSED_SINCE

if TYPE_CHECKING:
    from adaptive.study import Study

ACTIONS = ("attempt", "hold", "stop")
_FROM_ACTIONS = ["action", "mode", "window", "reason", "appointment", "chance_by_end", "cost_by_end"]


@dataclass(frozen=True)
class CaseQuery:
    """A case must meet all of these. What is blank selects all."""

    text: str = ""  # a part of its id, or the whole name of its interviewer or of one of its groups
    where: str = ""  # a column and a group, as in region=North
    interviewer: str = ""
    state: str = ""  # open or finished
    status: str = ""
    action: str = ""  # that holds now
    advised: str = ""  # the review's action, which may await approval
    advice: str = ""  # and its reason
    part: str = ""  # of the review's proposals
    decision: str = ""  # a number in the audit trail
    case: tuple[str, ...] = ()

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}


@dataclass(frozen=True)
class CaseIndex:
    """`cases` is in the order of the day's work. Its `row` is a case's place in the actions, or -1."""

    number: int  # of the live review
    cases: pd.DataFrame  # case_id, row, interviewer, status, finished, hash, attempts_made, order, order_number
    groups: dict[str, Grouping]
    as_in_frame: frozenset[str]  # the groupings whose labels are the frame's own values
    lists: WorkLists
    explainer: Explainer
    proposals: pd.DataFrame  # each with the `place` of its case
    decided: dict[int, np.ndarray]  # the places of the cases of each decision that stands
    trail: list[dict[str, Any]]

    @classmethod
    def of(cls, study: Study) -> CaseIndex:
        stored = study.stored_review()
        brief = Briefing(study.load_review(stored.number), study)
        then = study.as_reviewed(stored)[0]  # first, since what follows can use its records
        lists, (now, standing, frame) = lists_in_force(study, take_in=False), study.cases_now()
        lists = replace(lists, actions=_compact(lists.actions))
        ids = pd.Series(frame.index, dtype="str")
        row, at = positions(ids, lists.actions["case_id"]), positions(ids, now.records.cases["case_id"])
        finished = np.append(standing["finished"], False)[at]
        first = np.lexsort((np.where(finished | (row < 0), len(ids), row), finished))
        ids, row, at, frame = ids.iloc[first].reset_index(drop=True), row[first], at[first], frame.iloc[first]
        cases, calls = pd.DataFrame({"case_id": ids, "row": row, "finished": finished[first]}), now.records.calls
        cases["status"] = (
            standing["standing"].array.add_categories("reserve").take(at, allow_fill=True, fill_value="reserve")
        )
        cases["hash"] = pd.util.hash_array(ids.to_numpy(object), categorize=False)
        cases["attempts_made"] = np.bincount(calls["case"], minlength=now.size + 1)[at]
        owner = pd.Series(now.records.cases["interviewer"].array.take(at, allow_fill=True), dtype="str")
        today = pd.Series(lists.actions["interviewer"].array.take(row, allow_fill=True), dtype="str")
        cases["interviewer"] = today.fillna(owner).fillna(_last_caller(calls, at)[cases["finished"]]).astype("category")

        decided = study.decisions_in_force()
        decided = decided.assign(place=positions(decided["case_id"], ids)).query("place >= 0")
        orders = decided[decided["kind"] == "override"].drop_duplicates("place", keep="last").set_index("place")
        orders = orders[orders["detail"] != "clear"]
        cases["order"], cases["order_number"] = orders["detail"], orders["number"]

        explainer = Explainer.of(replace(brief.review, posterior={}), then, brief.proposals)
        called = positions(now.records.cases["case_id"], explainer.ids)[calls["case"].to_numpy()]
        explainer = replace(explainer, calls=calls.assign(case=called))  # with those made since the review

        groups, reviewed = (
            {str(name): Grouping.of(values) for name, values in frame.items()},
            positions(ids, explainer.ids),
        )
        as_in_frame = set(groups)
        for name, found in explainer.groupings.items():
            if name not in groups or name in lists.settings.frame.observed or is_number(then.records.covariates[name]):
                groups[name] = Grouping(found.labels, np.append(found.code, len(found.labels) - 1)[reviewed])
                as_in_frame.discard(name)
        groups = {name: _narrow(found) for name, found in groups.items()}
        explainer = replace(explainer, groupings={name: _narrow(found) for name, found in explainer.groupings.items()})
        proposals = brief.proposals.assign(place=positions(brief.proposals["case_id"], ids)).query("place >= 0")
        proposals = proposals.astype({"part": "category"})
        by_number = {int(number): rows["place"].unique() for number, rows in decided.groupby("number")}
        _ = lists.sizes  # worked out here, and not when the first list is asked for
        parts = cases, groups, frozenset(as_in_frame), lists, explainer, proposals, by_number, interventions(brief)
        return cls(stored.number, *parts)

    @property
    def review(self) -> Review:
        return self.explainer.review

    def with_closed(self, ids: pd.Series) -> CaseIndex:
        """After results that were posted since it was made."""
        actions = self.lists.actions.copy()
        closed = is_among(actions["case_id"], ids) & (actions["action"] != "stop").to_numpy()
        if not closed.any():
            return self
        actions.loc[closed, ["action", "reason"]] = "stop", CLOSED_SINCE
        actions.loc[closed, ["mode", "window"]] = None
        cases = self.cases.assign(finished=self.cases["finished"] | self._by_case(closed))
        return replace(self, cases=cases, lists=replace(self.lists, actions=actions))

    def _by_case(self, of_actions: Any) -> np.ndarray:
        return np.append(np.asarray(of_actions), False)[self.cases["row"].to_numpy()]

    @cached_property
    def _folded_ids(self) -> pd.Series:
        return self.cases["case_id"].str.lower()

    @cached_property
    def interviewers(self) -> list[str]:
        return list(self.cases["interviewer"].array.categories)

    @cached_property
    def orders_holding(self) -> dict[int, int]:
        """By an order's number, the cases for which no later one has taken its place."""
        return {int(number): count for number, count in self.cases["order_number"].value_counts().items()}

    def group_of(self, where: str) -> tuple[str, str]:
        for name, found in self.groups.items():
            if where.startswith(f"{name}=") and (label := where[len(name) + 1 :]) in found.labels:
                return name, label
        raise InputError(f"The frame has no group {where!r}.")

    def frame_group(self, query: CaseQuery) -> dict[str, str] | None:
        """The query's group, if the frame names it in so many words."""
        name, label = self.group_of(query.where) if query.where else ("", BLANK)
        return {name: label} if name in self.as_in_frame and label != BLANK else None

    def names_like(self, text: str) -> list[tuple[str, CaseQuery]]:
        """The interviewers and groups whose names hold the text, each with its query."""
        text, own = text.lower(), self.review.settings.frame.interviewer
        found = [(name, CaseQuery(interviewer=name)) for name in self.interviewers if text in name.lower()]
        for name, groups in self.groups.items():
            labels = [label for label in groups.labels[:-1] if text in label.lower()] if name != own else []
            found += [(label, CaseQuery(where=f"{name}={label}")) for label in labels]
        return found

    def understood(self, query: CaseQuery) -> CaseQuery:
        """A text that names one interviewer or one group, and no case, means that one."""
        text = query.text.lower()
        exact = [named.given for name, named in self.names_like(text) if name.lower() == text] if text else []
        if len(exact) != 1 or exact[0].keys() & query.given.keys() or (self._folded_ids == text).any():
            return query
        return replace(query, text="", **exact[0])

    def find(self, query: CaseQuery) -> np.ndarray:
        """Places in `cases`. One whose id is the very text comes first."""
        cases, chosen = self.cases, np.ones(len(self.cases), bool)
        for name in {"interviewer", "status"} & query.given.keys():
            chosen &= (cases[name] == query.given[name]).to_numpy()
        if query.where:
            name, label = self.group_of(query.where)
            chosen &= self.groups[name].code == self.groups[name].labels.index(label)
        if query.state:
            chosen &= cases["finished"].to_numpy() == (query.state == "finished")
            chosen &= (cases["status"] != "reserve").to_numpy()
        if query.action:
            chosen &= self._by_case(self.lists.actions["action"] == query.action) & ~cases["finished"].to_numpy()
        for column, wanted in {"action": query.advised, "reason": query.advice}.items():
            if wanted:
                still_open = (self.lists.actions["reason"] != CLOSED_SINCE).to_numpy()
                chosen &= self._by_case((self.review.actions[column] == wanted).to_numpy() & still_open)
        if query.part:
            chosen &= self._among(self.proposals["place"][self.proposals["part"] == query.part])
        if query.decision:
            chosen &= self._among({str(n): places for n, places in self.decided.items()}.get(query.decision, []))
        if query.case:
            chosen &= cases["case_id"].isin(query.case).to_numpy()
        if not (text := query.text.lower()):
            return np.flatnonzero(chosen)
        fits = self._folded_ids.str.contains(text, regex=False).to_numpy().copy()
        for name, named in self.names_like(text):
            if name.lower() == text:
                fits[self.find(named)] = True
        places = np.flatnonzero(chosen & fits)
        return places[np.argsort((self._folded_ids != text).to_numpy()[places], kind="stable")]

    def _among(self, places: Any) -> np.ndarray:
        found = np.zeros(len(self.cases), bool)
        found[np.asarray(places, int)] = True
        return found

    def with_actions(self, places: np.ndarray, columns: Sequence[str]) -> pd.DataFrame:
        rows, actions = self.cases.iloc[places], self.lists.actions
        rows = rows.assign(row=rows["row"].where(~rows["finished"] | (rows["status"] == "barred"), -1))
        row = rows["row"].to_numpy()
        return rows.assign(
            **{name: actions[name].array.take(row, allow_fill=True) for name in columns if name in actions}
        )

    def rows(self, places: np.ndarray) -> pd.DataFrame:
        """These cases as they are shown, with their actions and what is proposed for them."""
        rows = self.with_actions(places, _FROM_ACTIONS)
        rows["advice"] = self.review.actions["reason"].array.take(rows["row"].to_numpy(), allow_fill=True)
        proposed = self.proposals[self._among(places)[self.proposals["place"].to_numpy()]]
        words = (proposed["what"] + np.where(proposed["pending"], " (proposed)", " (approved)")).set_axis(
            proposed["place"]
        )
        turn, proposal = words.groupby(level=0).cumcount().to_numpy(), pd.Series("", rows.index, "str")
        for each in np.unique(turn):
            proposal += ("; " * bool(each) + words[turn == each]).reindex(rows.index, fill_value="")
        drawn = proposed[proposed["kind"] == "draw"].drop_duplicates("place").set_index("place")["probability"]
        status = rows["status"].cat.rename_categories(standing_name)
        return rows.assign(status=status, proposal=proposal, probability=drawn.reindex(rows.index))

    def described(self, query: CaseQuery) -> dict[str, str]:
        """Its conditions in words, by what each is about."""
        name, label = self.group_of(query.where) if query.where else ("", "")
        known = query.status in self.cases["status"].array.categories
        said = {
            name: label,
            "interviewer" if name != "interviewer" else "today's interviewer": query.interviewer,
            "work": query.state,
            "status": standing_name(query.status).lower() if known else query.status,
            "action": query.action,
            "advice": ": ".join(filter(None, [query.advised, query.advice.rstrip(".")])),
            "proposal": query.part,
            "decision": query.decision,
        }
        return {about: value for about, value in said.items() if value}


def _compact(actions: pd.DataFrame) -> pd.DataFrame:
    """The index is copied from the worker that makes it, so its size is time."""
    labels = {"action": "stop", "reason": CLOSED_SINCE}  # which `with_closed` gives
    kinds = {
        name: pd.CategoricalDtype(sorted({*actions[name].dropna().unique(), more})) for name, more in labels.items()
    }
    return actions.astype(kinds)


def _narrow(groups: Grouping) -> Grouping:
    return Grouping(groups.labels, groups.code.astype(np.min_scalar_type(len(groups.labels))))


def _last_caller(calls: pd.DataFrame, cases: np.ndarray) -> pd.Series:
    last = calls[["case", "interviewer"]].dropna().drop_duplicates("case", keep="last").set_index("case")
    return last["interviewer"].reindex(cases).astype("str").reset_index(drop=True)
