"""What goes to interviewers now: a review's actions, less what awaits approval or has been overtaken."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot, closure
from adaptive.fieldwork.households import what_is_due
from adaptive.records import is_among, positions
from adaptive.results.review import DaysWork, Review
from adaptive.settings import Settings
from adaptive.store import decisions
from adaptive.store.database import Store
from adaptive.store.reviews import StoredReview
from adaptive.study.records import default_day

CLOSED_SINCE = "Closed since the review."


@dataclass(frozen=True)
class Overtaken:
    """What all the records, today's included, say of some cases of a review."""

    closed: np.ndarray  # or no longer in the sample
    booked: np.ndarray  # has made an appointment since the review's morning

    @classmethod
    def of(cls, actions: pd.DataFrame, as_of: date, whole: Snapshot, settings: Settings) -> Overtaken:
        case = positions(actions["case_id"], whole.records.cases["case_id"])
        booked = (whole.status == Disposition.APPOINTMENT) & (whole.last_worked >= np.datetime64(as_of, "s"))
        closed = (case < 0) | closure.closed(whole, settings)[case]
        return cls(closed, booked[case] & ~closed)


def without_closed(review: Review, whole: Snapshot, settings: Settings) -> Review:
    """Take the cases that have closed since the review's morning off its actions."""
    actions = open_actions(review.actions, review.as_of, whole, settings)
    if len(actions) == len(review.actions):
        return review if actions is review.actions else replace(review, actions=actions)
    return with_actions(review, actions)


def with_actions(review: Review, actions: pd.DataFrame) -> Review:
    """With its accounts counted again."""
    before, listed = review.accounts, review.actions[review.actions["action"] == "attempt"]
    attempts = actions[actions["action"] == "attempt"]

    def left(column: str) -> float:
        return float(attempts[column].sum() / (listed[column].sum() or 1))

    today = DaysWork(
        modes={name: int((attempts["mode"] == name).sum()) for name in before.today.modes},
        needing_approval=int((actions["action"] != actions["until_approved"]).sum()),
        attempts=before.today.attempts * len(attempts) / max(len(listed), 1),
        interviews=before.today.interviews * left("chance_today"),
        cost=before.today.cost * left("cost_today"),
    )
    counts = {name: int((actions["action"] == name).sum()) for name in before.actions}
    return replace(review, actions=actions, accounts=replace(before, actions=counts, today=today))


def open_actions(actions: pd.DataFrame, as_of: date, whole: Snapshot, settings: Settings) -> pd.DataFrame:
    """A case that the review stops in any event keeps its row, and its reason.

    Once fieldwork is over, a review of a day before the last record is a replay, which must not see its future.
    """
    later = any(
        (rows["day"].to_numpy("M8[D]") > np.datetime64(as_of)).any()
        for rows in (whole.records.calls, whole.records.responses)
    )
    if later and default_day(settings) > settings.end:
        return actions
    actions = _as_now_due(actions, whole, settings)
    gone = Overtaken.of(actions, as_of, whole, settings).closed & ~_stopped(actions)
    return actions[~gone].reset_index(drop=True) if gone.any() else actions


def _as_now_due(actions: pd.DataFrame, whole: Snapshot, settings: Settings) -> pd.DataFrame:
    """Since the review, a household may have been screened, and a person interviewed or have opted out."""
    if not (settings.screener or settings.has_roster):
        return actions
    return actions.assign(**what_is_due(whole, settings, positions(actions["case_id"], whole.records.cases["case_id"])))


def _stopped(actions: pd.DataFrame) -> np.ndarray:
    return ((actions["action"] == "stop") & (actions["until_approved"] == "stop")).to_numpy()


def _text(labels: pd.Series) -> pd.Series:
    """`astype` would make a Python string for each row."""
    return pd.Series(labels.cat.categories.astype("str").array.take(labels.array.codes, allow_fill=True), labels.index)


def current_actions(store: Store, review: StoredReview, whole: Snapshot | None, settings: Settings) -> pd.DataFrame:
    """The review's actions, less what awaits approval, with any hold or stop ordered since or due by `whole`."""
    actions = review.actions.assign(**{name: _text(review.actions[name]) for name in ("action", "reason")})
    ids, waiting, pending = actions["case_id"], np.ones(len(actions), bool), review.pending()
    if review.approval != "none":
        waiting = is_among(ids, pending["case_id"].to_pandas())
    interim = _text(actions.pop("until_approved"))
    differs = waiting & (interim != actions["action"])
    actions.loc[differs, "action"] = interim[differs]
    actions.loc[differs, "reason"] = "Carry on as before: the review's proposal for this case has not been approved."
    if "treatment" in actions and len(pending := pending.filter(pc.equal(pending["kind"], "treatment"))):
        actions["treatment"] = actions["treatment"].mask(is_among(ids, pending["case_id"].to_pandas()))
    since = Overtaken.of(actions, review.as_of, whole, settings) if whole else None
    if whole:
        actions = _as_now_due(actions, whole, settings)
    if since:
        spared = since.booked & (actions["action"] == "stop") & ~actions["reason"].str.startswith("Override")
        actions.loc[spared, ["action", "reason"]] = "hold", "Not stopped, since it has an appointment."
    later = [
        each.number
        for each in decisions.standing(store)
        if not each.review and each.number not in review.decisions_then
    ]
    if later:
        orders = pa.concat_tables([decisions.decision_rows(store, number) for number in later]).to_pandas()
        orders = orders[orders["kind"] == "override"].drop_duplicates("case_id", keep="last").set_index("case_id")
        orders = orders[orders["detail"].isin(["hold", "stop"])]
        ordered = is_among(ids, orders.index.to_series())
        actions.loc[ordered, "action"] = orders["detail"].loc[ids[ordered]].to_numpy()
        actions.loc[ordered, "reason"] = "Override: " + orders["reason"].loc[ids[ordered]].to_numpy(object)
    if since:
        actions.loc[since.closed & (actions["action"] != "stop"), ["action", "reason"]] = "stop", CLOSED_SINCE
    for name in {"mode", "window"} | ({"treatment"} & set(actions)):
        actions[name] = actions[name].where(
            actions["action"] != "stop" if name == "treatment" else actions["action"] == "attempt"
        )
    return actions
