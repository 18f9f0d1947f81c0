"""Interviewers compared after allowing for their cases, from the response model's random intercepts."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, logit, ndtr

from adaptive.models.hazard import Hazard
from adaptive.models.predictors import CONTACT, INTERVIEW
from adaptive.results.exhibits import InterviewerRate, InterviewerRates
from adaptive.weighting.intervals import Z95

_FALSE_ALARMS = 0.05  # the share to expect among those said to differ


def compare_interviewers(hazard: Hazard) -> dict[str, InterviewerRates]:
    """For `contact` (per attempt) and `interview` (per contact): the team's rate, and a row for each interviewer.

    An interviewer's effect is net of covariates, mode, window and call history, and is shrunk towards zero by as much
    as the data leave open.
    """
    names, compared = hazard.paradata.attempts.interviewers, {}
    for stage in (CONTACT, INTERVIEW) if len(names) > 1 else ():
        data, posterior = hazard.data[stage], hazard.posteriors[stage]
        place = [kind for kind, _ in hazard.paradata.factors(stage)].index("interviewer")
        who = hazard.paradata.attempts.interviewer[data.among] + 1
        trials, events = (np.bincount(who, each, len(names) + 1)[1:] for each in (None, data.event[data.among]))
        if not 0 < events.sum() < trials.sum():
            continue
        variances = posterior.covariance.variances if place else posterior.covariance.first_variances
        effect, sd = (data.layout.split(each)[2 + place] for each in (posterior.mean, np.sqrt(variances)))
        team = events.sum() / trials.sum()
        adjusted, lower, upper = expit(logit(team) + effect + np.outer([0, -Z95, Z95], sd))
        clear = _discoveries(2 * ndtr(-np.abs(effect) / sd))
        differs = np.where(clear, np.where(effect > 0, "above", "below"), "").tolist()
        rows = [
            InterviewerRate(
                names[k], int(trials[k]), events[k] / trials[k], adjusted[k], lower[k], upper[k], differs[k] or None
            )
            for k in np.flatnonzero(trials)
        ]
        compared[stage.name] = InterviewerRates(float(team), rows)
    return compared


def _discoveries(tail: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's rule. In a large team, some intervals miss the average by luck alone."""
    ordered = np.sort(tail)
    passing = ordered[ordered <= _FALSE_ALARMS * np.arange(1, len(tail) + 1) / len(tail)]
    return tail <= passing.max(initial=-1)
