"""Lasting differences in how easily cases are reached, with a class that a mode never reaches.

In each mode a share of the cases is never reachable. Each of the others has its own chance of contact, which lasts,
and those chances follow a beta distribution. The easy cases are reached first, so after k misses

    chance of contact = P(reachable | k misses) x mean x concentration / (concentration + k)

That is the beta-geometric model with a cure fraction (Weinberg and Gladen 1986). Its three parameters get their
exact posterior on a grid. The response model takes the curve as an offset, so that it looks ahead as this model does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import logsumexp, softmax

from adaptive.fieldwork.history import MOST_COUNTED
from adaptive.models.matrices import gram

# Priors, as mean and standard deviation. With them a tenth or so is never reached, but it may well be 2% or 45%;
# and two reachable cases typically differ by a factor of two or three in their odds of contact.
NEVER, CONCENTRATION = (-2.0, 1.0), (np.log(5), 0.8)
SHAPES = 2  # ways in which the curve may still be wrong, which the response model is told of
# No curve with three parameters is right to the last digit, so large samples count as this many first attempts.
_MOST_EVIDENCE = 3000
_POWERS = np.array([0.0, 0.01, 0.03, 0.1, 0.3, 1.0])
_AXES = np.arange(-6, 4, 0.125), np.linspace(-1, 4.2, 11), np.linspace(-5, 1.5, 20)
_LOCAL = np.array([point for point in product(range(-4, 5), repeat=3) if np.linalg.norm(point) < 4.7])
_FINE_ENOUGH, _MOST_REFINEMENTS = 0.55, 4  # the posterior's least standard deviation, in steps of the grid


@dataclass(frozen=True)
class FirstContacts:
    """One mode's attempts on cases never reached before, by the number of misses so far."""

    attempts: np.ndarray
    contacts: np.ndarray

    def tempered(self) -> FirstContacts:
        share = min(_MOST_EVIDENCE / max(self.attempts[0], 1), 1)
        return FirstContacts(share * self.attempts, share * self.contacts)

    def log_likelihood(self, grid: _Grid) -> np.ndarray:
        counts = self.tempered()
        seen = slice(np.flatnonzero(counts.attempts + counts.contacts).max(initial=0) + 1)
        misses = counts.attempts - counts.contacts
        return counts.contacts[seen] @ grid.log_chance[seen] + misses[seen] @ grid.log_miss[seen]


@dataclass(frozen=True)
class Reachability:
    """One mode's posterior."""

    counts: FirstContacts
    level: tuple[float, float]  # the prior for the logit of a reachable case's mean chance
    borrowed: tuple[tuple[FirstContacts, float], ...]  # earlier waves' counts, each with its power
    mean: np.ndarray  # of the logit mean chance, the log concentration and the logit share never reachable
    sd: np.ndarray
    curve: np.ndarray  # by misses: the logit chance of contact, less that at the first attempt
    shapes: np.ndarray  # misses x SHAPES: the curve's principal errors, each of one standard deviation
    never: np.ndarray  # by misses: the chance that a case with so many is never reachable

    @classmethod
    def fit(
        cls, counts: FirstContacts, level: tuple[float, float], earlier: Sequence[tuple[FirstContacts, float | None]]
    ) -> Reachability:
        """An earlier wave's power, unless given, is its posterior mean under a normalised power prior."""
        grid, now, borrowed = _grid(), counts.log_likelihood(_grid()), []
        prior = _prior_on_grid(level)
        for then, power in earlier:
            said = then.log_likelihood(grid)
            if power is None:
                evidence = [logsumexp(prior + each * said + now) - logsumexp(prior + each * said) for each in _POWERS]
                power = float(softmax(np.array(evidence)) @ _POWERS)
            prior = prior + power * said
            borrowed.append((then, power))
        grid, weight = _refined(grid, prior + now, lambda finer: _log_density(finer, level, [(counts, 1.0), *borrowed]))
        likely = np.flatnonzero(weight > 1e-7)
        weight, curves, parameters = weight[likely], grid.curve[likely], grid.parameters[likely]
        curve, mean = weight @ curves, weight @ parameters
        # Few cases get many attempts, so errors far along the curve count for less.
        emphasis = (1.0 + np.arange(len(curve))) ** -0.5
        errors = (curves - curve) * emphasis * np.sqrt(weight)[:, None]
        sizes, axes = (each[..., ::-1][..., :SHAPES] for each in np.linalg.eigh(errors.T @ errors))
        shapes = axes * np.sqrt(np.maximum(sizes, 0)) * np.sign(axes[-1]) / emphasis[:, None]
        sd = np.sqrt(weight @ (parameters - mean) ** 2)
        return cls(counts, level, tuple(borrowed), mean, sd, curve, shapes, weight @ grid.never[likely])

    def log_density(self, parameters: np.ndarray) -> np.ndarray:
        """The log posterior of each row, up to a constant."""
        return _log_density(_at(parameters), self.level, [(self.counts, 1.0), *self.borrowed])


def _log_density(grid: _Grid, level: tuple[float, float], sources: list[tuple[FirstContacts, float]]) -> np.ndarray:
    return _log_prior(grid.parameters, level) + sum(power * each.log_likelihood(grid) for each, power in sources)


def _refined(
    grid: _Grid, log_density: np.ndarray, density_on: Callable[[_Grid], np.ndarray]
) -> tuple[_Grid, np.ndarray]:
    """A grid that is fine enough, and its weights. The posterior of a large sample fits between the first one's points.

    Each further grid lies along the axes of the posterior on the last, widened by what that one's cells could hide.
    """
    cell = np.diag([axis[1] - axis[0] for axis in _AXES])
    for _ in range(_MOST_REFINEMENTS):
        weight = softmax(log_density)
        likely = np.flatnonzero(weight > 1e-7)
        steps = grid.parameters[likely] @ np.linalg.inv(cell)
        mean = weight[likely] @ steps
        covariance = gram(steps - mean, weight[likely])
        if np.linalg.eigvalsh(covariance)[0] > _FINE_ENOUGH**2:
            return grid, weight
        centre, cell = mean @ cell, np.linalg.cholesky(covariance + np.eye(3) / 12).T @ cell
        grid = _at(centre + _LOCAL @ cell)
        log_density = density_on(grid)
    return grid, softmax(log_density)


def _log_prior(parameters: np.ndarray, level: tuple[float, float]) -> np.ndarray:
    centre, spread = np.transpose([level, CONCENTRATION, NEVER])
    return -0.5 * (((parameters - centre) / spread) ** 2).sum(1)


def chances(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of parameters and number of misses: the chance of contact, and of being never reachable."""
    mean, concentration, odds = np.exp(parameters.T)[..., None]
    reachable = mean / (1 + mean) * concentration / (concentration + np.arange(MOST_COUNTED + 1))
    missed = np.cumprod(1 - reachable, axis=1) / (1 - reachable)
    never = odds / (odds + missed)
    return (1 - never) * reachable, never


@dataclass(frozen=True)
class _Grid:
    parameters: np.ndarray
    log_chance: np.ndarray  # misses x parameters
    log_miss: np.ndarray
    curve: np.ndarray
    never: np.ndarray


@cache
def _prior_on_grid(level: tuple[float, float]) -> np.ndarray:
    return _log_prior(_grid().parameters, level)


@cache
def _grid() -> _Grid:
    return _at(np.stack(np.meshgrid(*_AXES), -1).reshape(-1, 3))


def _at(parameters: np.ndarray) -> _Grid:
    chance, never = chances(parameters)
    # Even a dead line comes to life now and then.
    log_chance, log_miss = np.log(chance + 1e-3), np.log1p(-chance)
    logit = log_chance - log_miss
    return _Grid(parameters, log_chance.T.copy(), log_miss.T.copy(), logit - logit[:, :1], never)
