"""Gaussian priors and posteriors over a model's coefficients.

Coefficients come in two parts. The first `width` may all be correlated. The rest are random intercepts of one
factor, whose information matrix is diagonal, so they are eliminated and cost time in proportion to their number.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from adaptive.models.matrices import Matrix, gram
from adaptive.models.threads import cached_property

_ENOUGH_LEVELS = 500  # to judge a curvature by


@dataclass(frozen=True)
class Term:
    """Coefficients with independent normal priors. Terms that name the same `component` share a learned scale."""

    names: Sequence[str]
    sd: float | np.ndarray
    mean: float | np.ndarray = 0.0
    component: str | None = None


@dataclass(frozen=True)
class Prior:
    """coefficient ~ N(mean, (sd * exp(log_scale[component]))^2), and log_scale ~ N(0, spread^2).

    `borrowed` is a Gaussian log likelihood from elsewhere, b'shift - b'precision b / 2, in the first coefficients.
    """

    names: list[str]
    mean: np.ndarray
    sd: np.ndarray
    component: np.ndarray  # position in `components`, or -1 where sd is fixed
    components: list[str]
    spread: float = 1.0
    borrowed: tuple[np.ndarray, np.ndarray] | None = None  # precision, shift

    @classmethod
    def of(cls, terms: Sequence[Term], *, spread: float = 1.0) -> Prior:
        terms = [term for term in terms if len(term.names)]
        components = list(dict.fromkeys(term.component for term in terms if term.component))
        sizes = [len(term.names) for term in terms]
        mean, sd, at = np.empty(sum(sizes)), np.empty(sum(sizes)), 0
        for term, size in zip(terms, sizes, strict=True):
            mean[at : at + size], sd[at : at + size] = term.mean, term.sd
            at += size
        component = np.repeat([components.index(term.component) if term.component else -1 for term in terms], sizes)
        return cls([name for term in terms for name in term.names], mean, sd, component, components, spread)

    def precision(self, log_scale: np.ndarray) -> np.ndarray:
        return (self.sd * np.exp(np.append(log_scale, 0.0))[self.component]) ** -2

    def gradient(self, precision: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Of the log density."""
        gradient = precision * (self.mean - coefficients)
        if self.borrowed is not None:
            matrix, shift = self.borrowed
            gradient[: len(shift)] += shift - matrix @ coefficients[: len(shift)]
        return gradient


@dataclass(frozen=True)
class Information:
    """A symmetric matrix [[dense, unit * cross'], [unit * cross, diag(diagonal)]]."""

    dense: np.ndarray
    cross: Matrix
    diagonal: np.ndarray
    unit: float = 1.0  # kept apart, so that outcomes with different dispersions share the large `cross`

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        top, bottom = vector[: len(self.dense)], vector[len(self.dense) :]
        first = self.dense @ top + self.unit * (bottom @ self.cross)
        return np.concatenate([first, self.unit * (self.cross @ top) + self.diagonal * bottom])

    def __add__(self, other: Information) -> Information:
        """For further rows of the same regression, before either is divided."""
        cross = np.asarray(self.cross) + np.asarray(other.cross)
        return Information(self.dense + other.dense, cross, self.diagonal + other.diagonal)

    def __truediv__(self, divisor: float) -> Information:
        return Information(self.dense / divisor, self.cross, self.diagonal / divisor, self.unit / divisor)

    def plus(self, precision: np.ndarray, borrowed: np.ndarray | None = None) -> Covariance:
        """Add the prior's precision, and invert."""
        width = len(self.dense)
        diagonal = self.diagonal + precision[width:]
        # Single precision will do where its rounding errors are well below the weakest prior.
        single = len(diagonal) > _ENOUGH_LEVELS and 1e-6 * self.dense.diagonal().max() < precision[:width].min()
        weight = (self.unit**2 / diagonal).astype(np.float32 if single else float)
        reduced = self.dense - gram(self.cross, weight) if len(diagonal) else self.dense.copy()
        reduced.flat[:: width + 1] += precision[:width]
        if borrowed is not None:
            reduced[: len(borrowed), : len(borrowed)] += borrowed
        factor, failed = lapack.dpotrf(reduced.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the posterior precision is not positive definite")
        root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
        return Covariance(root, self.cross, self.unit / diagonal, diagonal, precision, borrowed)


@dataclass(frozen=True)
class Covariance:
    """The inverse of an Information. The first coefficients have covariance root' root; given them, the
    random intercepts are independent, with mean -gain * (cross @ coefficients) and variance 1 / diagonal."""

    root: np.ndarray
    cross: Matrix
    gain: np.ndarray
    diagonal: np.ndarray
    precision: np.ndarray  # the prior's, as it was added
    borrowed: np.ndarray | None

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        top, bottom = right[: len(self.root)], right[len(self.root) :]
        first = self.root.T @ (self.root @ (top - ((bottom.T * self.gain) @ self.cross).T))
        return np.concatenate([first, (bottom.T / self.diagonal - (self.cross @ first).T * self.gain).T])

    def between(self, vector: np.ndarray, member: np.ndarray) -> np.ndarray:
        """V' C V, where each column of V holds one component's part of the vector."""
        width = len(self.root)
        top, bottom = member[:width] * vector[:width, None], vector[width:]
        random = member[width] if len(bottom) else np.zeros(member.shape[1])
        carried = self.root @ (top - np.outer((bottom * self.gain) @ self.cross, random))
        return carried.T @ carried + np.outer(random, random) * (bottom**2 @ (1 / self.diagonal))

    @cached_property
    def first_variances(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self.root, self.root)

    @cached_property
    def variances(self) -> np.ndarray:
        carried = self.cross @ self.root.T
        random = 1 / self.diagonal + np.einsum("ij,ij->i", carried, carried) * self.gain**2
        return np.concatenate([self.first_variances, random])

    @cached_property
    def _first(self) -> np.ndarray:
        """The first coefficients' covariance."""
        lower, _ = lapack.dlauum(self.root, lower=True)
        whole = lower.T + lower
        np.fill_diagonal(whole, lower.diagonal())
        return whole

    @property
    def _working(self) -> type:
        """The precision of sums over the random intercepts that nothing is subtracted from."""
        return np.float32 if len(self.diagonal) > _ENOUGH_LEVELS else float

    @cached_property
    def _reach(self) -> np.ndarray:
        """T' P T, for T = gain * cross and the random intercepts' prior precision P."""
        return gram(self.cross, (self.precision[len(self.root) :] * self.gain**2).astype(self._working))

    @cached_property
    def _earned(self) -> tuple[np.ndarray, float]:
        """The share of each first coefficient that the data determine, and the sum of the random intercepts' shares."""
        width = len(self.root)
        first = 1 - self.precision[:width] * self.first_variances
        if not len(self.diagonal):
            return first, 0.0
        if len(self.diagonal) < width:
            return first, float((1 - self.precision[width:] * self.variances[width:]).sum())
        own = (1 - self.precision[width:] / self.diagonal).sum()
        return first, float(own - np.einsum("ij,ij->", self._first, self._reach))

    def earned(self, member: np.ndarray) -> np.ndarray:
        """By component, how many coefficients the data, and not the priors, determine."""
        (first, random), width = self._earned, len(self.root)
        return first @ member[:width] + (member[width] * random if len(self.diagonal) else 0)

    @cached_property
    def effective_parameters(self) -> float:
        earned = float(self._earned[0].sum() + self._earned[1])
        if self.borrowed is None:
            return earned
        return earned - float(np.vdot(self._first[: len(self.borrowed), : len(self.borrowed)], self.borrowed))

    def overlaps(self, member: np.ndarray) -> np.ndarray:
        """Sums of the squares in I - S C S, by pairs of components, where C is this matrix and S^2 the precision.

        They steer the search for the scales and not where it ends, so the dearest are summed over a sample of levels.
        """
        width, first = len(self.root), self._first
        inner, outer = self.precision[:width], self.precision[width:]
        scaled = member[:width] * inner[:, None]
        total = scaled.T @ (first**2 @ scaled) + np.diag((1 - 2 * inner * first.diagonal()) @ member[:width])
        if len(outer):
            own, random, stride = 1 - outer / self.diagonal, member[width], 1 + width // (2 * _ENOUGH_LEVELS)
            some = first[::stride]
            product: np.ndarray = some.astype(self._working) @ self._reach.astype(self._working)
            across = np.outer(random, stride * np.einsum("ij,ij->i", product, some) @ scaled[::stride])
            few, weight = np.arange(0, len(own), 1 + len(own) // _ENOUGH_LEVELS), outer * own * self.gain**2
            carried = np.vdot(first, gram(self.cross, weight[few], few)) * len(own) / len(few)
            block = product[:, ::stride]
            squares = (
                stride**2 * np.einsum("ij,ji->", block, block) - (stride**2 - stride) * (block.diagonal() ** 2).sum()
            )
            within = own @ own - 2 * carried + squares
            total += across + across.T + within * np.outer(random, random)
        return total

    def noise(self, rng: np.random.Generator, draws: int) -> np.ndarray:
        """Zero-mean draws, one a column."""
        return self.correlated(rng.standard_normal((len(self.precision), draws)))

    def correlated(self, independent: np.ndarray) -> np.ndarray:
        """From columns of independent values with unit variance, to columns with this covariance."""
        first = self.root.T @ independent[: len(self.root)]
        own = independent[len(self.root) :] / np.sqrt(self.diagonal)[:, None]
        return np.concatenate([first, own - (self.cross @ first) * self.gain[:, None]])


@dataclass(frozen=True)
class Posterior:
    """The Laplace approximation at the variance components' most probable values."""

    prior: Prior
    mean: np.ndarray
    covariance: Covariance
    log_scale: np.ndarray
    dispersion: float
    information: Information = field(repr=False)  # of the likelihood alone

    @property
    def sd(self) -> np.ndarray:
        return np.sqrt(self.covariance.variances)

    @property
    def effective_parameters(self) -> float:
        return self.covariance.effective_parameters

    def penalty(self, directions: np.ndarray) -> np.ndarray:
        """D' P D, for the prior's precision P and a direction in each column of D."""
        total = directions.T @ (directions * self.prior.precision(self.log_scale)[:, None])
        if self.prior.borrowed is None:
            return total
        first = directions[: len(self.prior.borrowed[1])]
        return total + first.T @ self.prior.borrowed[0] @ first

    def draws(self, rng: np.random.Generator, draws: int) -> np.ndarray:
        return self.mean[:, None] + self.covariance.noise(rng, draws)
