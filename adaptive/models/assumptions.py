"""Weigh the assumptions under which an outcome's mean could be estimated."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from adaptive.models.callback_strata import AddedTerms, Shift, mixture

SPIKE, SLAB, PRIOR_ODDS = 0.01, 0.3, 0.1


@dataclass(frozen=True)
class Verdict:
    """`used` goes into the estimate; the others bound the sensitivity range."""

    used: Shift
    alternatives: dict[str, Shift]
    selective: np.ndarray  # by mode: the probability that it draws people with different answers
    anchor_leans: bool


def weigh(added: list[AddedTerms], anchor: int | None, *, mode_effect: bool) -> list[Verdict]:
    """Each outcome's added terms are u for every mode, then an indicator of answering in every mode."""
    modes = len(added[0].score) // 2
    free = (np.arange(modes) != anchor) & (modes > 1)
    none = np.zeros(modes)
    choices = np.array([slab for slab in product([False, True], repeat=modes) if not (slab & ~free).any()])
    verdicts = []
    for terms in added:
        shifts = [terms.under(np.append(np.where(slab, SLAB, SPIKE), none)) for slab in choices]
        log_odds = np.array([shift.log_evidence for shift in shifts]) + choices.sum(1) * np.log(PRIOR_ODDS)
        chances = np.exp(log_odds - log_odds.max())
        chances /= chances.sum()
        alternatives = {
            "frame_only": terms.under(np.zeros(2 * modes)),
            "callback_strata": mixture(shifts, chances),
            "no_anchor": terms.under(np.append(np.full(modes, SLAB), none)),
            "mode_effect": terms.under(np.append(none, SLAB * free)),
        }
        used = alternatives["mode_effect" if mode_effect else "callback_strata"]
        verdicts.append(Verdict(used, alternatives, chances @ choices, False))
    return verdicts
