"""How answers drift with the effort that an interview took, beyond what the frame explains.

Each outcome's residual is regressed on the log of the attempt that brought the interview, mode by mode, and on
whether the person had refused before: the hard to reach and the reluctant need not differ alike. The coefficients
share a scale, which is learned from all outcomes and from earlier waves.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adaptive.models.outcome_terms import can_be_modelled
from adaptive.models.paradata import Paradata
from adaptive.models.ridge import Ridge, ridge_penalty

# The scale, in an outcome's standard deviations, and its prior. In the real surveys that we have seen, a visit survey
# and a phone survey, typical slopes were 0.1 to 0.3; so a drift is expected until the data say otherwise.
_SCALES, _PRIOR = np.array([0.01, 0.05, 0.15, 0.3]), np.array([0.15, 0.15, 0.5, 0.2])
# One coefficient in ten is three times the scale, so that a single drifting outcome is not lost among many others.
_TAILS, _TAIL_PRIOR = np.array([0.75, 2.25]), np.array([0.9, 0.1])
_LASTING = 0.8  # the correlation of a coefficient from one wave to the next
_LEAST_SPREAD = 2.0  # a column's sum of squares; with less, the normal approximation is too rough


@dataclass(frozen=True)
class Slopes:
    """Least-squares coefficients, as outcomes x columns, in each outcome's standard deviations."""

    estimate: np.ndarray
    variance: np.ndarray  # infinite where nothing is known
    independent: float  # the share of the outcomes that they are worth, being correlated

    @classmethod
    def of(cls, paradata: Paradata, names: Sequence[str], ridge: Ridge | None = None) -> Slopes:
        snapshot, columns = paradata.snapshot, paradata.effort.columns(len(paradata.settings.modes))
        estimate, variance = np.zeros((len(names), columns.shape[1])), np.full((len(names), columns.shape[1]), np.inf)
        known = [k for k, name in enumerate(names) if can_be_modelled(snapshot.answers.get(name, np.zeros(0)))]
        if not known:
            return cls(estimate, variance, 1.0)
        frame, ones = paradata.with_intercept, np.ones(len(columns))
        ridge = ridge or Ridge.of(frame[snapshot.responded], ones, ridge_penalty(paradata.predictors.basis))
        y = np.column_stack([paradata.comparable_answers[names[k]][snapshot.responded] for k in known])
        given, y = np.isfinite(y), np.nan_to_num((y - np.nanmean(y, 0)) / np.nanstd(y, 0))
        residual, varies = (y - ridge.matrix @ ridge.coefficients(y)) * given, (columns**2).sum(0) > 0
        columns = (columns - ridge.matrix @ ridge.coefficients(columns)) * varies
        information, spread = given.T @ columns**2, (residual**2).sum(0)[:, None] / given.sum(0)[:, None]
        seen = information > _LEAST_SPREAD
        # The sandwich allows for skewed answers. Few late ones could make it small by luck, so it is a floor only.
        noise = np.maximum((residual**2).T @ columns**2, spread * information) + 1e-12
        with np.errstate(divide="ignore", invalid="ignore"):
            estimate[known] = np.where(seen, residual.T @ columns / information, 0)
            variance[known] = np.where(seen, noise / information**2, np.inf)
        unit = residual / (np.linalg.norm(residual, axis=0) + 1e-300)
        return cls(estimate, variance, min(len(known) / max(float(((unit.T @ unit) ** 2).sum()), 1.0), 1.0))


@dataclass(frozen=True)
class Drift:
    """The coefficients' posterior, as outcomes x columns."""

    slopes: Slopes  # this wave's own
    mean: np.ndarray
    square: np.ndarray  # the mean of the squared coefficient

    @classmethod
    def fit(cls, now: Slopes, earlier: Sequence[tuple[Slopes, float]] = ()) -> Drift:
        """`earlier` holds each earlier wave's slopes and how much it counts."""
        prior = (_SCALES[:, None] * _TAILS)[..., None, None] ** 2
        precision = sum((power / each.variance for each, power in earlier), np.zeros_like(now.variance))
        then = sum((power * each.estimate / each.variance for each, power in earlier), 0) / (precision + 1e-300)
        fit, lent = _update(then, precision, 0 * prior, prior)
        mean, variance = _LASTING * lent * then, prior * (1 - _LASTING**2 * lent)
        own, gain = _update(now.estimate, 1 / now.variance, mean, variance)
        mean, variance = mean + gain * (now.estimate - mean), variance * (1 - gain)

        tail = fit + own + np.log(_TAIL_PRIOR)[:, None, None]
        either = np.logaddexp.reduce(tail, axis=1)
        independent = min(each.independent for each in (now, *(each for each, _ in earlier)))
        scale = np.log(_PRIOR) + independent * either.sum((1, 2))
        weight = np.exp(tail - either[:, None] + (scale - np.logaddexp.reduce(scale))[:, None, None, None])
        expected, square = ((weight * each).sum((0, 1)) for each in (mean, mean**2 + variance))
        return cls(now, expected, square)

    @property
    def variance(self) -> np.ndarray:
        return self.square - self.mean**2


def _update(
    estimate: np.ndarray, precision: np.ndarray, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log evidence for a normal prior, up to a constant, and the weight that the posterior gives the estimate."""
    ratio = 1 + variance * precision
    return -0.5 * (np.log(ratio) + precision * (estimate - mean) ** 2 / ratio), 1 - 1 / ratio
