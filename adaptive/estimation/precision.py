"""The variance that an estimate is expected to have at the end, if cases respond with given chances.

It has the headline's own parts. One is fixed: it comes from strata, clusters and interviewers.
The other falls as interviews come in. Every error that a plan, target or forecast quotes comes from here.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from adaptive.estimation.fitted import FittedModels
from adaptive.models.matrices import with_zero
from adaptive.models.outcomes import OutcomeFit
from policies.error import eventual_weight
from policies.situation import FullSample

Weights = tuple[np.ndarray, np.ndarray]  # each case's as a respondent, today and at the end; alike for all outcomes


@dataclass(frozen=True)
class ExpectedVariance:
    """Of one outcome's mean in each group, on the scale of its model. For a total, over the squared group size."""

    models: FittedModels
    name: str
    group: np.ndarray
    groups: int
    of_total: bool = False

    @classmethod
    def overall(cls, models: FittedModels, name: str) -> ExpectedVariance:
        return cls(models, name, np.zeros(models.snapshot.size, np.intp), 1)

    @property
    def fit(self) -> OutcomeFit:
        return self.models.fits[self.name]

    def sum(self, values: np.ndarray) -> np.ndarray:
        return values.sum(keepdims=True) if self.groups == 1 else np.bincount(self.group, values, self.groups)

    @cached_property
    def mean(self) -> np.ndarray:
        """Each group's mean prediction."""
        return self.sum(self._share * self.fit.prediction.expected)

    @cached_property
    def _share(self) -> np.ndarray:
        return self.models.weight / np.maximum(self.sum(self.models.weight), 1e-300)[self.group]

    @cached_property
    def fixed(self) -> np.ndarray:
        """What no response can lower. The finite population correction makes it smaller, and may make it negative."""
        fit, population, share = self.fit, self.models.population, self._share
        design, made, headline = population.design, fit.prediction, self.models.headlines[self.name]
        level = -fit.centre / fit.scale if self.of_total and not population.fixed else self.mean[self.group]
        predicted = share * (made.expected - level)
        if not self.group.any():
            predicted = population.net_of_totals(predicted)
        fixed = np.nan_to_num(design.domain_variances(predicted, self.group, self.groups))
        fixed -= self.sum(design.fraction * share**2 * fit.residual_variance)
        if (clusters := made.design.rest.group) is not None:
            # Predictions hold a cluster's effect only as far as its answers have shown it.
            unseen = with_zero(1 / made.posterior.covariance.diagonal)[clusters] * design.correction[design.psu]
            exposed = share * made.slope
            together = pd.factorize(clusters * np.int64(self.groups) + self.group, size_hint=1024)[0]
            fixed += self.sum(unseen * exposed * (np.bincount(together, exposed)[together] - exposed))
        return fixed + headline.interviewers / fit.scale**2

    def credit(self, sample: FullSample, eventual: np.ndarray, weights: Weights | None = None) -> np.ndarray:
        """Each case's part in the rest of its group's variance, should it respond.

        As fieldwork ends the formula is scaled, more and more, to what the review itself reports.
        """
        fit, (now, at_end) = self.fit, weights or _weights(sample, eventual)
        overall = ExpectedVariance.overall(self.models, self.name) if self.groups > 1 or self.of_total else self
        formula = overall._credit(now, 1.0 * sample.responded) @ sample.responded
        reported = self.models.headlines[self.name].variance / fit.scale**2
        ratio = np.clip((reported - overall.fixed[0]) / formula, 0.1, 10)
        return self._credit(at_end, eventual) * ratio ** (sample.responded.sum() / eventual.sum())

    def _credit(self, weight: np.ndarray, eventual: np.ndarray) -> np.ndarray:
        least = self.sum(weight) / np.maximum(self.sum(np.ones(len(weight))), 1) / 2
        share = weight / np.maximum(self.sum(weight * eventual), least + 1e-300)[self.group]
        return share**2 * self.fit.residual_variance / self.fit.given.mean()

    def at(self, sample: FullSample, eventual: np.ndarray, weights: Weights | None = None) -> np.ndarray:
        return np.maximum(self.fixed + self.sum(self.credit(sample, eventual, weights) * eventual), 0)


def _weights(sample: FullSample, eventual: np.ndarray) -> Weights:
    return eventual_weight(sample, 1.0 * sample.responded), eventual_weight(sample, eventual)


def expected_errors(models: FittedModels, sample: FullSample, eventual: np.ndarray) -> dict[str, float]:
    """The standard error of each modelled outcome's mean, in its own units."""
    weights = _weights(sample, eventual) if models.fits else None
    return {
        name: fit.scale * float(np.sqrt(ExpectedVariance.overall(models, name).at(sample, eventual, weights)[0]))
        for name, fit in models.fits.items()
    }


def average_error(models: FittedModels, errors: dict[str, float]) -> float | None:
    """The root mean square of standard errors, each in its outcome's standard deviations, by importance."""
    squares = [(errors[name] / fit.scale) ** 2 / fit.variance for name, fit in models.fits.items()]
    importance = [models.settings.outcomes[name].importance for name in models.fits]
    return float(np.sqrt(np.average(squares, weights=importance))) if any(importance) else None
