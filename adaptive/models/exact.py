"""A model's exact posterior, in coordinates in which a sampler moves easily.

Coefficients and their scales form funnels. So the coefficients are written as a draw from the Gaussian that a
quadratic likelihood would give *at the current scales*, driven by standard normal noise, and the density is
corrected by the ratio of the true likelihood to the quadratic one. The correction makes the result exact: a poor
quadratic slows the sampler, and leaves what it converges to unchanged.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaptive.models.newton import Objective, family_loss
from adaptive.models.posterior import Covariance, Posterior
from adaptive.models.reachability import Reachability
from adaptive.models.updating import Data

_STEP = 1e-4


class ExactPosterior:
    """A point holds the log scales, then noise for the prior, then noise for the likelihood; all near N(0, 1)."""

    def __init__(self, data: Data, guide: Posterior) -> None:
        """The dispersion is held at the guide's."""
        weight = (np.ones(len(data.y)) if data.weight is None else data.weight) / guide.dispersion
        self._design, self._objective = (
            data.design,
            Objective(data.design.linear, weight, family_loss(data.family, data.y)),
        )
        self._guide, self._prior = guide, guide.prior
        self._scales, self._offset = len(guide.log_scale), guide.prior.mean - guide.mean
        self.size = self._scales + 2 * len(guide.mean)
        self._member = (guide.prior.component[:, None] == np.arange(self._scales)).astype(float)
        self._level, self._score = self._likelihood(guide.mean)

        # What is borrowed from elsewhere is quadratic already, so it joins the Gaussian and needs no correction.
        own, dense, self._pull = guide.information, guide.information.dense.copy(), self._score.copy()
        if guide.prior.borrowed is not None:
            precision, shift = guide.prior.borrowed
            dense[: len(shift), : len(shift)] += precision
            self._pull[: len(shift)] += shift - precision @ guide.mean[: len(shift)]
        self._information = replace(own, dense=dense)
        self._diagonal_root = np.sqrt(own.diagonal)
        per_level = own.unit / np.where(own.diagonal > 0, self._diagonal_root, 1)
        self._cross_root = np.asarray(own.cross) * per_level[:, None]
        values, vectors = np.linalg.eigh(dense - self._cross_root.T @ self._cross_root)
        self._dense_root = vectors * np.sqrt(np.maximum(values, 0))

        steps = 0.5 * np.eye(self._scales)
        slope = [self._marginal(guide.log_scale - s)[1] - self._marginal(guide.log_scale + s)[1] for s in steps]
        curvature = np.reshape(slope, steps.shape).diagonal()
        # A scale's posterior is steeper above its mode than at it, so its steps are kept shorter.
        self._scale_sd = 0.8 / np.sqrt(np.maximum(curvature, guide.prior.spread**-2))

    def parameters(self, point: np.ndarray) -> np.ndarray:
        """The coefficients, then the log scales."""
        log_scale, prior_noise, data_noise = self._split(point)
        precision = self._prior.precision(log_scale)
        moved = self._information.plus(precision) @ self._push(precision, prior_noise, data_noise)
        return np.concatenate([self._guide.mean + moved, log_scale])

    def log_density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """Up to a constant, with its gradient."""
        log_scale, prior_noise, data_noise = self._split(point)
        if not (np.abs(log_scale) < 12).all():
            return -np.inf, np.zeros(self.size)
        value, scale_slope, precision, covariance = self._marginal(log_scale)
        moved = covariance @ self._push(precision, prior_noise, data_noise)
        level, score = self._likelihood(self._guide.mean + moved)
        bend = self._guide.information @ moved
        value += level - self._level - moved @ (self._score - bend / 2)
        back, root, width = covariance @ (score - self._score + bend), np.sqrt(precision), len(self._dense_root)
        scale_slope += (back * (2 * precision * (moved - self._offset) - root * prior_noise)) @ self._member
        gradient = np.concatenate(
            [
                scale_slope * self._scale_sd,
                root * back,
                back[:width] @ self._dense_root,
                self._cross_root @ back[:width] + self._diagonal_root * back[width:],
            ]
        )
        noise = point[self._scales :]
        gradient[self._scales :] -= noise
        return float(value - noise @ noise / 2), gradient

    def _likelihood(self, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        """Its logarithm and gradient."""
        at = self._objective.at(coefficients)
        return -at.value, -self._design.score(self._objective.weight * at.fitted)

    def _split(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        prior_noise, data_noise = point[self._scales :].reshape(2, -1)
        return self._guide.log_scale + self._scale_sd * point[: self._scales], prior_noise, data_noise

    def _push(self, precision: np.ndarray, prior_noise: np.ndarray, data_noise: np.ndarray) -> np.ndarray:
        """A vector whose variance is the Gaussian's precision, and whose mean is that precision times its mean."""
        top, bottom = data_noise[: len(self._dense_root)], data_noise[len(self._dense_root) :]
        shaken = np.concatenate([self._dense_root @ top + bottom @ self._cross_root, self._diagonal_root * bottom])
        return self._pull + precision * self._offset + np.sqrt(precision) * prior_noise + shaken

    def _marginal(self, log_scale: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, Covariance]:
        """The scales' log posterior under the quadratic likelihood and its gradient; then the Gaussian at them."""
        precision, spread = self._prior.precision(log_scale), self._prior.spread
        covariance = self._information.plus(precision)
        pulled = self._pull + precision * self._offset
        mean = covariance @ pulled
        volume = (
            np.log(precision).sum() + 2 * np.log(covariance.root.diagonal()).sum() - np.log(covariance.diagonal).sum()
        )
        value = (volume + pulled @ mean - precision @ self._offset**2 - log_scale @ log_scale / spread**2) / 2
        slope = (precision * ((mean - self._offset) ** 2 + covariance.variances) - 1) @ self._member
        return value, slope - log_scale / spread**2, precision, covariance


@dataclass(frozen=True)
class ExactReachability:
    """The posterior that the daily fit works out on a grid. A point is in standard deviations from that fit."""

    guide: Reachability
    size = 3

    def parameters(self, point: np.ndarray) -> np.ndarray:
        return self.guide.mean + self.guide.sd * point

    def log_density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        steps = _STEP * np.vstack([np.zeros(self.size), np.eye(self.size), -np.eye(self.size)])
        values = self.guide.log_density(np.clip(self.parameters(point + steps), -30, 30))
        return float(values[0]), np.subtract(*values[1:].reshape(2, -1)) / (2 * _STEP)
