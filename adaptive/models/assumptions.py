"""Weigh the assumptions under which the outcomes' means could be estimated.

A mode is *selective* if the people it reaches readily give other answers than the frame predicts. That is a
property of the survey, so every outcome's evidence counts towards it. If another mode is selective, the anchor's
respondents speak for the nonrespondents. If the anchor proves selective as well, nobody does, and carrying the trend
on to them is left to the sensitivity analysis.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import softmax

from adaptive.models.callback_strata import AddedTerms, Shift, mixture

_SPIKE, _SLAB = 0.01, 0.25  # prior sd of a coefficient on u, in residual standard deviations
_SELECTIVE_ODDS = 0.05  # for each mode but the anchor
# That the anchor is selective, once another mode is. Higher odds guard better against a selective anchor, but give up
# more of the correction in the usual case, where only the cheaper mode is.
_ANCHOR_ODDS = 0.1
_TOUCHED = 0.7  # the chance that selective modes affect a given outcome
_MOST_MODES = 5  # weighed one by one; any further ones are selective or not together


@dataclass(frozen=True)
class Verdict:
    """One of the alternatives goes into the estimate, and all of them bound the sensitivity range."""

    alternatives: dict[str, Shift]
    selective: np.ndarray  # by mode: the probability that it is selective for this outcome
    corrected: np.ndarray  # by mode: the probability that it is, and that the callback strata allow for it


def weigh(added: list[AddedTerms], anchor: int | None, offered: np.ndarray, compared: np.ndarray) -> list[Verdict]:
    """Each outcome's added terms are u for every mode, then an indicator for every mode of response.

    Only the modes that are `offered` count: the others hold the odd calls that somebody made by another route.
    The modes of response that are `compared` may measure differently.
    """
    modes = len(offered)
    others, none = (np.arange(modes) != anchor) & offered, np.zeros(len(compared))
    switch = np.minimum(np.cumsum(others) - 1, _MOST_MODES - 1)
    slabs = np.array(
        [others & np.append(on, False).astype(bool)[switch] for on in product([0, 1], repeat=switch[-1] + 1)]
    )
    log_odds = slabs.sum(1) * np.log(_SELECTIVE_ODDS)
    if anchor is not None:
        log_odds = np.append(log_odds, log_odds[1:] + np.log(_ANCHOR_ODDS))
        slabs = np.vstack([slabs, slabs[1:] | (np.arange(modes) == anchor)])
    # Without a mode to trust, only early against late respondents within a mode tell how large the correction is.
    unanchored = slabs[:, anchor] if anchor is not None else np.asarray((slabs | ~offered).all(1))

    priors = np.hstack([np.where(slabs, _SLAB, _SPIKE), np.zeros((len(slabs), len(compared)))])
    shifts = [terms.under(priors) for terms in added]
    evidence = np.array([[shift.log_evidence - row[0].log_evidence for shift in row] for row in shifts])
    touched = np.logaddexp(np.log(1 - _TOUCHED), np.log(_TOUCHED) + evidence)
    # Outcomes are correlated, so their Bayes factors are averaged: a product would count one fluke several times.
    chances = softmax(np.logaddexp.reduce(touched, axis=0) + log_odds)

    on_readiness, on_modes = np.append(np.ones(modes), none), np.append(np.zeros(modes), compared)
    verdicts = []
    for terms, row, share in zip(added, shifts, np.exp(np.log(_TOUCHED) + evidence - touched), strict=True):
        own = chances * share
        own[0] += 1 - own.sum()
        guarded = [Shift(0.0, 0.0) if loose else shift for shift, loose in zip(row, unanchored, strict=True)]
        no_anchor, mode_effect = terms.under(_SLAB * np.array([on_readiness, on_modes]))
        alternatives = {
            "frame_only": Shift(0.0, 0.0),
            "callback_strata": mixture(guarded, own),
            "no_anchor": no_anchor,
            "mode_effect": mode_effect,
        }
        verdicts.append(Verdict(alternatives, own @ slabs, (own * ~unanchored) @ slabs))
    return verdicts
