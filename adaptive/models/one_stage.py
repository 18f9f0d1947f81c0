"""Follow cases from attempt to attempt through one stage of a survey, as a Markov chain."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.history import MOST_COUNTED, History
from adaptive.models.hazard import Hazard
from adaptive.models.predictors import (
    APPOINTMENT,
    CLOSED,
    CONTACT,
    DEAD_END,
    INELIGIBLE,
    INTERVIEW,
    REFUSAL,
    Stage,
)

# An open case is in one of five states: not reached since today, just reached, reached and then missed, booked, or
# refusing. These are the last results that they stand for.
LAST_RESULT = np.array(
    [Disposition[name] for name in ("NONCONTACT", "CONTACT", "NONCONTACT", "APPOINTMENT", "REFUSAL")], np.int8
)
_WARM, _BOOKED, _REFUSING = slice(1, 4, 2), 3, 4


@dataclass(frozen=True)
class CallSequence:
    """Chances, as steps x cases x draws, from the point of view of today."""

    made: np.ndarray  # that this attempt is made
    interview: np.ndarray  # that it is made and gives the interview
    converted: np.ndarray  # that it does so after a refusal from today on
    still_open: np.ndarray  # that the case is open after it
    # By step, for the cases that are just reached or booked: the chances of being so after the step, and, for
    # an attempt made on them at the step, of an interview, of closing in any way, and of ending up so again.
    warm: list[np.ndarray]
    moves: list[np.ndarray]

    def follow_up(self, allowed: np.ndarray) -> np.ndarray:
        """What calling back adds if the plan ends after each step: interviews, closings and attempts.

        Nobody drops a case that was just reached or has an appointment, so it is followed while it stays that way
        and has attempts `allowed`. Without this, an attempt that can only make an appointment would seem worthless.
        """
        added = np.zeros((3, *self.interview.shape), np.float32)
        onward = np.zeros((3, *self.warm[0].shape), np.float32)
        for step in range(len(self.interview) - 1, 0, -1):
            later, onward = onward, np.ones_like(onward)
            onward[:2] = self.moves[step][:2]
            for state, again in enumerate(self.moves[step][2:]):
                onward += again * later[:, state, None]
            onward[:, :, step >= allowed] = 0
            np.einsum("ksij,sij->kij", onward, self.warm[step - 1], out=added[:, step - 1])
        return added


def one_stage(
    hazard: Hazard,
    case: np.ndarray,
    history: History,
    steps: int,
    coefficients: dict[Stage, np.ndarray],
    persistence: np.ndarray | None,
    *,
    present: np.ndarray | float = 1.0,
    joining: np.ndarray | None = None,
) -> CallSequence:
    """Cases are `present` from the start, or have the chance of `joining` each state after each step."""
    predictors, settings = hazard.paradata.predictors, hazard.paradata.settings
    refusals_close = "refusal" in settings.closes
    states = 5 if persistence is not None or not refusals_close else 4 if APPOINTMENT in coefficients else 3
    distinct, pattern = history.distinct()
    unique, place = _histories_ahead(
        distinct, steps, states, hazard.paradata.usual_gap, len(settings.windows)
    ).distinct()
    features, place = predictors.features(unique).astype(np.float32), place.reshape(steps, states, -1)
    contexts = [predictors.context(h) for h in (distinct, replace(distinct, last=np.zeros_like(distinct.last)))]
    if np.array_equal(contexts[0], contexts[1]):  # at the first attempt, and at later ones
        del contexts[1]

    # The odds against each stage are the case's times the history's, so no step needs an exponential.
    own = [
        _odds_against([hazard.case_logit(*each, case, context) for each in coefficients.items()])[:, None]
        for context in (each[pattern] for each in contexts)
    ]
    shared = _odds_against(
        (features @ by_feature(hazard, coefficients)).reshape(len(features), len(coefficients), -1).swapaxes(0, 1)
    )

    shape = own[0].shape[2:]
    state = np.full((1, *shape), present, np.float32)
    made, interview, converted, still_open = np.zeros((4, steps, *shape), np.float32)
    warm, moves = [], []
    for step in range(steps):
        if persistence is not None:
            state = state * persistence[step, : len(state)]
        odds = shared.take(place[step, : len(state)].take(pattern, axis=1), axis=1)
        odds *= own[-min(step, 1)]
        odds += 1
        chance = dict(zip(coefficients, np.divide(1, odds, out=odds), strict=True))
        eligible = 1 - chance[INELIGIBLE] if INELIGIBLE in chance else 1.0
        reached = eligible * chance[CONTACT]
        agreed, missed = reached * chance[INTERVIEW], (eligible - reached) * (1 - chance.get(DEAD_END, 0))
        undecided = reached - agreed
        refused = undecided * chance[REFUSAL]
        undecided = (undecided - refused) * (1 - chance.get(CLOSED, 0))
        booked = undecided * chance.get(APPOINTMENT, 0)
        again = [undecided - booked, booked][: states // 2]
        closing = 1 - missed[_WARM] - undecided[_WARM] - (0 if refusals_close else refused[_WARM])
        moves.append(np.array([agreed[_WARM], closing, *(each[_WARM] for each in again)]))
        made[step], won, cold, talked = state.sum(0), state * agreed, state * missed, state * again[0]
        interview[step], converted[step] = won.sum(0), won[_REFUSING:].sum(0)
        after = [cold[0], talked[:_REFUSING].sum(0), cold[1:_REFUSING].sum(0)]
        if states > _BOOKED:
            after.append((state * booked).sum(0))
        if states > _REFUSING:
            after.append((state * refused).sum(0) + (cold + talked)[_REFUSING:].sum(0))
        state = np.array(after) if joining is None else after + joining[step, : len(after)]
        warm.append(state[_WARM])
        still_open[step] = state[: _REFUSING if refusals_close else None].sum(0)
    return CallSequence(made, interview, converted, still_open, warm, moves)


def by_feature(hazard: Hazard, coefficients: dict[Stage, np.ndarray]) -> np.ndarray:
    """The coefficients of a history's features, with all stages' draws side by side."""
    return np.hstack(
        [hazard.data[stage].layout.split(each)[0] for stage, each in coefficients.items()], dtype=np.float32
    )


def _odds_against(logits: list[np.ndarray] | np.ndarray) -> np.ndarray:
    """Stacked, and so bounded that the product of two is finite."""
    odds = np.array(logits, np.float32, order="C")
    return np.exp(np.negative(odds.clip(-40, 40, out=odds), out=odds), out=odds)


def _histories_ahead(now: History, steps: int, states: int, gap: int, windows: int) -> History:
    """The typical history in each state at each step, flattened from steps x states x histories."""
    step, state = np.indices((steps, states), np.int16).reshape(2, -1).repeat(len(now.mode), axis=1)
    now = History(*[values[None].repeat(steps * states, axis=0).ravel() for values in vars(now).values()])
    contacts = (state > 0) * (1 + step // 4)
    misses = np.maximum(step - contacts, 0)
    return replace(
        now,
        misses=np.minimum(now.misses + misses, MOST_COUNTED),
        window_misses=now.window_misses + (misses + 1) // max(windows, 1),
        contacts=now.contacts + contacts,
        reached_in_window=now.reached_in_window | (state > 0),
        refused=now.refused | (state == _REFUSING),
        appointed=now.appointed | (state == _BOOKED),
        last=np.where(step == 0, now.last, LAST_RESULT.take(state)),
        gap=np.where(step == 0, now.gap, gap),
    )
