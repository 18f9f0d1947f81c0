"""What predicts an attempt's result, and what is believed about it before any call is made."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.history import GAPS, History
from adaptive.fieldwork.treatments import lottery_columns
from adaptive.models.posterior import Term
from adaptive.models.terms import Basis
from adaptive.settings import Settings


@dataclass(frozen=True)
class Stage:
    """One step of an attempt. The logits are prior means, for a first attempt with and without an interviewer."""

    name: str
    led: float
    unled: float
    per_log_miss: float = 0.0
    detailed: bool = False  # slopes may differ by mode and window


# In order: each stage applies to the attempts that the earlier ones left undecided.
INELIGIBLE = Stage("ineligible", -3.5, -4.5)
CONTACT = Stage("contact", -0.6, -2.0, per_log_miss=-0.5, detailed=True)
INTERVIEW = Stage("interview", -0.2, 3.0, detailed=True)
REFUSAL = Stage("refusal", -0.7, 0.0)  # any result that closes the case without an interview
APPOINTMENT = Stage("appointment", -0.5, -2.0)

_STEPS = np.array([1, 2, 3, 5, 8, 12])
_LAST = [Disposition[name] for name in ("CONTACT", "APPOINTMENT", "REFUSAL", "PARTIAL", "UNABLE", "INELIGIBLE")]
_HISTORY = [
    "share of misses in this window",
    "ever reached",
    "log contacts",
    "reached in this window",
    "ever refused",
    "ever made an appointment",
    "log misses, once reached",
    "new interviewer",
    *(f"last {result.name.lower()}" for result in _LAST),
]
_BANDS = [0, *range(2, len(GAPS) + 1)]  # the next day is the baseline


@dataclass(frozen=True)
class Predictors:
    settings: Settings
    basis: Basis

    @cached_property
    def led(self) -> np.ndarray:
        return np.array([mode.interviewer_led for mode in self.settings.modes.values()])

    @cached_property
    def _window_contrasts(self) -> np.ndarray:
        """Centred, so that an attempt at an unknown time (the last row) is an average one."""
        count = len(self.settings.windows)
        contrasts = np.eye(count) - 1 / max(count, 1)
        contrasts = contrasts[:, 1:] if count <= 2 else contrasts
        return np.vstack([contrasts, np.zeros(contrasts.shape[1])])

    @property
    def _window_names(self) -> list[str]:
        return list(self.settings.windows)[len(self.settings.windows) - self._window_contrasts.shape[1] :]

    def features(self, history: History) -> np.ndarray:
        """A row for each history, with the columns that `history_terms` names."""
        mode = np.eye(len(self.led))[history.mode]
        timed = self.led[history.mode] & (history.window >= 0)
        log_misses, reached = np.log1p(history.misses, dtype=float), history.contacts > 0
        expected = history.misses / max(len(self.settings.windows), 1)
        gap = history.gap[:, None] == _BANDS
        columns = [
            mode,
            self._window_contrasts[history.window] * timed[:, None],
            log_misses,
            mode * log_misses[:, None],
            history.misses[:, None] >= _STEPS,
            np.log1p(history.other_misses, dtype=float),
            history.last == Disposition.BAD_ADDRESS,
            timed * (history.window_misses - expected) / np.sqrt(history.misses + 1.0),
            reached,
            np.log(np.maximum(history.contacts, 1), dtype=float),
            history.reached_in_window & timed,
            history.refused,
            history.appointed,
            log_misses * reached,
            history.new_interviewer,
            history.last[:, None] == _LAST,
            gap,
            gap & (history.last == Disposition.APPOINTMENT)[:, None],
            gap & (history.last == Disposition.CONTACT)[:, None],
            lottery_columns(history.treatment, len(self.settings.treatments)),
        ]
        return np.column_stack(columns)

    def history_terms(self, stage: Stage) -> list[Term]:
        modes = list(self.settings.modes)
        gaps = [f"gap from {[0, *GAPS][band]} days" for band in _BANDS]
        after = [f"{gap} after {last}" for last in ("appointment", "contact") for gap in gaps]
        return [
            Term([f"mode[{name}]" for name in modes], np.where(self.led, 1.0, 1.5), self.levels(stage)),
            Term([f"window[{name}]" for name in self._window_names], 0.5),
            Term(["log misses"], 0.3, stage.per_log_miss),
            Term([f"log misses[{name}]" for name in modes], 0.15),
            Term([f"misses from {step}" for step in _STEPS], 0.05, component="sd of miss steps"),
            Term(["log misses in other modes"], 0.12, stage.per_log_miss / 4),
            Term(["last bad address"], 0.7, 3 * stage.per_log_miss),
            Term(_HISTORY, 0.4, component="sd of history"),
            Term(gaps + after, 0.1, component="sd of gaps"),
            Term([f"{arm}[{name}]" for arm in ("lottery", "treatment") for name in self.settings.treatments], 0.4),
        ]

    def levels(self, stage: Stage) -> np.ndarray:
        return np.where(self.led, stage.led, stage.unled)

    def context(self, history: History) -> np.ndarray:
        """Mode, window and, where some covariates are observed at the door, whether they are known yet."""
        slots, passes = len(self._window_contrasts), 2 if self.settings.frame.observed else 1
        window = np.where(self.led[history.mode], history.window, -1) % slots
        return (history.mode * slots + window) * passes + (history.last == Disposition.UNTOUCHED) * (passes - 1)

    def loading(self, stage: Stage) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """By context: the weight of each block of slopes, and the columns that are known. Then the blocks' names."""
        slots, passes = len(self._window_contrasts), 2 if self.settings.frame.observed else 1
        mode, window, first = np.indices((len(self.led), slots, passes)).reshape(3, -1)
        blocks, names = [np.ones((len(mode), 1))], [""]
        if stage.detailed and len(self.led) > 1:
            blocks.append(np.eye(len(self.led))[mode])
            names += [f"mode[{name}]:" for name in self.settings.modes]
        if stage is CONTACT:
            blocks.append(self._window_contrasts[window])
            names += [f"window[{name}]:" for name in self._window_names]
        observed = np.isin(self.basis.source, self.settings.frame.observed)
        return np.hstack(blocks), ~(observed & (first == 1)[:, None]), names

    def slope_terms(self, blocks: list[str]) -> list[Term]:
        sd = np.where(self.basis.is_level, 0.2, np.where(self.basis.is_bend, 0.07, 0.12))
        return [
            Term(
                [block + name for name in self.basis.names],
                sd,
                component=f"sd of slopes{block and ' by ' + block.split('[')[0]}",
            )
            for block in blocks
        ]
