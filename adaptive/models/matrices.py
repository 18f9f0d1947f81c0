"""Weighted cross products of large matrices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

CHUNK = 2048  # rows that stay in the processor's cache


@dataclass(frozen=True)
class PartlySparse:
    """Its last columns are mostly zero: clusters against interviewers, where each has only a few."""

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


Matrix = np.ndarray | PartlySparse


def with_zero(effects: np.ndarray) -> np.ndarray:
    """Random intercepts, and a last one of 0 for the rows that have no level."""
    return np.concatenate([effects, np.zeros((1, *effects.shape[1:]))])


def gram(matrix: Matrix, weight: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """X' diag(w) X, over all rows or the given ones, without a copy of X.

    Weights in single precision ask for it in each chunk's product, which is then twice as fast and good to six digits.
    """
    if isinstance(matrix, PartlySparse):
        weighted = (right := matrix.right if rows is None else matrix.right[rows]).multiply(weight[:, None]).T.tocsr()
        across = weighted @ (left := matrix.left if rows is None else matrix.left[rows])
        return np.block([[gram(left, weight), across.T], [across, (weighted @ right).toarray()]])
    root = np.sqrt(weight, dtype=float)[:, None]
    if len(weight) <= CHUNK // 4:
        scaled = (matrix if rows is None else matrix[rows]) * root
        return scaled.T @ scaled
    total = np.zeros((matrix.shape[1],) * 2)
    root = root.astype(np.float32 if weight.dtype == np.float32 else float, copy=False)
    for start in range(0, len(weight), CHUNK):
        part = slice(start, start + CHUNK)
        scaled = matrix[part].astype(root.dtype) if rows is None else matrix[rows[part]].astype(root.dtype, copy=False)
        scaled *= root[part]
        total += scaled.T @ scaled
    return total
