"""Fit a generalised linear model with Gaussian priors, and learn the priors' scales from the marginal likelihood."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import sparse

from adaptive.models.matrices import gram, with_zero
from adaptive.models.newton import Family, Objective, Solution, family_loss
from adaptive.models.posterior import Covariance, Information, Posterior, Prior
from adaptive.models.threads import cached_property
from adaptive.models.variance_components import Residuals, working_model

TOLERANCE = 2e-3
_LAST_STEP = 10  # tolerances; the error that a true Newton step leaves is a small part of it
_MANY_ROWS = 5000
_LEAST_DISPERSION = 1e-6  # else an outcome that the covariates determine exactly would overwhelm the prior numerically


class Design(Protocol):
    """A model matrix D, which need never be formed."""

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        """D b, for one vector of coefficients or for a column of them for each draw."""

    def score(self, residual: np.ndarray) -> np.ndarray:
        """D' r"""

    def information(self, weight: np.ndarray) -> Information:
        """D' diag(w) D"""


def expit(logit: np.ndarray) -> np.ndarray:
    # numpy's tanh is vectorised, and so several times faster than scipy.special.expit.
    return 0.5 + 0.5 * np.tanh(0.5 * logit)


@dataclass(frozen=True)
class Regression:
    """A plain matrix, and random intercepts for `group` (-1 for a row in none)."""

    matrix: np.ndarray
    group: np.ndarray | None = None
    groups: int = 0

    def take(self, rows: np.ndarray) -> Regression:
        return Regression(self.matrix[rows], None if self.group is None else self.group[rows], self.groups)

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        width = self.matrix.shape[1]
        fixed = self.matrix @ coefficients[:width]
        return fixed if self.group is None else fixed + with_zero(coefficients[width:]).take(self.group, axis=0)

    def score(self, residual: np.ndarray) -> np.ndarray:
        return np.concatenate([self.matrix.T @ residual, self._by_group(residual)])

    def information(self, weight: np.ndarray) -> Information:
        cross = np.zeros((0, self.matrix.shape[1])) if self.group is None else self._members(weight) @ self.matrix
        return Information(gram(self.matrix, weight), cross[: self.groups], self._by_group(weight))

    def prediction_variance(self, covariance: Covariance) -> np.ndarray:
        """The posterior variance of each row's linear predictor."""
        matrix, own = self.matrix, np.zeros(1)
        if self.group is not None:
            matrix = matrix - with_zero(np.asarray(covariance.cross) * covariance.gain[:, None])[self.group]
            own = with_zero(1 / covariance.diagonal)[self.group]
        carried = matrix @ covariance.root.T
        return np.einsum("ij,ij->i", carried, carried) + own

    def _by_group(self, values: np.ndarray) -> np.ndarray:
        if self.group is None:
            return np.zeros((0, *values.shape[1:]))
        if values.ndim > 1:
            return (self._members(np.ones(len(values))) @ values)[:-1]
        return np.bincount(self._level, values, self.groups + 1)[:-1]

    def _members(self, weight: np.ndarray) -> sparse.csc_array:
        return sparse.csc_array((weight, self._level, np.arange(len(weight) + 1)), shape=(self.groups + 1, len(weight)))

    @cached_property
    def _level(self) -> np.ndarray:
        return np.asarray(self.group) % (self.groups + 1)


def fit(
    design: Design,
    y: np.ndarray,
    prior: Prior,
    family: Family,
    *,
    weight: np.ndarray | None = None,
    start: np.ndarray | None = None,
    dispersion: float | None = None,
    shared: Information | None = None,
    tolerance: float = TOLERANCE,
) -> Posterior:
    """Find the posterior mode by Newton's method, and the scales by average-information REML on its working model.

    The links are logit, identity and log. `start` (coefficients, then log scales) and `dispersion` change only the time
    taken: the search ends when no coefficient would move by `tolerance` posterior sd, and no log scale by `tolerance`.
    `shared` is D'WD, if models with the same rows and weights have formed it already.
    Breslow and Clayton (1993); Gilmour, Thompson and Cullis (1995).
    """
    size = len(prior.mean)
    weight = np.ones(len(y)) if weight is None else weight
    mean, log_scale = (prior.mean, np.zeros(len(prior.components))) if start is None else np.split(start, [size])
    objective = Objective(design.linear, weight, family_loss(family, y))
    now = objective.at(mean)
    # Only the logit link has working weights that change.
    constant = None if family == "binary" else shared or design.information(weight)
    dispersion = 1.0 if constant is None else dispersion or _dispersion(now, weight, 0.0)

    def pull(coefficients: np.ndarray) -> np.ndarray:
        return dispersion * prior.gradient(precision, coefficients)

    formed_at = None  # the curvature, when the information was last formed

    def outdated() -> bool:
        if formed_at is None:
            return True
        # The few rows behind a rare coefficient may change much while the total hardly does.
        change = np.abs(now.curvature - formed_at)
        return weight @ change > tolerance / 2 * (weight @ formed_at) or (change > 50 * tolerance * formed_at).any()

    for _ in range(60):
        if constant is not None:
            information = constant / dispersion
        elif outdated():
            # The score is exact, so rounding here cannot move the mode.
            working = (weight * now.curvature).astype(np.float32 if len(y) > _MANY_ROWS else float)
            information, formed_at = design.information(working), now.curvature
        mean, score, earlier_scale = now.coefficients, design.score(weight * now.fitted) / -dispersion, log_scale
        residuals = None
        if family == "normal" and dispersion > _LEAST_DISPERSION:
            residuals = Residuals(2 * now.value / dispersion, weight.sum())
        found = working_model(information, score, mean, prior, log_scale, tolerance, residuals)
        covariance, step, log_scale = found.covariance, found.step, found.log_scale
        precision, settled = prior.precision(log_scale), found.moved < tolerance
        distance = np.sqrt(abs(step @ (score + prior.gradient(precision, mean))))
        if found.stretch is not None:
            dispersion = max(dispersion * np.exp(2 * found.stretch), _LEAST_DISPERSION)
        newtons = constant is None or found.stretch is not None
        if settled and distance < (_LAST_STEP if newtons else 1) * tolerance:
            break
        now = objective.descend(now, step, pull)
        if distance > 3 and not np.allclose(now.coefficients, mean + step):
            # The quadratic was too poor to follow, so it was no guide to the scales either.
            log_scale, settled = earlier_scale, False
        if not newtons:
            dispersion = _dispersion(now, weight, covariance.effective_parameters, dispersion)
        elif constant is None and distance < 10:
            # Near the mode the information hardly changes, and a step that reuses it costs a fraction of a new one.
            gradient = pull(now.coefficients) - design.score(weight * now.fitted)
            step = covariance @ gradient
            if settled and step @ gradient < (3 * tolerance) ** 2 and not outdated():
                break
            now = objective.descend(now, step, pull)
    else:
        step = np.zeros(size)
    return Posterior(prior, now.coefficients + step, covariance, log_scale, dispersion, information)


def one_step(
    last: Posterior,
    design: Design,
    y: np.ndarray,
    prior: Prior,
    family: Family,
    weight: np.ndarray | None,
    tolerance: float,
) -> Posterior | None:
    """The posterior after a few more rows: one Newton step, with the last fit's covariance and scales.

    None if that step is too long to end a search with this `tolerance`, or overshoots because much was learned.
    """
    weight, precision = np.ones(len(y)) if weight is None else weight, prior.precision(last.log_scale)
    objective = Objective(design.linear, weight / last.dispersion, family_loss(family, y))
    now = objective.at(last.mean)
    gradient = prior.gradient(precision, last.mean) - design.score(objective.weight * now.fitted)
    step = last.covariance @ gradient
    if (squared := step @ gradient) > (_LAST_STEP * tolerance) ** 2:
        return None
    # With the right curvature the gain is half the squared length.
    gain = now.value - objective.at(last.mean + step).value + step @ prior.gradient(precision, last.mean + step / 2)
    return replace(last, prior=prior, mean=last.mean + step) if gain >= squared / 4 else None


def _dispersion(now: Solution, weight: np.ndarray, parameters: float, before: float = 1.0) -> float:
    spare = weight.sum() - parameters
    return max(float(weight @ now.fitted**2) / spare, _LEAST_DISPERSION) if spare > 0.5 else before
