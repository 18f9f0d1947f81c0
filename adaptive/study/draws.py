"""An approved draw is never dropped in silence. It follows a respelled id or a new name, or the user is told."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from adaptive.errors import InputError
from adaptive.fieldwork import Snapshot
from adaptive.intake.notices import examples
from adaptive.intake.sample import Sample
from adaptive.intake.stored import loosely
from adaptive.phrases import counted
from adaptive.records import DECISION_COLUMNS, is_among, table
from adaptive.settings import Settings, parse_settings
from adaptive.store import decisions
from adaptive.store.database import Store

BY_LOT = ("draw", "treatment", "control")


class DrawWorked(InputError):
    """An approval cannot be undone without force, since cases that it drew have been worked."""


def require_same_ids(store: Store, gone: pa.Array, come: pa.Array) -> None:
    """Refuse an intake in which drawn cases leave while others come, since their ids may only have changed."""
    gone = gone.filter(pc.invert(pc.is_in(loosely(gone), loosely(come))))
    for decision in decisions.standing(store) if len(gone) and len(come) else ():
        drawn = decisions.decision_rows(store, decision.number).filter(pc.field("kind").isin(BY_LOT))["case_id"]
        if lost := gone.filter(pc.is_in(loosely(gone), loosely(drawn.combine_chunks()))).to_pylist():
            raise InputError(
                f"{counted(len(lost), 'case')} {examples(lost)} that approval {decision.number} drew by lot would "
                f"leave the sample as new ids {examples(come[:4].to_pylist())} come, so nothing was taken in. If these "
                "are the same cases, export their old ids, or the weights would lose the draw. If they are others, "
                "withdraw the old ones in one intake and add the new ones in the next."
            )


def followed(store: Store, rows: pa.Table, sample: Sample, settings: Settings | None) -> tuple[pd.DataFrame, list[str]]:
    """Stored decisions, with their `number`, as a table of DECISION_COLUMNS; and notices."""
    if not rows.num_rows:
        return table(DECISION_COLUMNS), []
    case, exact = sample.respelled(rows["case_id"]), sample.positions(rows["case_id"])
    found = rows.append_column("case", pa.array(case)).to_pandas(use_threads=False)
    # A case that has left is not another that was there beside it, however alike their ids.
    if (respelled := case != exact).any():
        twins = found.duplicated(["number", "kind", "case"], keep=False).to_numpy()
        found.loc[respelled & twins, "case"] = -1
    notices = []
    if lost := found["case_id"][(found["case"] < 0) & (found["kind"] == "draw")].unique().tolist():
        notices.append(
            f"The frame no longer has {counted(len(lost), 'case')} {examples(lost)} of an approved subsample. "
            "The other cases keep their weights. If only the ids changed, put the old ones back."
        )
    found = found[found["case"] >= 0]
    if settings:
        found = _renamed(store, found, settings)
        notices += _superseded(found, settings)
    return found[list(DECISION_COLUMNS)].reset_index(drop=True), notices


def _named(settings: Settings, kind: str) -> tuple[str, Mapping[str, Any]]:
    """The section of study.toml that names draws of this kind, and what each name stands for."""
    if kind == "treatment":
        return "treatments", settings.treatments
    return "subsample.phases", settings.subsample.phases


def _renamed(store: Store, found: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Under a new name, a phase or treatment would be drawn a second time."""
    lotteries = found.loc[found["kind"].isin(["draw", "treatment"]), ["kind", "detail", "number"]]
    for kind, name, number in lotteries.drop_duplicates(["kind", "detail"]).itertuples(index=False):
        section, now = _named(settings, kind)
        if name in now:
            continue
        was_section, was = _named(parse_settings(decisions.settings_behind(store, number) or ""), kind)
        new = [other for other in now if other not in was] if section == was_section and name in was else []
        if same := [other for other in new if now[other] == was[name]]:
            found = found.assign(
                detail=found["detail"].mask((found["kind"] == kind) & (found["detail"] == name), same[0])
            )
        elif new := [other for other in new if other not in set(lotteries["detail"])]:
            raise InputError(
                f"study.toml: approval {number} drew cases for [{section}.{name}], which has gone, and "
                f"[{section}.{new[0]}] is new. If they are the same, give it its old name back, or the cases would be "
                f"drawn twice. If not, keep [{section}.{name}] beside it."
            )
    return found


def _superseded(found: pd.DataFrame, settings: Settings) -> Iterator[str]:
    drawn = set(found["detail"][found["kind"] == "draw"].unique())
    for name, phase in settings.subsample.phases.items():
        if phase.selected and name in drawn:
            yield f"For the phase {name}, the frame's {phase.selected} takes the place of the draw that was approved."


def has_lots(rows: pa.Table) -> bool:
    return bool(rows.filter(pc.field("kind").isin(BY_LOT[:2])).num_rows)


def require_unworked(decision: decisions.StoredDecision, rows: pa.Table, snapshot: Snapshot) -> None:
    """Once the chosen cases have been worked, the draw is a fact, and the estimates need it."""
    chosen, ids = rows.filter(pc.field("chosen")), snapshot.records.cases["case_id"]
    kept, treated = (
        is_among(ids, chosen.filter(pc.field("kind") == kind)["case_id"].to_pandas()) for kind in BY_LOT[:2]
    )
    day, responses = np.datetime64(decision.day, "s"), snapshot.records.responses
    worked = snapshot.last_worked >= day
    worked[responses["case"][responses["day"] >= day]] = True
    if count := (worked & (treated | (kept & (snapshot.subsampling > 1)))).sum():
        raise DrawWorked(
            f"Approval {decision.number} drew cases by lot, and {count:,} of those chosen have been worked since. "
            "Without it the weights and estimates would be wrong, so it stands. To work other cases too, order "
            "`adaptive override DIR attempt`. If the team never followed the draw, undo it with --force."
        )
