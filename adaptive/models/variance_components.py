"""REML steps for the priors' scales, under a quadratic approximation to the likelihood."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.models.posterior import Covariance, Information, Prior

_FURTHEST = 6.0  # that a log scale may go from its guess; beyond it a prior no longer keeps the solve stable
_NEAR = 0.15  # in log standard deviations


@dataclass(frozen=True, slots=True)
class Residuals:
    """Of a normal model, whose residual variance is learned together with the scales."""

    squares: float  # over the dispersion
    freedom: float


@dataclass(frozen=True, slots=True)
class WorkingModel:
    covariance: Covariance
    step: np.ndarray  # Newton's, for the coefficients
    log_scale: np.ndarray
    moved: float  # the largest first change of a log standard deviation
    stretch: float | None  # the change of the log residual standard deviation, where that was near enough to find


def working_model(
    information: Information,
    score: np.ndarray,
    mean: np.ndarray,
    prior: Prior,
    log_scale: np.ndarray,
    tolerance: float,
    residuals: Residuals | None = None,
) -> WorkingModel:
    """Move the scales towards the best for this quadratic likelihood, and give the Newton step at them."""
    member = 1.0 * (prior.component[:, None] == np.arange(len(log_scale)))
    borrowed = None if prior.borrowed is None else prior.borrowed[0]
    first = None
    for attempt in range(3):
        precision = prior.precision(log_scale)
        covariance = information.plus(precision, borrowed)
        step = covariance @ (score + prior.gradient(precision, mean))
        if not len(log_scale):
            return WorkingModel(covariance, step, log_scale, 0.0, None)
        offset, left = mean + step - prior.mean, None
        pull = precision * offset
        if residuals:
            squares = residuals.squares - step @ (score - prior.gradient(precision, mean + step))
            left = Residuals(squares, residuals.freedom - covariance.effective_parameters)
            left = left if left.freedom > 1 and abs(squares / left.freedom - 1) < 2 * _NEAR else None
        change, stretch = _scale_step(covariance, member, offset, pull, log_scale, prior.spread, tolerance, left)
        change = np.clip(log_scale + change, -_FURTHEST, _FURTHEST) - log_scale
        moved = max(float(np.abs(change).max()), abs(stretch))
        first = moved if first is None else first
        if moved < max(0.1, tolerance):
            # A small change of scale moves the mode linearly, which saves a factorisation.
            step = step + covariance @ (2 * pull * (member @ change - stretch))
            return WorkingModel(covariance, step, log_scale + change, first, stretch if left else None)
        if attempt < 2:
            log_scale = log_scale + change
    return WorkingModel(covariance, step, log_scale, first or 0.0, None)


def _scale_step(
    covariance: Covariance,
    member: np.ndarray,
    offset: np.ndarray,
    pull: np.ndarray,
    log_scale: np.ndarray,
    spread: float,
    tolerance: float,
    residuals: Residuals | None,
) -> tuple[np.ndarray, float]:
    """A Newton step on the log scales: by average information from afar, and by the true curvature when close."""
    squares = (offset * pull) @ member
    slope = squares - covariance.earned(member)
    average, gradient = 2 * (np.diag(squares) - covariance.between(pull, member)), slope - log_scale / spread**2

    def solved(curvature: np.ndarray) -> tuple[np.ndarray, float]:
        across, own, excess = np.zeros(len(slope)), 1.0, 0.0
        if residuals:
            # Multiplying every variance by one factor leaves the fit as it is, which gives the residuals' curvature.
            across = 2 * squares - curvature.sum(1)
            own = max(2 * residuals.squares - across.sum(), residuals.squares / 2)
            excess = residuals.squares - residuals.freedom
        values, vectors = np.linalg.eigh(curvature + np.eye(len(slope)) / spread**2 - np.outer(across, across) / own)
        change = vectors @ ((gradient - across * excess / own) @ vectors / np.maximum(values, 0.2 / spread**2))
        return change, float(np.clip((excess - across @ change) / own, -_NEAR, _NEAR))

    # The term in the slope restores curvature that average information misses when a scale heads for zero.
    change, stretch = solved(average + np.diag(2 * np.maximum(-slope, 0)))
    if np.abs(change).max() > _NEAR:
        # Going down, the slope fades like the variance itself, and Newton's step falls well short.
        return np.clip(change * (1 - 2 * np.minimum(change, 0) * (slope < 0)), -1, 1), stretch
    if np.abs(change).max() < tolerance / 2:
        return change, stretch
    change, stretch = solved(2 * (average - covariance.overlaps(member) - np.diag(slope)))
    return np.clip(change, -0.3, 0.3), stretch
