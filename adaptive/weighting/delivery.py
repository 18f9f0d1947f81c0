"""All that `adaptive weights` hands over, as tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from adaptive.errors import InputError
from adaptive.fieldwork import Snapshot
from adaptive.models.threads import meanwhile
from adaptive.settings import Settings
from adaptive.weighting.controls import Controls
from adaptive.weighting.domains import domain_estimates
from adaptive.weighting.final import FinalWeights, final_weights
from adaptive.weighting.reproducing import Track, silently


@dataclass(frozen=True)
class Change:
    table: pd.DataFrame  # a row for each outcome that both waves have under one name
    panel_weights: pd.DataFrame | None  # a row for each person who responded both times


class Estimator(Protocol):
    """What `adaptive.review.fit_models` returns. The estimator builds on this package, so it is not imported here."""

    @property
    def snapshot(self) -> Snapshot: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def controls(self) -> Controls: ...

    def imputations(self) -> pd.DataFrame | None: ...

    def change_since(self, wave: int, track: Track) -> Change: ...


@dataclass(frozen=True)
class Deliverables:
    weights: FinalWeights
    estimates: pd.DataFrame
    imputations: pd.DataFrame | None
    change: pd.DataFrame | None  # since each earlier wave
    panel_weights: dict[int, pd.DataFrame]  # by the wave's place in study.toml, from 1
    notices: tuple[str, ...]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {
            "weights": self.weights.table,
            "replicate_weights": self.weights.replicate_table,
            "estimates": self.estimates,
            "totals": self.weights.margins,
            "imputations": self.imputations,
            "change": self.change,
            **{f"panel_weights_{number}": table for number, table in self.panel_weights.items()},
        }
        return {name: table for name, table in tables.items() if table is not None}


def deliver(models: Estimator, *, by: Sequence[str] = (), track: Track = silently) -> Deliverables:
    """Make the weights, estimates and imputations from fitted models. They all give the headline estimates."""
    snapshot, settings = models.snapshot, models.settings
    controls = models.controls
    with meanwhile(models.imputations, cases=snapshot.size) as imputations:
        weights = final_weights(snapshot, settings, controls, track=track)
        estimates, notices = domain_estimates(weights, by), [*snapshot.records.notices, *weights.notices]
    if lone := estimates["se"].isna().sum():
        notices.append(f"{lone} estimates rest on a single sampling unit, so they have no standard error.")

    changes, panels = [], {}
    for place, listed in enumerate(settings.earlier_waves[: len(snapshot.earlier_waves)]):
        try:
            change = models.change_since(place, track)
        except InputError as reason:
            notices.append(f"No change since {listed.study}: {reason}")
            continue
        changes.append(change.table.assign(wave=listed.study, panel=change.panel_weights is not None))
        if change.panel_weights is not None:
            panels[place + 1] = change.panel_weights
    all_changes = pd.concat(changes, ignore_index=True) if changes else None
    return Deliverables(weights, estimates, imputations.result(), all_changes, panels, tuple(notices))
