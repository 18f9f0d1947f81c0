"""Penalised spline of propensity prediction: one outcome's regression, and what it implies for the mean.

Little and An (2004); Zhang and Little (2009). The regression is weighted by the design and by every subsample, and
its intercept is free, so the weighted residuals add up to nothing: the estimate cannot contradict the design.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.models.matrices import with_zero
from adaptive.models.outcome_design import OutcomeDesign
from adaptive.models.penalised import Regression, expit
from adaptive.models.posterior import Posterior
from adaptive.models.threads import cached_property


def propensity_spline(logit: np.ndarray, responded: np.ndarray, knots: int) -> np.ndarray:
    """The logit propensity, then a hinge at each of `knots` evenly spaced points of the respondents' range."""
    places = np.linspace(logit[responded].min(), logit[responded].max(), knots + 2)[1:-1]
    spline = logit[:, None] - np.append(0, places)
    return np.maximum(spline, np.append(-np.inf, np.zeros(knots)), out=spline)


@dataclass(frozen=True)
class Respondents:
    """The cases that the outcome models are fitted on."""

    rows: np.ndarray  # their positions
    weight: np.ndarray  # in the population x the subsampling factor
    fit_weight: np.ndarray  # of each in the likelihood


@dataclass(frozen=True)
class Prediction:
    """A fitted regression, applied to the cases that did not answer. All is on the scale on which it was fitted."""

    design: OutcomeDesign  # every case
    respondents: Respondents
    fitted_on: Regression | OutcomeDesign  # their rows
    y: np.ndarray  # their answers, with the expected answer for a skipped one
    posterior: Posterior
    binary: bool
    weight: np.ndarray  # every case's share of the population
    size: np.ndarray | None = None  # every case's, if the regression is of y / size - level
    level: float = 0.0

    @property
    def answered(self) -> np.ndarray:
        return self.respondents.rows

    @property
    def target(self) -> np.ndarray:
        """What was regressed."""
        return self.y if self.size is None else self.y / self.size[self.answered] - self.level

    def at(self, coefficients: np.ndarray) -> np.ndarray:
        """Every case's expected answer."""
        linear = self.design.linear(coefficients)
        return expit(linear) if self.binary else linear if self.size is None else self.size * (self.level + linear)

    @cached_property
    def expected(self) -> np.ndarray:
        return self.at(self.posterior.mean)

    @cached_property
    def residual(self) -> np.ndarray:
        return self.y - self.expected[self.answered]

    @cached_property
    def mean(self) -> float:
        """Answers where there are any, predictions elsewhere."""
        return float(self.weight @ self.expected + self.respondents.weight @ self.residual)

    @cached_property
    def slope(self) -> np.ndarray:
        """How far each case's prediction moves with its linear predictor."""
        if self.size is not None:
            return self.size
        return self.expected * (1 - self.expected) if self.binary else np.ones(len(self.weight))

    @cached_property
    def pull(self) -> np.ndarray:
        """How far each respondent's score moves with its answer."""
        weight = self.respondents.fit_weight / self.posterior.dispersion
        return weight if self.size is None else weight / self.size[self.answered]

    @cached_property
    def exposure(self) -> np.ndarray:
        """How far the mean moves with each case's linear predictor; 0 for a respondent who stands for no other."""
        exposure = self.weight.copy()
        exposure[self.answered] -= self.respondents.weight
        return exposure * self.slope

    @cached_property
    def curvature(self) -> np.ndarray:
        return self.pull * self.slope[self.answered]

    @cached_property
    def _direction(self) -> np.ndarray:
        return self.posterior.covariance @ self.design.score(self.exposure)

    @cached_property
    def carried(self) -> np.ndarray:
        """How far the mean moves with each respondent's score."""
        return self.fitted_on.linear(self._direction)

    @cached_property
    def implied_weight(self) -> np.ndarray:
        """How far the mean moves with each respondent's answer."""
        return self.respondents.weight + self.pull * self.carried

    @cached_property
    def leverage(self) -> np.ndarray:
        if not isinstance(self.fitted_on, Regression) or len(self.y) > max(30 * self.design.frame_effects, 5000):
            return self.curvature * (self.posterior.effective_parameters / self.curvature.sum())
        return self.curvature * self.fitted_on.prediction_variance(self.posterior.covariance)

    @cached_property
    def cluster_effect(self) -> np.ndarray:
        """The part of each respondent's prediction that is its cluster's own."""
        if (cluster := self.design.rest.group) is None:
            return np.zeros(len(self.y))
        effects = with_zero(self.posterior.mean[len(self.posterior.covariance.root) :])
        return effects[cluster[self.answered]] * self.slope[self.answered]

    @cached_property
    def shrinkage_variance(self) -> float:
        """The expected squared bias of the mean from pulling coefficients towards their priors."""
        return float(self.posterior.penalty(self._direction[:, None])[0, 0])
