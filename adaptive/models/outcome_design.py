"""An outcome's model matrix, without the interactions written out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from adaptive.models.matrices import CHUNK
from adaptive.models.penalised import Regression
from adaptive.models.posterior import Information
from adaptive.models.threads import cached_property

_MOST_PRODUCTS = 20_000_000  # rows x pairs. A fit is quicker with them written out, but they then take 160 MB
_BLOCK = 8192  # rows that are written out at once


@dataclass(frozen=True)
class OutcomeDesign:
    """The columns are an intercept, the covariates, the products of `pairs`, the spline, and the clusters."""

    with_intercept: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray]
    factors: np.ndarray  # the columns that interact, clipped so that no product is wild
    rest: Regression  # the spline and the clusters

    @classmethod
    def of(cls, with_intercept: np.ndarray, pairs: tuple[np.ndarray, np.ndarray], rest: Regression) -> OutcomeDesign:
        used = 1 + np.unique(np.concatenate(pairs))
        factors = np.empty((len(with_intercept), len(used)), np.float32)
        for part in _parts(len(factors), CHUNK):
            np.clip(with_intercept[part].take(used, axis=1), -3, 3, out=factors[part])
        return cls(with_intercept, pairs, factors, rest)

    @property
    def covariates(self) -> np.ndarray:
        return self.with_intercept[:, 1:]

    @property
    def main_effects(self) -> int:
        return self.with_intercept.shape[1]

    @property
    def frame_effects(self) -> int:
        return self.main_effects + len(self.pairs[0])

    @cached_property
    def _places(self) -> np.ndarray:
        """The pairs' positions among the factors."""
        both = np.array(self.pairs)
        return np.searchsorted(np.unique(both), both)

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        main, frame, size, (left, right) = self.main_effects, self.frame_effects, self.factors.shape[1], self._places
        linear = self.with_intercept @ coefficients[:main] + self.rest.linear(coefficients[frame:])
        columns = linear[:, None] if linear.ndim == 1 else linear
        forms = np.zeros((columns.shape[1], size, size))
        forms[:, left, right] = coefficients[main:frame].T
        for part in _parts(len(linear), CHUNK):
            factors = self.factors[part].astype(float)
            columns[part] += np.einsum("kij,ij->ik", factors @ forms, factors)
        return linear

    def score(self, residual: np.ndarray) -> np.ndarray:
        columns, size, (left, right) = np.atleast_2d(residual.T), self.factors.shape[1], self._places
        sums = np.zeros((len(columns), size, size))
        for part in _parts(len(residual), CHUNK):
            factors = self.factors[part].T.astype(float, order="C")
            sums += (factors * columns[:, None, part]) @ factors.T
        products = sums[:, left, right].T.reshape(len(left), *residual.shape[1:])
        return np.concatenate([self.with_intercept.T @ residual, products, self.rest.score(residual)])

    def information(self, weight: np.ndarray) -> Information:
        # Each block's sums by cluster are added to the rest, which must not cost more than the block.
        blocks = np.array_split(np.arange(len(weight)), 1 + len(weight) // max(_BLOCK, 4 * self.rest.groups))
        return reduce(add, (self._written_out(rows).information(weight[rows]) for rows in blocks))

    def take(self, rows: np.ndarray) -> Regression | OutcomeDesign:
        """These cases' rows, for fitting: in full, unless that would take much memory."""
        if len(rows) * len(self.pairs[0]) <= _MOST_PRODUCTS:
            return self._written_out(rows)
        return OutcomeDesign(self.with_intercept[rows], self.pairs, self.factors[rows], self.rest.take(rows))

    def _written_out(self, rows: np.ndarray) -> Regression:
        main, frame, (left, right), rest = self.main_effects, self.frame_effects, self._places, self.rest.take(rows)
        matrix = np.empty((len(rows), frame + rest.matrix.shape[1]))
        for part in _parts(len(rows), CHUNK // 2):
            own, into = self.factors.take(rows[part], axis=0).T.astype(float, order="C"), matrix[part]
            into[:, :main], into[:, frame:] = self.with_intercept.take(rows[part], axis=0), rest.matrix[part]
            into[:, main:frame] = (own[left] * own[right]).T
        return Regression(matrix, rest.group, rest.groups)


def _parts(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))
