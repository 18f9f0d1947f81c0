"""What predicts an attempt's result, and what is believed about it before any call is made."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.history import GAPS, History
from adaptive.fieldwork.treatments import lottery_columns
from adaptive.models.posterior import Term
from adaptive.models.reachability import SHAPES, Reachability
from adaptive.models.terms import Basis
from adaptive.settings import Settings


@dataclass(frozen=True)
class Stage:
    """One step of an attempt. The logits are prior means, for a first attempt with and without an interviewer."""

    name: str
    led: float
    unled: float
    booked: float  # at an appointment. Most are kept, however a cold call fares, so they have a level of their own
    per_log_miss: float = 0.0
    refused: float = 0.0  # added after a refusal
    detailed: bool = False  # slopes may differ by mode and window
    screened: float = 0.0  # added once the household's screener is done


# In order: each stage applies to the attempts that the earlier ones left undecided.
INELIGIBLE = Stage("ineligible", -3.5, -4.5, -5.0, screened=-3.0)
CONTACT = Stage("contact", -0.6, -2.0, 1.0, per_log_miss=-0.5, detailed=True)
DEAD_END = Stage("dead end", -3.5, -3.5, -4.0)  # a miss that ends work on the case, such as a dead number
INTERVIEW = Stage("interview", -0.2, 3.0, 0.8, refused=-0.8, detailed=True)
REFUSAL = Stage("refusal", -0.9, 0.0, -1.0, refused=0.8)
CLOSED = Stage("closed", -2.2, -2.0, -2.2)  # any other result of a contact that ends work on the case
APPOINTMENT = Stage("appointment", -0.5, -2.0, 0.0)
# Until its screener is done, a contact with a household goes through these in their place.
OF_THE_SCREENER = {
    INTERVIEW: Stage("screener", 0.8, 3.0, 1.2, refused=-0.8, detailed=True),
    **{stage: replace(stage, name=f"screener {stage.name}") for stage in (REFUSAL, CLOSED, APPOINTMENT)},
}

_STEPS = np.array([1, 2, 3, 5, 8, 12])
_LAST = [Disposition[name] for name in ("CONTACT", "REFUSAL", "PARTIAL", "UNABLE", "INELIGIBLE")]
_HISTORY = [
    "share of misses in this window",
    "ever reached",
    "log contacts",
    "reached in this window",
    "ever made an appointment",
    "new interviewer",
    *(f"last {result.name.lower()}" for result in _LAST),
]
_BANDS = [0, *range(2, len(GAPS) + 1)]  # the next day is the baseline


@dataclass(frozen=True)
class Predictors:
    settings: Settings
    basis: Basis
    reachability: tuple[Reachability, ...]  # by mode

    @cached_property
    def led(self) -> np.ndarray:
        return np.array([mode.interviewer_led for mode in self.settings.modes.values()])

    @cached_property
    def _keep_appointments(self) -> np.ndarray:
        """The modes that may differ at an appointment: a call to confirm a visit seldom brings the interview."""
        return np.flatnonzero(self.led & (self.led.sum() > 1))

    @cached_property
    def _curves(self) -> np.ndarray:
        """Modes x misses: how the chance of a first contact falls, and then that curve's likeliest errors."""
        return np.array([np.column_stack([each.curve, each.shapes]) for each in self.reachability])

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
        curves = self._curves[history.mode, history.misses] * ~reached[:, None]
        booked = history.last == Disposition.APPOINTMENT
        columns = [
            mode * ~booked[:, None],
            self._window_contrasts[history.window] * timed[:, None],
            curves[:, 0],
            log_misses,
            log_misses * reached,
            mode * log_misses[:, None],
            history.misses[:, None] >= _STEPS,
            np.log1p(history.other_misses, dtype=float),
            history.last == Disposition.BAD_ADDRESS,
            booked,
            history.refused,
            mode[:, self._keep_appointments] * booked[:, None],
            timed * (history.window_misses - expected) / np.sqrt(history.misses + 1.0),
            reached,
            np.log(np.maximum(history.contacts, 1), dtype=float),
            history.reached_in_window & timed,
            history.appointed,
            history.new_interviewer,
            history.last[:, None] == _LAST,
            gap,
            gap & booked[:, None],
            gap & (history.last == Disposition.CONTACT)[:, None],
            lottery_columns(history.treatment, len(self.settings.treatments)),
            *((history.screened, history.screened * booked) if self.settings.screener else ()),
            (mode[:, :, None] * curves[:, None, 1:]).reshape(len(mode), len(self.led) * SHAPES),
        ]
        return np.column_stack(columns)

    def history_terms(self, stage: Stage) -> list[Term]:
        modes, (level, spread) = list(self.settings.modes), self.level_prior(stage, self.led)
        gaps = [f"gap from {[0, *GAPS][band]} days" for band in _BANDS]
        after = [f"{gap} after {last}" for last in ("appointment", "contact") for gap in gaps]
        return [
            Term([f"mode[{name}]" for name in modes], spread, level),
            Term([f"window[{name}]" for name in self._window_names], 0.5),
            # For contact the curve is an offset, nearly: part of the differences behind it is in the other terms.
            Term(["reachability curve"], 0.1, 0.95 * (stage is CONTACT)),
            Term(["log misses"], 0.2 if stage is CONTACT else 0.4),
            Term(["log misses, once reached"], 0.3, stage.per_log_miss),
            Term([f"log misses[{name}]" for name in modes], 0.15),
            Term([f"misses from {step}" for step in _STEPS], 0.05, component="sd of miss steps"),
            Term(["log misses in other modes"], 0.12, stage.per_log_miss / 4),
            Term(["last bad address"], 0.7, 3 * stage.per_log_miss),
            Term(["at an appointment", "ever refused"], np.array([0.9, 0.7]), np.array([stage.booked, stage.refused])),
            Term([f"at an appointment[{modes[k]}]" for k in self._keep_appointments], 1.0),
            Term(_HISTORY, 0.4, component="sd of history"),
            Term(gaps + after, 0.1, component="sd of gaps"),
            Term([f"{arm}[{name}]" for arm in ("lottery", "treatment") for name in self.settings.treatments], 0.4),
            Term(["screened", "screened, at an appointment"] * bool(self.settings.screener), 0.8, stage.screened),
            Term(
                [f"curve error {k + 1}[{name}]" for name in modes for k in range(SHAPES)],
                1 if stage is CONTACT else 0.1,
            ),
        ]

    @staticmethod
    def level_prior(stage: Stage, led: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of each mode's logit at a first attempt."""
        return np.where(led, stage.led, stage.unled), np.where(led, 1.0, 1.5)

    @property
    def _passes(self) -> int:
        """A case may be under way (0), untouched (1), or tried but not screened (2)."""
        return 3 if self.settings.screener else 2 if self.settings.frame.observed else 1

    def context(self, history: History) -> np.ndarray:
        """Mode, window and, where some covariates are observed at the door or screened for, whether they are known."""
        slots, passes, untouched = len(self._window_contrasts), self._passes, history.last == Disposition.UNTOUCHED
        first = np.where(untouched, passes > 1, 2 * (passes > 2) * (history.screened == 0))
        window = np.where(self.led[history.mode], history.window, -1) % slots
        return (history.mode * slots + window) * passes + first

    def loading(self, stage: Stage) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """By context: the weight of each block of slopes, and the columns that are known. Then the blocks' names."""
        if stage not in self._loadings:
            self._loadings[stage] = self._loading(stage)
        return self._loadings[stage]

    @cached_property
    def _loadings(self) -> dict[Stage, tuple[np.ndarray, np.ndarray, list[str]]]:
        return {}

    def _loading(self, stage: Stage) -> tuple[np.ndarray, np.ndarray, list[str]]:
        slots, passes = len(self._window_contrasts), self._passes
        mode, window, first = np.indices((len(self.led), slots, passes)).reshape(3, -1)
        blocks, names = [np.ones((len(mode), 1))], [""]
        if stage.detailed and len(self.led) > 1:
            blocks.append(np.eye(len(self.led))[mode])
            names += [f"mode[{name}]:" for name in self.settings.modes]
        if stage is CONTACT:
            blocks.append(self._window_contrasts[window])
            names += [f"window[{name}]:" for name in self._window_names]
        screened = ((first == 0) & (passes > 2))[:, None]
        if stage is CONTACT and passes > 2:
            blocks.append(screened)
            names.append("stage[main]:")
        observed = np.isin(self.basis.source, self.settings.frame.observed) & (first == 1)[:, None]
        return (
            np.hstack(blocks),
            ~observed & (screened | ~np.isin(self.basis.source, self.settings.person_covariates)),
            names,
        )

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
