"""Penalised spline of propensity prediction: one outcome's regression, and what it implies for the mean.

Little and An (2004); Zhang and Little (2009).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptive.models.outcome_design import OutcomeDesign
from adaptive.models.penalised import Regression, Subset, expit
from adaptive.models.posterior import Posterior


def propensity_spline(logit: np.ndarray, responded: np.ndarray, knots: int) -> np.ndarray:
    """The logit propensity, then a hinge at each of `knots` evenly spaced points of the respondents' range."""
    places = np.linspace(logit[responded].min(), logit[responded].max(), knots + 2)[1:-1]
    return np.column_stack([logit, np.maximum(logit[:, None] - places, 0)])


@dataclass(frozen=True)
class Prediction:
    """A fitted regression, applied to the cases that did not answer. All is on the scale on which it was fitted."""

    design: OutcomeDesign  # every case
    answered: np.ndarray  # positions of the cases that it was fitted on
    fitted_on: Regression | Subset  # their rows
    y: np.ndarray  # their answers
    posterior: Posterior
    binary: bool
    weight: np.ndarray  # design weight x chance of being eligible, summing to 1

    @cached_property
    def expected(self) -> np.ndarray:
        linear = self.design.linear(self.posterior.mean)
        return expit(linear) if self.binary else linear

    @cached_property
    def residual(self) -> np.ndarray:
        return self.y - self.expected[self.answered]

    @cached_property
    def mean(self) -> float:
        """Answers where there are any, predictions elsewhere."""
        return float(self.weight @ self.expected + self.weight[self.answered] @ self.residual)

    @cached_property
    def exposure(self) -> np.ndarray:
        """How far the mean moves with each case's linear predictor; 0 for those who answered."""
        exposure = self.weight * (self.expected * (1 - self.expected) if self.binary else 1.0)
        exposure[self.answered] = 0
        return exposure

    @cached_property
    def curvature(self) -> np.ndarray:
        expected = self.expected[self.answered]
        return expected * (1 - expected) if self.binary else np.full(len(expected), 1 / self.posterior.dispersion)

    @cached_property
    def _direction(self) -> np.ndarray:
        return self.posterior.covariance @ self.design.score(self.exposure)

    @cached_property
    def carried(self) -> np.ndarray:
        """How far the mean moves with each respondent's score."""
        return self.fitted_on.linear(self._direction)

    @cached_property
    def influence(self) -> np.ndarray:
        """Values whose design variance as a total is the mean's: the sampling of cases, and of who answered.

        Residuals are corrected for leverage, so the variance holds when their spread is unequal.
        """
        if len(self.y) > max(30 * self.design.frame_effects, 5000):
            leverage = self.posterior.effective_parameters / len(self.y)
        else:
            leverage = self.curvature * self.fitted_on.prediction_variance(self.posterior.covariance)
        implied_weight = self.weight[self.answered] + self.carried / self.posterior.dispersion
        influence = self.weight * (self.expected - self.mean)
        influence[self.answered] += implied_weight * self.residual / np.sqrt(1 - np.minimum(leverage, 0.9))
        return influence

    @cached_property
    def shrinkage_variance(self) -> float:
        """The expected squared bias of the mean from pulling coefficients towards their priors."""
        return float(self.posterior.penalty(self._direction[:, None])[0, 0])
