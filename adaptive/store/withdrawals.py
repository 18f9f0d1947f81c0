"""What becomes of the rows that a new copy lacks: they are kept, withdrawn, or asked about.

History does not erode. A row goes when the user says so, or when the same record stands elsewhere.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.intake import copies, stored
from adaptive.intake.keys import among, combined
from adaptive.intake.times import NO_TIME
from adaptive.store.ledger import Difference
from adaptive.store.sources import IncomingRows, RecordSource

SHRINK_SHARE = 0.1
_FEW, _TAIL = 2, 5  # lacking a few rows is routine; so is lacking fewer than _TAIL from the end


class UnconfirmedWithdrawal(InputError):
    """A new copy lacks rows of the last one, and only the user knows whether they are meant to go."""

    def __init__(self, message: str, questions: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.questions = questions or {}  # by source, what is lacking


@dataclass(frozen=True)
class CopyComparison:
    """A delivery beside what its source held. The masks are over the difference's stale rows."""

    delivery: IncomingRows
    before: RecordSource
    difference: Difference
    same_settings: bool
    elsewhere: Callable[[np.ndarray], pa.Table]  # the rows that other sources will hold under some keys

    @cached_property
    def _old(self) -> pd.DataFrame:
        return copies.identities(self.difference.stale)

    @cached_property
    def _new(self) -> pd.DataFrame:
        return copies.identities(self.difference.fresh)

    @cached_property
    def _first(self) -> np.datetime64:
        times = np.asarray(self.delivery.batch.columns.get("time", [NO_TIME]))
        return np.fmin.reduce(times) if len(times) else NO_TIME

    @cached_property
    def partner(self) -> np.ndarray:
        """The fresh row that takes each stale row's place, or -1."""
        if not self.difference.stale.num_rows:
            return np.zeros(0, int)
        delivery, day, first_day = self.delivery, self._old["day"].to_numpy(), self._first.astype("M8[D]")
        entire, early = delivery.whole and not delivery.rolling, day < first_day
        mistyped = entire and early.sum() == 1 < self.difference.held  # no window loses just one row
        complete = entire | (delivery.whole & (day > first_day))
        return copies.partners(delivery.kind, self._old, self._new, spanned=~early | mistyped, complete=complete)

    @cached_property
    def corrected(self) -> np.ndarray:
        """The keys of the fresh rows that change a record."""
        paired, stale, fresh = self.partner >= 0, self.difference.stale, self.difference.fresh
        differs = stale["row_digest"].to_numpy()[paired] != fresh["row_digest"].to_numpy()[self.partner[paired]]
        return fresh["key"].to_numpy()[self.partner[paired][differs]]

    @cached_property
    def lacking(self) -> np.ndarray:
        """The rows for which neither this copy nor another source has a row."""
        lacking, delivery = self.partner < 0, self.delivery
        if not delivery.whole or not lacking.any() or (delivery.rolling and not delivery.retired):
            return lacking
        rows = self.difference.stale.filter(lacking)
        others = self.elsewhere(rows["key"].to_numpy())
        moved = among(rows["row_digest"].to_numpy(), others["row_digest"].to_numpy())
        if delivery.retired and (delivery.kind != "responses" or _answered(rows) <= _answered(others)):
            old, new = self._old[lacking], copies.identities(others)
            moved = copies.partners(delivery.kind, old, new, spanned=delivery.kind != "calls", complete=False) >= 0
        lacking[lacking] = ~moved
        return lacking

    @cached_property
    def _rolled_off(self) -> np.ndarray:
        """The lacking rows that are older than all of this copy's."""
        time, batch = self._old["time"].to_numpy(), self.delivery.batch
        if self.delivery.kind == "responses" and "time" not in batch.columns and len(batch):
            # Undated answers are exported in the order in which they came.
            window = not self._lacks_its_end or self.lacking.sum() == self.difference.held
            return self.lacking & (self.delivery.rolling or (self.delivery.is_file and window))
        if self.delivery.rolling and np.isnat(self._first) and self.delivery.kind != "frame":
            return self.lacking & (not self.delivery.retired)
        return self.lacking & (time <= self._first) & (self.lacking & (time < self._first)).any()

    @cached_property
    def _lacks_its_end(self) -> bool:
        last = self.before.last_key
        return last is not None and np.uint64(last) in self._old["key"].to_numpy()[self.lacking]

    @cached_property
    def _reread(self) -> bool:
        """Only study.toml has changed, so what is lacking is what it now leaves out or reads another way."""
        same = self.delivery.fingerprint is not None and self.delivery.fingerprint == self.before.fingerprint
        return same and not self.before.lacking

    @cached_property
    def _maybe_corrected(self) -> np.ndarray:
        """The lacking rows that a new row may be meant to replace. To keep both would count a record twice."""
        added = np.setdiff1d(np.arange(len(self._new)), self.partner)
        doubted = self.lacking & ~(self._rolled_off & self.delivery.rolling & self.same_settings)
        old, new = self._old.assign(rolled_off=self._rolled_off)[doubted], self._new.iloc[added]
        if not len(old) or not len(new):
            return np.zeros(len(doubted), bool)
        kind, stale, fresh = self.delivery.kind, self.difference.stale, self.difference.fresh.take(added)
        if kind == "frame":
            ids, others = (stored.loosely(rows["case_id"]) for rows in (stale, fresh))
            return doubted & pc.is_in(ids, others.combine_chunks()).to_numpy()
        found = among(self._old["key"].to_numpy(), new["key"].to_numpy())
        if kind == "responses":
            names = stored.answer_columns(fresh)
            before, now = (
                combined([stored.times(r, "time"), *(stored.text(r, n) for n in names)]) for r in (stale, fresh)
            )
            return doubted & (found | among(before, now))
        pairs = old.reset_index().merge(new[["case", "time", "day"]], on="case", suffixes=("", "_new"))
        backdated = ~(pairs["time_new"] > self._latest_held) | pairs["time"].isna()
        same_clock = pairs["time"] - pairs["day"] == pairs["time_new"] - pairs["day_new"]
        near = (pairs["day"] == pairs["day_new"]) | (backdated & (same_clock | ~pairs["rolled_off"]))
        found[pairs["index"][near]] = True
        other_case = self._old["clocked"] & self._old["time"].isin(new["time"]) & ~self._rolled_off
        return doubted & (found | other_case.to_numpy())

    @property
    def _latest_held(self) -> np.datetime64:
        batch = self.delivery.batch
        repeated = np.asarray(batch.columns["time"])[~among(batch.keys, self._new["key"].to_numpy())]
        return np.fmax.reduce(np.concatenate([repeated, self._old["time"].to_numpy()]))

    @cached_property
    def withdrawn(self) -> np.ndarray:
        """The lacking rows that go, provided that there is no `question`."""
        delivery = self.delivery
        if not delivery.whole or not self.lacking.any():
            return self.lacking & among(self.difference.stale["key"].to_numpy(), delivery.withdraw)
        if delivery.confirmed:
            return self._at_stake
        if delivery.keep or ((delivery.rolling or delivery.is_file) and not self._reread):
            return np.zeros_like(self.lacking)
        return self.lacking & ~(self._rolled_off & delivery.pulled)

    @property
    def _at_stake(self) -> np.ndarray:
        """What confirming withdraws. Rows that have rolled off a rolling export are never among them."""
        return self.lacking & (~self._rolled_off | self._maybe_corrected) if self.delivery.rolling else self.lacking

    @property
    def kept(self) -> np.ndarray:
        return self.lacking & ~self.withdrawn

    @property
    def question(self) -> str | None:
        """Why the user must say what is to become of the lacking rows, if so."""
        delivery, before, held = self.delivery, self.before, self.difference.held
        if not delivery.whole or delivery.confirmed or delivery.keep or not self.lacking.any():
            return None
        inside, many = (self.lacking & ~self._rolled_off).sum(), max(_FEW, SHRINK_SHARE * held)
        newly = held - len(delivery.batch) if self._reread else min(inside, self.lacking.sum() - before.lacking)
        broken_off = before.ends_cleanly and not delivery.batch.ends_cleanly
        why = None
        if not delivery.is_file:
            lost = before.unconfirmed + self.withdrawn.sum()
            if self.withdrawn.any() and (lost > many or not len(delivery.batch)):
                why = "so it may be only part of the record"
                why += f", and {before.unconfirmed:,} have gone on earlier days" * bool(before.unconfirmed)
        elif not self._reread and self._maybe_corrected.any():
            why = "and has new rows that may be corrections of them"
        elif newly > 0 and not self.same_settings and not self._reread and not delivery.retired:
            why = "and study.toml has changed too"
        elif delivery.rolling and not self._reread:
            why = "so it may be cut short" if newly > 0 and self._lacks_its_end and broken_off else None
        elif newly > 0 and (
            newly > many or not len(delivery.batch) or (self._lacks_its_end and (newly >= _TAIL or broken_off))
        ):
            why = "so it may be cut short or only part of the record"
        elif newly > 0 and delivery.kind == "frame" and not self._reread:
            why = "and their cases would leave the sample"
        if why is None:
            return None
        ids = self.difference.stale["case_id"].filter(self._at_stake).unique()
        name = f"The {delivery.kind} without {delivery.name} lack" if delivery.retired else f"{delivery.name} lacks"
        return (
            f"{name} {self._at_stake.sum():,} of the {held:,} rows that it had before "
            f"(of {', '.join(ids[:3].to_pylist())}{', ...' * (len(ids) > 3)}), {why}."
        )


def _answered(rows: pa.Table) -> set[str]:
    return {name for name in stored.answer_columns(rows) if rows[name].null_count < rows.num_rows}


def ask(questions: Sequence[tuple[IncomingRows, str]]) -> UnconfirmedWithdrawal:
    """One message for all the files, since they are taken in together or not at all."""
    deliveries = [delivery for delivery, _ in questions]
    keeping = "; if they still count, run it with --keep in place of --confirm" * deliveries[0].is_file
    said = [text for _, text in questions]
    said.append(
        "Nothing was taken in or withdrawn. Export it again in full; or, if those rows were meant to go, "
        f"withdraw them with {confirming(deliveries)}{keeping}."
    )
    if tables := [f"[{kind}]" for kind in dict.fromkeys(d.kind for d in deliveries if not d.rolling)]:
        said.append(
            f"If each export holds only the latest rows, first set rolling = true under {' and '.join(tables)}."
        )
    return UnconfirmedWithdrawal(" ".join(said), {delivery.name: text for delivery, text in questions})


def confirming(deliveries: Sequence[IncomingRows]) -> str:
    options = " ".join(dict.fromkeys(f'--confirm "{delivery.name}"' for delivery in deliveries))
    return f"`adaptive intake DIR {options}`" if deliveries[0].is_file else "the option to confirm"
