"""Newton's method for every regression and calibration. Each minimises sum(w f(Xb)) and a quadratic, for a convex f.

`minimise` takes the quadratic as given. `penalised.fit` takes the same steps, and learns it between them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from scipy.linalg import lapack
from scipy.special import ndtr

# From the linear predictor to f and its first two derivatives.
Loss = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
Family = Literal["binary", "normal", "gamma"]
# Too weak to move an ordinary fit, but it keeps coefficients finite when a covariate separates or repeats another.
FAINT = 1e-5


class Columns(Protocol):
    """A model matrix X with no random intercepts. Its first column is the intercept."""

    def linear(self, coefficients: np.ndarray) -> np.ndarray: ...
    def totals(self, weight: np.ndarray) -> np.ndarray: ...
    def gram(self, weight: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, slots=True)
class Solution:
    coefficients: np.ndarray
    value: float  # sum(w f)
    fitted: np.ndarray  # f': a logit's probabilities, a calibration's factors, or a family's residuals, negated
    curvature: np.ndarray  # f''


@dataclass(frozen=True, slots=True)
class Objective:
    linear: Callable[[np.ndarray], np.ndarray]
    weight: np.ndarray
    loss: Loss

    def at(self, coefficients: np.ndarray) -> Solution:
        value, slope, curvature = self.loss(self.linear(coefficients))
        return Solution(coefficients, float(self.weight @ value), slope, curvature)

    def descend(self, now: Solution, step: np.ndarray, pull: Callable[[np.ndarray], np.ndarray]) -> Solution:
        """Take the step, halved until the total does not rise. `pull` is minus the gradient of the quadratic."""
        for _ in range(60):
            trial = self.at(now.coefficients + step)
            # A quadratic's gradient at the midpoint gives its change exactly.
            rise = trial.value - now.value - step @ pull(now.coefficients + step / 2)
            if rise <= 1e-11 * (abs(now.value) + len(self.weight)):
                return trial
            step = step / 2
        return now


def minimise(
    matrix: Columns,
    weight: np.ndarray,
    loss: Loss,
    target: np.ndarray,
    *,
    ridge: float | np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = 1e-8,
) -> Solution:
    """The quadratic is ridge |b|^2 / 2 - target'b, the intercept being free. It stops at a gain under `tolerance`."""
    penalty, objective = np.full(len(target), ridge), Objective(matrix.linear, weight, loss)
    penalty[0] = 1e-10

    def pull(coefficients: np.ndarray) -> np.ndarray:
        return target - penalty * coefficients

    now, factor, last_gain = objective.at(np.zeros(len(target)) if start is None else start), None, np.inf
    for _ in range(200):
        score = pull(now.coefficients) - matrix.totals(weight * now.fitted)
        step = None if factor is None else lapack.dpotrs(factor, score)[0]
        # The last Hessian serves for as long as it keeps the search converging quickly.
        if step is None or (step @ score > max(1e-3 * last_gain, tolerance)):
            hessian = matrix.gram(weight * now.curvature)
            hessian.flat[:: len(target) + 1] += penalty + 1e-13 * hessian.diagonal()
            factor = lapack.dpotrf(hessian)[0]
            step = lapack.dpotrs(factor, score)[0]
        last_gain = step @ score
        if last_gain < tolerance or (after := objective.descend(now, step, pull)) is now:
            break
        now = after
    return now


def family_loss(family: Family, y: np.ndarray) -> Loss:
    """Minus the log likelihood at unit dispersion, with the logit, identity or log link and the expected curvature."""

    def loss(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if family == "binary":
            value, chance, curvature = logistic(linear)
            value -= y * linear
            chance -= y
            return value, chance, curvature
        slope = linear - y if family == "normal" else 1 - y * np.exp(-np.clip(linear, -30, 30))
        return slope**2 / 2 if family == "normal" else linear - slope, slope, np.ones(len(y))

    return loss


def logistic(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    odds = np.minimum(linear, 300.0)
    total = np.exp(odds, out=odds) + 1
    value, chance = np.log(total), np.divide(odds, total, out=odds)
    return np.maximum(value, linear, out=value), chance, np.divide(chance, total, out=total)


def fit_logit(
    matrix: Columns,
    y: np.ndarray,
    weight: np.ndarray,
    *,
    ridge: float = FAINT,
    start: np.ndarray | None = None,
    tolerance: float = 1e-8,
) -> Solution:
    """Weighted logistic regression. Weights should average about 1."""
    target = matrix.totals(weight * y)
    if start is None:
        start = np.zeros(len(target))
        start[0] = np.log((target[0] + 0.01) / (weight.sum() - target[0] + 0.01))
    return minimise(matrix, weight, logistic, target, ridge=ridge, start=start, tolerance=tolerance)


def log_normal_cdf(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log Phi(z) and its derivative."""
    z = np.maximum(z, -35)
    log_cdf = np.log(ndtr(z))
    return log_cdf, np.exp(-0.5 * z**2 - log_cdf) / np.sqrt(2 * np.pi)


def fit_probit(matrix: Columns, y: np.ndarray, weight: np.ndarray, *, start: np.ndarray) -> Solution:
    sign = 2 * y - 1

    def loss(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        z = sign * linear
        log_cdf, slope = log_normal_cdf(z)
        return -log_cdf, -sign * slope, np.clip(slope * (slope + z), 0, 1)

    return minimise(matrix, weight, loss, 0 * start, ridge=0.01, start=start, tolerance=1e-5)
