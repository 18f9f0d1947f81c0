"""Reviews as they were made, and the decisions taken on them. Cases are stored by id."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from adaptive.errors import InputError
from adaptive.store import blobs
from adaptive.store.database import Store

_HEAD = "id, as_of, made_at, revision, settings, decisions, previous, proposed"


@dataclass(frozen=True)
class StoredReview:
    """A review as it was made. Its tables are read when first asked for, so its study must still be open then."""

    number: int
    as_of: date
    made_at: str
    revision: int
    settings_digest: str
    decisions_then: tuple[int, ...]  # the approvals and overrides that it took into account
    previous: int | None  # the review whose posterior it started from
    proposed: int
    _store: Store = field(repr=False, compare=False)

    def _column(self, name: str) -> Any:
        return self._store.value(f"select {name} from reviews where id = ?", self.number)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return json.loads(self._column("summary"))

    @cached_property
    def settings_text(self) -> str:
        return self._column("settings_text")

    @cached_property
    def actions(self) -> pd.DataFrame:
        return blobs.unpack(self._column("actions")).to_pandas()

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return blobs.unpack(self._column("estimates")).to_pandas()

    @cached_property
    def posterior(self) -> dict[str, np.ndarray]:
        return blobs.unpack_arrays(self._column("posterior"))

    def proposals(self) -> pa.Table:
        """What approving would decide; `proposal` numbers the rows."""
        return blobs.unpack(self._column("proposals"))

    def pending(self) -> pa.Table:
        """The proposals that have not been approved."""
        proposals = self.proposals()
        done = self._store.rows("select rows from decisions where review = ? and not undone", self.number)
        if not done:
            return proposals
        numbers = np.concatenate([blobs.unpack(blob)["proposal"].to_numpy() for (blob,) in done])
        return proposals.filter(~np.isin(proposals["proposal"].to_numpy(), numbers))

    @property
    def approval(self) -> str:
        """How much of it stands approved: none, part or all."""
        size = self._store.value("select sum(size) from decisions where review = ? and not undone", self.number)
        return "none" if size is None else "all" if size >= self.proposed else "part"

    @property
    def approved(self) -> bool:
        return self.approval == "all"


def find_reviews(store: Store, where: str = "true", *parameters: Any, order: str = "id desc") -> list[StoredReview]:
    found = store.rows(f"select {_HEAD} from reviews where {where} order by {order}", *parameters)
    return [
        StoredReview(number, date.fromisoformat(day), at, revision, digest, tuple(json.loads(ids)), *rest, store)  # type: ignore[call-arg]
        for number, day, at, revision, digest, ids, *rest in found
    ]


def stored_review(store: Store, number: int | None = None) -> StoredReview:
    """A review by its number, or the one made last."""
    last = store.value("select max(id) from reviews")
    if last is None:
        raise InputError("This study has not been reviewed yet. Run `adaptive review` first.")
    if number is not None and not 1 <= number <= last:
        raise InputError(f"There is no review {number}; the last is {last}. `adaptive history` lists them.")
    return find_reviews(store, "id = ?", number or last)[0]


def decisions_in_force(store: Store) -> tuple[int, ...]:
    return tuple(n for (n,) in store.rows("select id from decisions where size and not undone order by day, id"))


def decision_rows(store: Store, number: int) -> pa.Table:
    return blobs.unpack(store.value("select rows from decisions where id = ?", number))


def save_decision(store: Store, event: int, rows: pa.Table, day: date, review: int | None) -> None:
    """A decision has the number of its event in the audit trail."""
    row = {"id": event, "review": review, "day": day.isoformat(), "size": rows.num_rows, "undone": False}
    store.insert("decisions", row | {"rows": blobs.pack(rows)})
