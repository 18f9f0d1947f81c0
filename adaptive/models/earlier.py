"""Earlier waves, refitted under this wave's modes, windows and basis so that each coefficient means the same in all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from zlib import crc32

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork import EarlierWave
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.history import CallHistory
from adaptive.models.drift import Slopes
from adaptive.models.first_contacts import reachability
from adaptive.models.paradata import Paradata, StageData, basis_columns, model_frame
from adaptive.models.power_prior import likelihood_of, prior_of
from adaptive.models.updating import Data, PriorSource, Updater
from adaptive.settings.priors import Wave


@dataclass
class PastWave:
    named: Wave
    paradata: Paradata
    updater: Updater
    said: dict[str, list[PriorSource]] = field(default_factory=dict)
    _slopes: Slopes | None = None

    @cached_property
    def stages(self) -> dict[str, StageData]:
        return {data.stage.name: data for data in self.paradata.stages()}

    def slopes(self, outcomes: list[str]) -> Slopes:
        """How this wave's answers drifted with effort. The outcomes are the same on every call."""
        self._slopes = self._slopes or Slopes.of(self.paradata, outcomes)
        return self._slopes

    def sources(
        self, label: str, data: Callable[[], Data], parts: dict[str, np.ndarray], into: Updater
    ) -> list[PriorSource]:
        """What this wave says of each part of a model's coefficients."""
        own = f"{label}, in {self.named.study}"
        if label not in self.said:
            posterior, name, power = self.updater.fit(own, data()), self.named.study, self.named.power
            self.said[label] = [
                PriorSource(name, part, index, likelihood_of(posterior, index), prior_of(posterior, index), power)
                for part, index in parts.items()
                if len(index)
            ]
        into.saved |= {key: self.updater.saved[key] for key in (f"{own}.names", f"{own}.mean", f"{own}.dispersion")}
        return self.said[label]


def past_waves(now: Paradata, updater: Updater) -> list[PastWave]:
    """A finished wave does not change, so its fits are kept for as long as this wave's terms stay the same."""
    waves = [
        pair for pair in zip(now.settings.earlier_waves, now.snapshot.earlier_waves, strict=False) if pair[0].power != 0
    ]
    if not waves:
        return []
    terms = now.settings, now.predictors.basis.names, crc32(now.with_intercept.data)
    for named, wave in waves:
        if wave.fits.get(named.study, (None,))[0] != terms:
            wave.fits[named.study] = terms, PastWave(named, _in_terms_of(now, wave), Updater(updater.previous))
    return [wave.fits[named.study][1] for named, wave in waves]


def _in_terms_of(now: Paradata, wave: EarlierWave) -> Paradata:
    snapshot, ours, theirs = wave.snapshot, list(now.settings.modes), list(wave.settings.modes)
    calls = snapshot.records.calls
    same = [0] if len(ours) == len(theirs) == 1 else pd.Index(ours).get_indexer(theirs)
    mode = np.asarray(same)[calls["mode"]]
    past = replace(snapshot, records=replace(snapshot.records, calls=calls.assign(mode=mode)[mode >= 0]))
    # A respondent in a mode that this wave lacks must not pass for one in a mode that it has.
    made = Attempts.of(past, now.settings)
    elsewhere = np.isin(made.case, calls["case"][(mode < 0) & (calls["result"] == Disposition.INTERVIEW)])
    made = replace(made, outcome=np.where(elsewhere, made.result, made.outcome))
    settings = now.settings.model_copy(update={"dispositions": wave.settings.dispositions})
    covariates = basis_columns(now.predictors.basis, model_frame(past, wave.settings), snapshot, wave.settings)
    call_history = CallHistory(made, past.size, len(ours))
    return Paradata(
        past,
        settings,
        replace(now.predictors, reachability=reachability(call_history, settings)),
        covariates,
        call_history,
    )
