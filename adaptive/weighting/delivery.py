"""All that `adaptive weights` hands over, as tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.models.evidence import Evidence
from adaptive.models.hazard import fit_hazard
from adaptive.models.outcomes import Outcomes
from adaptive.weighting.final import FinalWeights, Track, final_weights, silently
from adaptive.weighting.imputation import imputations
from adaptive.weighting.waves import independent_change, panel_change


@dataclass(frozen=True)
class Delivery:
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


def deliver(outcomes: Outcomes, *, by: Sequence[str] = (), track: Track = silently) -> Delivery:
    """Make the weights, estimates and imputations from fitted models, such as `review.outcomes`."""
    hazard = outcomes.hazard
    snapshot, settings = hazard.evidence.snapshot, hazard.evidence.settings
    chosen = settings.weighting
    weights = final_weights(snapshot, settings, hazard.eligibility, track=track)
    estimates, notices = weights.estimates(by), [*snapshot.records.notices, *weights.notices]
    if lone := estimates["se"].isna().sum():
        notices.append(f"{lone} estimates rest on a single sampling unit, so they have no standard error.")

    changes, panels = [], {}
    for number, (listed, wave) in enumerate(zip(settings.earlier_waves, snapshot.earlier_waves, strict=False), 1):
        eligibility = fit_hazard(Evidence.of(wave.snapshot, wave.settings)).eligibility
        panel = listed.carry not in ((), ("False",)) if chosen.panel is None else chosen.panel
        try:
            earlier = final_weights(wave.snapshot, wave.settings, eligibility, track=track)
            change = (
                panel_change(weights, earlier, hazard.eligibility, track=track)
                if panel
                else independent_change(weights, earlier)
            )
        except InputError as reason:
            notices.append(f"No change since {listed.study}: {reason}")
            continue
        changes.append(change.table.assign(wave=listed.study, panel=panel))
        if change.panel_weights is not None:
            panels[number] = change.panel_weights

    imputed = None
    if chosen.imputations and outcomes.fits:
        imputed = imputations(outcomes, chosen.imputations, np.random.default_rng(settings.seed))
    all_changes = pd.concat(changes, ignore_index=True) if changes else None
    return Delivery(weights, estimates, imputed, all_changes, panels, tuple(notices))
