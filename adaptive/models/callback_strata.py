"""Do those who answered readily differ from those who did not, in ways that the frame does not show?

For each case and mode, u is the sum over its attempts of (reached - fitted chance of contact). It is known for
nonrespondents too, and enters the outcome's regression last. Its coefficients are Gaussian given the regression,
so every prior on them has a closed form. This is a model-based form of weighting by callback strata.

Contact is used and not the interview, because every respondent agreed in the end: they differ in how hard they were
to reach, and counting refusals as misses only blurs that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.fieldwork.history import REACHED
from adaptive.models.hazard import Hazard
from adaptive.models.matrices import gram
from adaptive.models.predictors import CONTACT, INELIGIBLE
from adaptive.models.pspp import Prediction


def readiness(hazard: Hazard) -> np.ndarray:
    """u, as cases x modes."""
    paradata, made = hazard.paradata, hazard.paradata.attempts
    rows = np.flatnonzero(paradata.at_risk)
    fitted = (1 - hazard.fitted(rows, INELIGIBLE)) * hazard.fitted(rows, CONTACT)
    surprise = REACHED[made.outcome[rows]] - fitted * made.matured[rows]
    cases, modes = paradata.call_history.tries.shape
    return np.bincount(made.case[rows] * modes + made.mode[rows], surprise, cases * modes).reshape(cases, modes)


@dataclass(frozen=True)
class Shift:
    """What an assumption adds to the mean, and the log of the evidence for it against no effect at all."""

    mean: float
    variance: float
    log_evidence: float = 0.0

    def __add__(self, other: Shift) -> Shift:
        return Shift(self.mean + other.mean, self.variance + other.variance)

    def times(self, scale: float) -> Shift:
        return Shift(scale * self.mean, scale**2 * self.variance)


@dataclass(frozen=True)
class AddedTerms:
    """The likelihood of further coefficients, in residual standard deviations, with the regression integrated out."""

    score: np.ndarray
    information: np.ndarray
    lever: np.ndarray  # how far each moves the mean

    @classmethod
    def of(cls, prediction: Prediction, columns: np.ndarray, removed: np.ndarray) -> AddedTerms:
        """Where `removed`, a column is a distortion of the answers, to be taken out rather than predicted."""
        design, posterior = prediction.fitted_on, prediction.posterior
        weight, slope = prediction.respondents.fit_weight, prediction.slope[prediction.answered]
        unit = np.sqrt(weight.sum() / prediction.curvature.sum())
        known = columns.take(prediction.answered, axis=0) * unit
        weighted = known * prediction.curvature[:, None]
        absorbed = posterior.covariance @ design.score(weighted)
        left_over = known - design.linear(absorbed)
        taken_out = (prediction.respondents.weight * slope) @ known
        direct = np.where(removed, -taken_out, unit * (prediction.exposure @ columns))
        return cls(
            score=(prediction.pull * prediction.residual) @ known,
            # As a sum of squares it cannot turn negative where the regression absorbs nearly all of a column.
            information=gram(left_over, prediction.curvature) + posterior.penalty(absorbed),
            lever=direct - prediction.carried @ weighted,
        )

    def under(self, sd: np.ndarray) -> list[Shift]:
        """For each row of standard deviations, the posterior under independent zero-mean normal priors."""
        products = sd[:, :, None] * sd[:, None, :]
        precision = np.eye(len(self.score)) + self.information * products
        covariance = np.linalg.inv(precision) * products
        mean = covariance @ self.score
        log_evidence = (mean @ self.score - np.linalg.slogdet(precision)[1]) / 2
        parts = mean @ self.lever, covariance @ self.lever @ self.lever, log_evidence
        return [Shift(*row) for row in np.transpose(parts).tolist()]


def mixture(shifts: list[Shift], chances: np.ndarray) -> Shift:
    means = np.array([shift.mean for shift in shifts])
    mean = float(chances @ means)
    variance = float(chances @ ([shift.variance for shift in shifts] + (means - mean) ** 2))
    return Shift(mean, variance)
