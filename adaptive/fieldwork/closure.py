"""Which cases nobody may approach. The review, the lists, the queue and the pushes all ask here."""

from collections.abc import Sequence

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.classes import is_in
from adaptive.fieldwork.history import closing_results
from adaptive.fieldwork.labels import flagged
from adaptive.fieldwork.snapshot import Snapshot
from adaptive.settings import Settings


def barred(snapshot: Snapshot, settings: Settings) -> np.ndarray:
    """Every case that must never be approached again, whatever is ordered."""
    rules, calls, never = settings.rules, snapshot.calls, snapshot.opted_out()
    if rules.max_refusals:
        refused = calls["case"][calls["result"] == Disposition.REFUSAL]
        never |= np.bincount(refused, minlength=snapshot.size) >= rules.max_refusals
    if rules.do_not_contact:
        never |= flagged(snapshot.records.labels[rules.do_not_contact])
    return never


def ordered_to_attempt(snapshot: Snapshot, closes: Sequence[Disposition]) -> np.ndarray:
    """The cases whose latest override is to attempt. It lapses when a later call or response closes the case."""
    given, records = snapshot.decided("override"), snapshot.records
    attempt, since = np.zeros(snapshot.size, bool), np.full(snapshot.size, np.datetime64("NaT", "s"))
    attempt[given.case], since[given.case] = given.detail == "attempt", given.day
    for rows, column in ((records.calls, "result"), (records.responses, "status")) if attempt.any() else ():
        case = rows["case"].to_numpy()
        attempt[case[rows[column].isin(closes) & (rows["day"] >= since[case])]] = False
    return attempt


def closed(snapshot: Snapshot, settings: Settings) -> np.ndarray:
    """The cases that are barred, or have a closing result and no order to try again."""
    closes = closing_results(settings)
    reopened = ordered_to_attempt(snapshot, closes) & ~snapshot.responded
    return (is_in(snapshot.status, closes) & ~reopened) | barred(snapshot, settings)
