"""A matrix whose last columns are mostly zero: clusters against interviewers, where each has only a few."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class PartlySparse:
    left: np.ndarray
    right: sparse.csr_array
    __array_ufunc__ = None  # so that `array @ self` comes here

    def __array__(self, dtype: None = None, copy: None = None) -> np.ndarray:
        return np.hstack([self.left, self.right.toarray()])

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        split = self.left.shape[1]
        return self.left @ other[:split] + self.right @ other[split:]

    def __rmatmul__(self, other: np.ndarray) -> np.ndarray:
        return np.concatenate([other @ self.left, other @ self.right], axis=-1)

    def __truediv__(self, by_row: np.ndarray | float) -> PartlySparse:
        return PartlySparse(self.left / by_row, self.right.multiply(1 / by_row).tocsr())


Matrix = np.ndarray | PartlySparse


def squared(matrix: Matrix) -> np.ndarray:
    """M' M"""
    if isinstance(matrix, np.ndarray):
        return matrix.T @ matrix
    across = matrix.right.T @ matrix.left
    return np.block([[squared(matrix.left), across.T], [across, (matrix.right.T @ matrix.right).toarray()]])
