"""What further attempts in one mode would bring, case by case."""

from __future__ import annotations

import numpy as np

from adaptive.fieldwork.history import History
from adaptive.models.hazard import Hazard
from adaptive.models.one_stage import CallSequence, one_stage
from adaptive.models.predictors import INTERVIEW, OF_THE_SCREENER, Stage
from adaptive.models.two_stages import two_stage_sequence


def call_sequence(
    hazard: Hazard,
    case: np.ndarray,
    history: History,
    steps: int,
    coefficients: dict[Stage, np.ndarray],
    persistence: np.ndarray | None = None,
) -> CallSequence:
    """Follow each case through up to `steps` attempts, the first of which has the given history.

    `persistence`, as steps x states x cases x draws, is the chance that the team makes each attempt. Without it
    every attempt is made that the study allows.
    """
    follow = two_stage_sequence if OF_THE_SCREENER[INTERVIEW] in coefficients else one_stage
    return follow(hazard, case, history, steps, coefficients, persistence)
