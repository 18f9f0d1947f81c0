"""Aims other than the least error. Each can be handed to `allocate`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from policies.situation import Sample

# The higher the power, the more the groups furthest behind count; past this, the plan swings between them.
_POWER = 6.0
_RIDGE = 1e-4


@dataclass(frozen=True)
class MostResponse:
    """Aim for the highest response rate, in which each case counts as given."""

    counts: np.ndarray

    def loss(self, eventual: np.ndarray) -> float:
        return float(1 / (self.counts @ eventual + 1e-9))

    def value(self, eventual: np.ndarray) -> np.ndarray:
        return self.counts * self.loss(eventual) ** 2


@dataclass(frozen=True)
class Balance:
    """Aim for even response over the frame's covariates, by lifting the lowest propensities first.

    The R-indicator itself will not do as an aim, for it is best when nobody responds. The loss is a power mean
    of the inverse propensities, about (1 + (k + 1) CV^2 / 2) / response rate for the power k.
    """

    sample: Sample

    @cached_property
    def _inverse(self) -> np.ndarray:
        stride = 1 + len(self.sample.weight) // 20_000
        part = self.sample.covariates[::stride] * np.sqrt(stride * self.sample.weight[::stride])[:, None]
        return np.linalg.inv(part.T @ part + np.diag(np.append(1e-12, np.full(part.shape[1] - 1, _RIDGE))))

    def propensity(self, eventual: np.ndarray) -> np.ndarray:
        """The weighted linear regression of response on the covariates."""
        covariates, weight = self.sample.covariates, self.sample.weight
        mean = weight @ eventual
        return mean + covariates @ (self._inverse @ ((weight * (eventual - mean)) @ covariates))

    def r_indicator(self, eventual: np.ndarray) -> float:
        """The R-indicator to expect, not adjusted for noise: the luck of the calls still to come lowers it too."""
        weight = self.sample.weight
        spread = weight @ (self.propensity(eventual) - weight @ eventual) ** 2
        luck = (len(self._inverse) - 1) * (weight**2 @ (eventual * (1 - eventual)))
        return float(max(1 - 2 * np.sqrt(spread + luck), 0))

    def loss(self, eventual: np.ndarray) -> float:
        return self._power_mean(self._inverse_propensity(eventual))

    def value(self, eventual: np.ndarray) -> np.ndarray:
        inverse = self._inverse_propensity(eventual)
        loss = self._power_mean(inverse)
        return self.sample.weight * loss**2 * (inverse / loss) ** (_POWER + 1)

    def _inverse_propensity(self, eventual: np.ndarray) -> np.ndarray:
        # A line can fit a propensity near or below zero to an outlying case, which must not take all the money.
        return 1 / np.maximum(self.propensity(eventual), 0.6 * self.sample.weight @ eventual + 1e-6)

    def _power_mean(self, inverse: np.ndarray) -> float:
        return float((self.sample.weight @ inverse**_POWER) ** (1 / _POWER))
