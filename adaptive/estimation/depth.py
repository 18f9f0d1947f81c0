"""How far the respondents fall short of those whom the whole protocol would bring.

The headline follows the drift this far, and no further: people whom no attempt would reach are left to the
sensitivity analysis. Cases dropped at random need no such correction, since the kept ones stand for them.
"""

from __future__ import annotations

import numpy as np

from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.history import closing_results
from adaptive.models.call_sequence import call_sequence
from adaptive.models.effort import Effort
from adaptive.models.hazard import Hazard

_ENOUGH_CASES, _HORIZON = 600, 20


def shortfall(hazard: Hazard, effort: Effort, weight: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """For each of the drift's columns, its mean over the protocol's respondents less that over today's.

    `weight` is each case's, with its subsampling factor, and `fitted` the respondents' in the outcome models. A mode
    with no limit goes as deep as any case has been worked.
    """
    paradata, call_history = hazard.paradata, hazard.paradata.call_history
    snapshot, modes = paradata.snapshot, paradata.settings.modes.values()
    latest = call_history.latest(paradata.attempts.mode, -1)
    unfinished = ~np.isin(snapshot.status, closing_results(paradata.settings)) & (weight > 0)
    own = weight[snapshot.responded]
    gap = (own / own.sum() - fitted / fitted.sum()) @ effort.columns(len(modes))
    for place, mode in enumerate(modes):
        tries, within = call_history.tries[:, place], own * (effort.mode == place)
        left = (tries.max(initial=0) if mode.max_attempts is None else mode.max_attempts) - tries
        waiting = np.flatnonzero(unfinished & (latest == place) & (left > 0))
        if not len(waiting) or not within.any():
            continue
        case = waiting[:: 1 + len(waiting) // _ENOUGH_CASES]
        history = call_history.next(case, np.full(len(case), place), np.full(len(case), -1), day_number(snapshot.as_of))
        history = history.after(paradata.usual_gap)
        step = np.arange(min(left[case].max(), _HORIZON))[:, None]
        ahead = call_sequence(hazard, case, history, len(step), hazard.coefficients())
        stands_for = (step < left[case]) * weight[case] * (weight[waiting].sum() / weight[case].sum())
        coming = stands_for * ahead.interview[..., 0]
        converted = np.where(history.refused, coming, stands_for * ahead.converted[..., 0]).sum()
        now = np.array([within @ np.log(effort.attempt), within @ effort.refused]) / within.sum()
        later = np.array([(coming * np.log(tries[case] + step + 1)).sum(), converted])
        gap[[place, -1]] += (later - coming.sum() * now) / (within.sum() + coming.sum()) * within.sum() / own.sum()
    return gap
