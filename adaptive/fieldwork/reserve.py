"""Reserve sample: cases in the frame that are not in the sample until their batch is released."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.fieldwork.labels import NO, per_case, require_levels
from adaptive.fieldwork.subsets import only_cases, renumbered
from adaptive.records import Records
from adaptive.settings.sampling import Reserve
from adaptive.spelling import fold


@dataclass(frozen=True)
class HeldBack:
    """Positions are those of the whole frame."""

    ids: pd.Series  # of the whole frame
    in_sample: np.ndarray  # the position of each case of the sample
    batches: dict[str, np.ndarray]  # the cases not released, in the order of release
    due: list[str]  # batches whose release is approved, and takes effect tomorrow
    strays: int  # reserve cases that were worked although their batch is not released


def hold_back(
    records: Records, decisions: pd.DataFrame, reserve: Reserve, as_of: date
) -> tuple[Records, pd.DataFrame, HeldBack]:
    """Leave out the cases that are not released, and weight the others up for them within strata."""
    column, morning = records.labels[reserve.column], np.datetime64(as_of, "s")
    main = NO | set(map(fold, reserve.main))
    spelt = {fold(str(level)): str(level) for level in column.array.categories.tolist()}
    names = sorted(spelt.keys() - main, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))
    place = {name: k for k, name in enumerate(names)}
    batch = per_case(column, lambda level: place.get(fold(level), len(names)))
    require_levels(column, [name for name, day in reserve.released.items() if day <= as_of], "[reserve] released")

    worked = np.zeros(len(batch), bool)
    for rows in (records.calls, records.responses):
        worked[rows["case"].to_numpy()[rows["day"].to_numpy() < morning]] = True
    # A batch that is mostly in the field has been released, whether or not anyone said so.
    released = 2 * np.bincount(batch, worked, len(names) + 1) > np.bincount(batch, minlength=len(names) + 1)
    released[[-1, *(place.get(fold(name), -1) for name, day in reserve.released.items() if day <= as_of)]] = True
    approved = decisions[decisions["kind"] == "release"]
    inside = released[batch]
    inside[approved["case"][approved["day"] < morning]] = True
    strays, inside = int((worked & ~inside).sum()), inside | worked
    if not inside.any():
        raise InputError(
            f"Every case is reserve sample by its {reserve.column}. "
            f"List the main sample's values as [reserve] main; the column has {', '.join(list(spelt.values())[:10])}."
        )

    waiting = np.flatnonzero(~inside)
    batches = {spelt[names[k]]: waiting[rows] for k, rows in pd.Series(waiting).groupby(batch[waiting]).indices.items()}
    due = [spelt[names[k]] for k in np.unique(batch[np.intersect1d(approved["case"], waiting)])]
    held = HeldBack(records.cases["case_id"], np.flatnonzero(inside), batches, due, strays)
    if inside.all():
        return records, decisions, held
    return _weighted_up(records, inside), renumbered(decisions, inside), held


def _weighted_up(records: Records, inside: np.ndarray) -> Records:
    stratum, weight = records.cases["stratum"].array.codes, records.cases["weight"].to_numpy()
    whole, fielded = np.bincount(stratum, weight), np.bincount(stratum, weight * inside)
    cases = records.cases.assign(weight=weight * (whole / np.where(fielded > 0, fielded, 1))[stratum])
    part = only_cases(replace(records, cases=cases), inside)
    used = {name: part.cases[name].cat.remove_unused_categories() for name in ("stratum", "cluster")}
    return replace(part, cases=part.cases.assign(**used))
