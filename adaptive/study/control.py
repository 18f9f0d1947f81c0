"""The manager's say: approving all or part of a review, overriding it, and undoing either."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError, suggestion
from adaptive.intake.results import UNLISTED, any_of
from adaptive.intake.sample import Sample
from adaptive.records import DECISION_COLUMNS, table
from adaptive.settings import Settings
from adaptive.store import blobs
from adaptive.store.database import Store, now
from adaptive.store.reviews import StoredReview, decision_rows, decisions_in_force, find_reviews, save_decision
from adaptive.study.keeper import Plan, settings_digest

if TYPE_CHECKING:
    from adaptive.review import Review

Group = Mapping[str, str | Sequence[str]]  # frame columns, and the values that a case must have in each

OVERRIDES = ("attempt", "hold", "stop", "clear")
# The parts in which a review can be approved, and the kinds of decision in each. A treatment needs its control.
PARTS = {"subsample": ("draw",), "stop": ("stop", "resume"), "release": ("release",),
         "treatment": ("treatment", "control")}  # fmt: skip
_TYPES = {"datetime64[s]": pa.timestamp("s"), "str": pa.string(), "float64": pa.float64(), "bool": pa.bool_()}


class StaleReview(InputError):
    """The review no longer describes the study, so it cannot be approved."""


@dataclass(frozen=True)
class Decision:
    """An approval or an override. `number` is its place in the audit trail, and None if nothing was left to do."""

    number: int | None
    kind: str
    day: date
    review: int | None
    counts: dict[str, int]  # cases, by what was decided


def by_case_id(decisions: pd.DataFrame, ids: pd.Series) -> pa.Table:
    """A table of DECISION_COLUMNS as it is stored."""
    case = decisions["case"].to_numpy()
    columns = {"proposal": pa.array(np.arange(len(case))), "case_id": pa.array(ids.array).take(case).cast(pa.string())}
    for name, dtype in list(DECISION_COLUMNS.items())[1:]:
        columns[name] = pa.array(decisions[name], from_pandas=True).cast(_TYPES[dtype])
    return pa.table(columns)


def save_review(
    store: Store, review: "Review", plan: Plan, decisions: tuple[int, ...], previous: StoredReview | None
) -> None:
    proposals = _packed_proposals(review)
    row = {
        "as_of": review.as_of.isoformat(),
        "made_at": now(),
        "revision": review.revision,
        "settings": plan.digest,
        "decisions": json.dumps(decisions),
        "previous": previous.number if previous else None,
        "proposed": len(review.proposals),
        "proposals_digest": hashlib.sha256(proposals).hexdigest(),
        "settings_text": plan.text,
        "summary": json.dumps(review.summary),
        "proposals": proposals,
        "estimates": blobs.pack(blobs.arrow(review.estimates)),
        "posterior": blobs.pack_arrays(review.posterior),
        "actions": blobs.pack(blobs.arrow(review.actions)),
    }
    with store.writing():
        if store.value("select 1 from events where kind = 'erase' and revision > ? limit 1", review.revision):
            raise StaleReview("A case was erased while this review was being made. Review again.")
        number = store.insert("reviews", row)
        store.log("review", {"review": number, "as_of": row["as_of"], "actions": review.summary.get("actions")})


def _packed_proposals(review: "Review") -> bytes:
    return blobs.pack(by_case_id(review.proposals, review.snapshot.frame_ids))


def saved_as(store: Store, review: "Review") -> StoredReview:
    """The stored form of a review that `Study.review` returned."""
    found = find_reviews(
        store,
        "as_of = ? and revision = ? and settings = ? and proposals_digest = ?",
        review.as_of.isoformat(),
        review.revision,
        settings_digest(review.settings),
        hashlib.sha256(_packed_proposals(review)).hexdigest(),
    )
    if not found:
        raise InputError("That review was not made by this study, or was altered since. Review again, then approve.")
    return found[0]


def approve(
    store: Store, review: StoredReview, plan: Plan, parts: Collection[str], cases: pa.Array | None, note: dict[str, Any]
) -> Decision:
    """Record the proposals of these parts and cases; all of them if neither is given."""
    for part in set(parts) - PARTS.keys():
        raise InputError(f"A review has no part {part!r}. {suggestion(part, PARTS)}")
    with store.writing():
        _require_current(store, review, plan)
        rows = review.pending()
        if parts:
            rows = rows.filter(pc.is_in(rows["kind"], pa.array([kind for part in parts for kind in PARTS[part]])))
        if cases is not None:
            rows = rows.filter(pc.is_in(rows["case_id"], cases))
        if not rows.num_rows and (review.proposed or review.approved):
            return Decision(None, "approval", review.as_of, review.number, {})
        later = store.value("select max(day) from decisions where size and review and not undone") or ""
        if rows.num_rows and later > review.as_of.isoformat():
            raise StaleReview(
                f"This review looks back to {review.as_of}, and decisions of {later} stand approved. "
                "Review the present day and approve that, or undo the later decisions first."
            )
        counts = _counts(rows)
        detail = {"review": review.number, "as_of": review.as_of.isoformat(), "counts": counts, "parts": list(parts)}
        event = store.log("approval", detail | {"group": note["group"]}, user=note["user"])
        save_decision(store, event, rows, review.as_of, review.number)
    return Decision(event, "approval", review.as_of, review.number, counts)


def _require_current(store: Store, review: StoredReview, plan: Plan) -> None:
    own = {number for (number,) in store.rows("select id from decisions where review = ?", review.number)}
    changes = {
        "The records have": store.revision != review.revision,
        "study.toml has": plan.digest != review.settings_digest,
        "Approvals or overrides have": set(decisions_in_force(store)) - own != set(review.decisions_then),
    }
    for what, changed in changes.items():
        if changed:
            raise StaleReview(
                f"{what} changed since review {review.number} (as of {review.as_of}) was made, so nothing was "
                "approved. Review again, and approve that."
            )


def _counts(rows: pa.Table) -> dict[str, int]:
    names = {("draw", True): "kept in a subsample", ("draw", False): "dropped by a subsample", "stop": "stopped",
             "resume": "resumed", "release": "released", ("treatment", True): "given a treatment",
             ("control", True): "in the control group", ("treatment", False): "not given a treatment",
             ("control", False): "outside the control group"}  # fmt: skip
    counts: dict[str, int] = {}
    for chosen in (True, False) if rows.num_rows else ():
        for found in rows["kind"].filter(pc.equal(rows["chosen"], chosen)).value_counts().to_pylist():
            name = names.get((found["values"], chosen)) or names.get(found["values"], found["values"])
            counts[name] = counts.get(name, 0) + found["counts"]
    return counts


def select(sample: Sample, cases: Sequence[str], group: Group | None) -> np.ndarray:
    """The positions of the cases that are named, or are in the group; given both, of those that are both."""
    chosen = np.full(len(sample.ids), not len(cases))
    ids = [str(case).strip() for case in cases]
    place = sample.positions(pa.array(ids, pa.string()))
    if unknown := [case for case, at in zip(ids, place, strict=True) if at < 0]:
        raise InputError(f"The frame has no case {', '.join(map(repr, unknown[:10]))}. Ids must match exactly.")
    chosen[place] = True
    for name, values in (group or {}).items():
        if not sample.text.matches(name):
            raise InputError(f"study.toml names no frame column {name!r}. {suggestion(name, sample.text.header)}")
        column = sample.text.column(name)
        within = np.zeros(len(column.levels), bool)
        for value in map(str, values if isinstance(values, list | tuple) else [values]):
            if not (fits := any_of([value]).find_all(column) != UNLISTED).any():
                raise InputError(f"No case has {name} = {value!r}. {suggestion(value, column.levels.to_pylist())}")
            within |= fits
        chosen &= within[column.codes]
    if not chosen.any():
        raise InputError("No case meets all of these conditions.")
    return np.flatnonzero(chosen)


def override(
    store: Store, sample: Sample, settings: Settings, cases: np.ndarray, day: date, order: dict[str, Any]
) -> Decision:
    """`order` holds the action, mode, window and reason, and the group and user for the audit trail."""
    action = order["action"]
    if action not in OVERRIDES:
        raise InputError(f"An override cannot be {action!r}. {suggestion(action, OVERRIDES)}")
    if not order["reason"].strip():
        raise InputError("An override needs a reason, which goes into the audit trail.")
    for key, known in (("mode", settings.modes), ("window", settings.windows)):
        if order[key] and action != "attempt":
            raise InputError(f"A {key} goes only with the action attempt.")
        if order[key] and order[key] not in known:
            raise InputError(f"study.toml has no {key} {order[key]!r}. {suggestion(order[key], known)}")
    asked = {key: order[key] for key in ("mode", "window", "reason")}
    rows = table(DECISION_COLUMNS, case=cases, day=np.datetime64(day, "s"), kind="override", detail=action, **asked)
    with store.writing():
        detail = {key: value for key, value in order.items() if key != "user"}
        event = store.log("override", detail | {"day": day.isoformat(), "cases": len(cases)}, user=order["user"])
        save_decision(store, event, by_case_id(rows, sample.cases["case_id"]), day, None)
    return Decision(event, "override", day, None, {action: len(cases)})


def undo(store: Store, number: int | None, user: str | None) -> Decision:
    with store.writing():
        standing = {
            row[0]: row[1:] for row in store.rows("select id, review, day, size from decisions where not undone")
        }
        if not standing or (number is not None and number not in standing):
            which = "" if number is None else f" numbered {number}"
            raise InputError(f"No approval or override{which} is in force. `adaptive history` lists them.")
        number = number or max(standing)
        review, day, size = standing[number]
        # A later draw was made among the cases that this one kept, and its probabilities assume so.
        later = store.value("select max(id) from decisions where size and not undone and review > ?", review)
        if later and size:
            raise InputError(f"Approval {later} builds on approval {number}. Undo the later one first.")
        store.rows("update decisions set undone = true where id = ?", number)
        kind = "approval" if review else "override"
        store.log("undo", {"undone": number, "was": kind}, user=user)
    return Decision(number, kind, date.fromisoformat(day), review, {"undone": size})


def current_actions(store: Store, review: StoredReview) -> pd.DataFrame:
    """The review's actions, less what awaits approval, and with any hold or stop ordered since."""
    actions = review.actions.astype({"action": "str", "reason": "str"})
    ids, waiting = actions["case_id"], np.ones(len(actions), bool)
    if review.approval != "none":
        waiting = ids.isin(review.pending()["case_id"].to_pylist()).to_numpy()
    interim = actions.pop("until_approved").astype("str")
    differs = waiting & (interim != actions["action"])
    actions.loc[differs, "action"] = interim[differs]
    actions.loc[differs, "reason"] = "Carry on as before: the review's proposal for this case has not been approved."
    if "treatment" in actions and len(pending := review.pending().filter(pc.field("kind") == "treatment")):
        actions["treatment"] = actions["treatment"].mask(ids.isin(pending["case_id"].to_pylist()))
    overrides = store.rows("select id from decisions where review is null and not undone order by id")
    if since := [decision_rows(store, number) for (number,) in overrides if number not in review.decisions_then]:
        orders = pa.concat_tables(since).to_pandas().drop_duplicates("case_id", keep="last").set_index("case_id")
        orders = orders[orders["detail"].isin(["hold", "stop"])]
        ordered = ids.isin(orders.index)
        actions.loc[ordered, "action"] = orders["detail"].loc[ids[ordered]].to_numpy()
        actions.loc[ordered, "reason"] = "Override: " + orders["reason"].loc[ids[ordered]].to_numpy(object)
    for name in ("mode", "window"):
        actions[name] = actions[name].where(actions["action"] == "attempt")
    return actions
