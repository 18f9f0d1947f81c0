"""What further attempts in one mode would bring, case by case."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.history import History
from adaptive.models.hazard import Hazard
from adaptive.models.penalised import expit
from adaptive.models.predictors import APPOINTMENT, CONTACT, INELIGIBLE, INTERVIEW, REFUSAL, Stage

# An open case is in one of four states: not reached since today, just reached, reached and then missed, or booked.
_LAST = np.array([Disposition.NONCONTACT, Disposition.CONTACT, Disposition.NONCONTACT, Disposition.APPOINTMENT])


@dataclass(frozen=True)
class Course:
    """Chances, as steps x cases x draws, from the point of view of today."""

    interview: np.ndarray  # that this attempt is made and gives the interview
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
            interview, closing, *again = self.moves[step]
            later = sum(chance * onward[:, [state]] for state, chance in enumerate(again))
            onward = (np.array([interview, closing, np.ones_like(closing)]) + later) * (step < allowed)[:, None]
            added[:, step - 1] = (onward * self.warm[step - 1]).sum(1)
        return added


def course(
    hazard: Hazard, case: np.ndarray, history: History, steps: int, coefficients: dict[Stage, np.ndarray]
) -> Course:
    """Follow each case through up to `steps` attempts, the first of which has the given history."""
    predictors = hazard.evidence.predictors
    distinct, pattern = history.distinct()
    ahead = _histories_ahead(distinct, steps, hazard.evidence.usual_gap, len(predictors.settings.windows))
    unique, place = ahead.distinct()
    features = predictors.features(unique)
    contexts = [predictors.context(h) for h in (history, replace(history, last=np.zeros_like(history.last)))]

    own, shared = {}, {}
    for stage, values in coefficients.items():
        logit = hazard.case_logit(stage, values, case).astype(np.float32)
        own[stage] = [logit[np.arange(len(case)), context] for context in contexts]
        by_history = hazard.history_logit(stage, values, features).astype(np.float32)
        shared[stage] = by_history[place].reshape(steps, 4, -1, values.shape[1])

    shape = own[CONTACT][0].shape
    state = np.ones((1, *shape), np.float32)
    interview, still_open = np.empty((2, steps, *shape), np.float32)
    warm, moves = [], []
    for step in range(steps):
        chance = {s: expit(own[s][min(step, 1)] + shared[s][step, : len(state)].take(pattern, axis=1)) for s in own}
        eligible = 1 - chance[INELIGIBLE] if INELIGIBLE in chance else 1.0
        reached = eligible * chance[CONTACT]
        agreed, missed = reached * chance[INTERVIEW], eligible - reached
        undecided = (reached - agreed) * (1 - chance[REFUSAL])
        booked = [undecided * chance[APPOINTMENT]] if APPOINTMENT in chance else []
        again = [undecided - sum(booked), *booked]
        moves.append(np.array([each[1::2] for each in (agreed, 1 - missed - undecided, *again)]))
        interview[step], cold = (state * agreed).sum(0), state * missed
        warm.append(np.array([(state * each).sum(0) for each in again]))
        state = np.array([cold[0], warm[-1][0], cold[1:].sum(0), *warm[-1][1:]])
        still_open[step] = state.sum(0)
    return Course(interview, still_open, warm, moves)


def _histories_ahead(now: History, steps: int, gap: int, windows: int) -> History:
    """The typical history in each state at each step, flattened from steps x states x histories."""
    step, state = np.arange(steps)[:, None, None], np.arange(4)[None, :, None]
    contacts = (state > 0) * (1 + step // 4)
    misses = np.maximum(step - contacts, 0)
    ahead = replace(
        now,
        misses=now.misses + misses,
        window_misses=now.window_misses + (misses + 1) // max(windows, 1),
        contacts=now.contacts + contacts,
        reached_in_window=now.reached_in_window | (state > 0),
        appointed=now.appointed | (state == 3),
        last=np.where(step == 0, now.last, _LAST[state]),
        gap=np.where(step == 0, now.gap, gap),
    )
    shape = steps, 4, len(now.mode)
    return History(*(np.broadcast_to(getattr(ahead, field.name), shape).ravel() for field in fields(ahead)))
