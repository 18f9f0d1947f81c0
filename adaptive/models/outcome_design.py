"""An outcome's model matrix for every case, without the interactions written out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.models.penalised import Regression
from adaptive.models.threads import cached_property

_CHUNK = 1024


@dataclass(frozen=True)
class OutcomeDesign:
    """The columns are an intercept, the covariates, the products of `pairs`, the spline, and the clusters."""

    covariates: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray]
    rest: Regression  # the spline and the clusters

    @property
    def main_effects(self) -> int:
        return 1 + self.covariates.shape[1]

    @property
    def frame_effects(self) -> int:
        return self.main_effects + len(self.pairs[0])

    @cached_property
    def _factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns that interact, clipped so that no product is wild, and the pairs' positions among them."""
        used, place = np.unique(np.concatenate(self.pairs), return_inverse=True)
        left, right = place.reshape(2, -1)
        factors = np.empty((len(self.covariates), len(used)))
        for start in range(0, len(factors), _CHUNK):  # `take` would first copy the whole of a sliced matrix
            part = slice(start, start + _CHUNK)
            np.clip(self.covariates[part, used], -3, 3, out=factors[part])
        return factors, left, right

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        (factors, left, right), main, frame = self._factors, self.main_effects, self.frame_effects
        form = np.zeros((factors.shape[1],) * 2)
        form[left, right] = coefficients[main:frame]
        products = np.einsum("ij,ij->i", factors @ form, factors)
        return (
            coefficients[0] + self.covariates @ coefficients[1:main] + products + self.rest.linear(coefficients[frame:])
        )

    def score(self, residual: np.ndarray) -> np.ndarray:
        factors, left, right = self._factors
        products = (factors.T @ (factors * residual[:, None]))[left, right]
        return np.concatenate([[residual.sum()], residual @ self.covariates, products, self.rest.score(residual)])

    def take(self, rows: np.ndarray) -> Regression:
        """These cases' rows in full, for fitting."""
        (factors, left, right), main, frame = self._factors, self.main_effects, self.frame_effects
        rest = self.rest.take(rows)
        matrix = np.empty((len(rows), frame + rest.matrix.shape[1]))
        for start in range(0, len(rows), _CHUNK):
            part, into = rows[start : start + _CHUNK], matrix[start : start + _CHUNK]
            own = factors[part].T.copy()
            into[:, 0], into[:, 1:main], into[:, main:frame] = 1, self.covariates[part], (own[left] * own[right]).T
            into[:, frame:] = rest.matrix[start : start + _CHUNK]
        return Regression(matrix, rest.group, rest.groups)
