"""The error that nonresponse will leave in a regression-adjusted mean, and what one more interview takes off it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from policies.situation import FullSample, Situation, blocks

# Slopes are shrunk as by this many interviews, as the outcome model shrinks them.
_PRIOR_INTERVIEWS = 10.0


def eventual_weight(sample: FullSample, eventual: np.ndarray) -> np.ndarray:
    """The weight that each case would carry as a respondent, if cases respond with these chances.

    That is its own weight and subsampling factor, plus its share in predicting those who will not answer: about
    weight / propensity. A dropped case is given the weight that it would have had.
    """
    return _own_weight(sample) * frame_factor(sample, eventual * sample.factor)


def _own_weight(sample: FullSample) -> np.ndarray:
    return sample.weight * np.maximum(sample.factor, 1)


def frame_factor(sample: FullSample, eventual: np.ndarray) -> np.ndarray:
    """By how much a regression on the frame raises each weight, when each case counts `eventual` times as answering."""
    counts, stride = sample.weight * eventual, _stride(sample)
    information = _information(sample, sample.covariates[::stride], counts[::stride])
    return _factor(sample, sample.covariates, information, (sample.weight - counts) @ sample.covariates)


def _stride(sample: FullSample) -> int:
    """Totals over an even spread of cases are exact enough for the matrix, which is the dear part."""
    return 1 + len(sample.weight) // 8000


def _information(sample: FullSample, covariates: np.ndarray, counts: np.ndarray) -> np.ndarray:
    # Single precision will do while its rounding errors are well below the ridge.
    kind = np.float32 if len(sample.weight) <= 50_000 else float
    part = covariates.astype(kind)
    part *= np.sqrt(_stride(sample) * counts).astype(kind)[:, None]
    return (part.T @ part).astype(float)


def _factor(sample: FullSample, covariates: np.ndarray, information: np.ndarray, missing: np.ndarray) -> np.ndarray:
    ridge = np.full(len(information), _PRIOR_INTERVIEWS / len(sample.weight))
    ridge[0] /= _PRIOR_INTERVIEWS
    slopes = np.linalg.solve(information + np.diag(ridge), missing)
    return 1 + np.maximum(covariates @ slopes.astype(covariates.dtype), 0, dtype=float)


def nonresponse_variance(sample: FullSample, eventual: np.ndarray) -> np.ndarray:
    """Each case's part in the expected squared gap to the full sample's mean, for a unit of residual variance."""
    extra = eventual_weight(sample, eventual) - sample.weight
    return eventual * extra**2 + (1 - eventual) * sample.weight**2


@dataclass(frozen=True)
class LeastError:
    """Aim for the smallest mean squared error, averaged over outcomes in units of their variance."""

    sample: FullSample

    def loss(self, eventual: np.ndarray) -> float:
        sampling = self.sample.weight @ self.sample.weight
        return float(sampling + nonresponse_variance(self.sample, eventual) @ self.sample.variance)

    def value(self, eventual: np.ndarray) -> np.ndarray:
        return self._own_value * frame_factor(self.sample, eventual * self.sample.factor) ** 2

    def of_open_cases(self, situation: Situation) -> Callable[[np.ndarray], np.ndarray]:
        """`value` from the open cases' chances, and for them alone. The others' part is summed only once."""
        sample, case, stride = self.sample, situation.case, _stride(self.sample)
        weight = sample.weight * sample.factor
        counts = weight * situation.eventual(np.zeros(len(case)))
        information = _information(sample, sample.covariates[::stride], counts[::stride])
        missing, weight, own = (sample.weight - counts) @ sample.covariates, weight[case], self._own_value[case]
        covariates = np.empty((len(case), sample.covariates.shape[1]), np.float32)
        for part in blocks(len(case), 4096):
            covariates[part] = sample.covariates[case[part]]
        spread = np.flatnonzero(case % stride == 0)
        few = covariates[spread]

        def value(interviews: np.ndarray) -> np.ndarray:
            added = weight * interviews
            found = information + _information(sample, few, added[spread])
            return own * _factor(sample, covariates, found, missing - added.astype(np.float32) @ covariates) ** 2

        return value

    @cached_property
    def _own_value(self) -> np.ndarray:
        return _own_weight(self.sample) ** 2 * self.sample.variance * self.sample.emphasis
