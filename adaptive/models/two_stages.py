"""What further attempts would bring where a screener comes before the main interview.

Each stage is followed as a survey of its own. A household that completes its screener is asked for the interview on
the spot, and joins the main stage if that does not end it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from adaptive.fieldwork.history import History
from adaptive.models.hazard import Hazard
from adaptive.models.one_stage import CallSequence, one_stage
from adaptive.models.predictors import APPOINTMENT, CLOSED, INTERVIEW, OF_THE_SCREENER, REFUSAL, Stage


def two_stage_sequence(
    hazard: Hazard,
    case: np.ndarray,
    history: History,
    steps: int,
    coefficients: dict[Stage, np.ndarray],
    persistence: np.ndarray | None,
) -> CallSequence:
    main = {stage: values for stage, values in coefficients.items() if stage not in OF_THE_SCREENER.values()}
    screened, before = (history.screened > 0)[:, None], replace(history, screened=np.zeros(len(case), bool))
    as_main = replace(hazard, data={stage: hazard.data[OF_THE_SCREENER.get(stage, stage)] for stage in main})
    theirs = {stage: coefficients[OF_THE_SCREENER.get(stage, stage)] for stage in main}
    first = one_stage(as_main, case, before, steps, theirs, persistence, present=~screened)

    spot = hazard.chances(case, before, {stage: main[stage] for stage in OF_THE_SCREENER if stage in main})
    won, refused = spot[INTERVIEW], (1 - spot[INTERVIEW]) * spot[REFUSAL]
    undecided = (1 - won - refused) * (1 - spot.get(CLOSED, 0))
    booked = undecided * spot.get(APPOINTMENT, 0)
    by_state = np.array([0 * won, undecided - booked, 0 * won, booked, refused], np.float32)
    after = replace(history, screened=np.ones(len(case), bool))
    joining = first.interview[:, None] * by_state
    second = one_stage(hazard, case, after, steps, main, persistence, present=screened, joining=joining)

    stays_open = undecided + refused * ("refusal" not in hazard.paradata.settings.closes)
    moves = []
    for (done, closing, *again), later in zip(first.moves, second.moves, strict=True):
        onward = [done * chance for chance in by_state[1:4:2][: len(again)]]
        screening = np.array([done * won, closing - done * stays_open, *again, *onward])
        moves.append(np.hstack([screening, np.insert(later, [2] * len(again), 0, axis=0)]))
    return replace(
        second,
        made=first.made + second.made,
        interview=first.interview * won + second.interview,
        converted=first.converted * won + second.converted,
        still_open=first.still_open + second.still_open,
        warm=[np.concatenate(pair) for pair in zip(first.warm, second.warm, strict=True)],
        moves=moves,
    )
