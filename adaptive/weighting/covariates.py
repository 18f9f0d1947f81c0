"""Main effects of the frame's covariates, unpenalised, as weighting and the published indicators define them.

Cases that share all their categories share a *cell*, so indicator columns are stored once a cell and not once a case.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.fieldwork.groupings import BLANK, Grouping, crossed, is_number
from adaptive.models.matrices import gram

_MOST_LEVELS = 100  # of one covariate; rarer levels count as average
_FEW_ROWS = 0.75  # for each cell
_MANY_ROWS, _MANY_A_COLUMN = 5000, 30


@dataclass(frozen=True, slots=True)
class ModelMatrix:
    """A case's row is its cell's row of `cells`, intercept first, followed by its column of `numbers`."""

    cell: np.ndarray
    cells: np.ndarray
    numbers: np.ndarray
    in_order: bool = False  # each case has a cell of its own, in the same position

    @property
    def width(self) -> int:
        return self.cells.shape[1] + len(self.numbers)

    def take(self, rows: np.ndarray) -> ModelMatrix:
        cell, numbers = self.cell[rows], self.numbers.take(rows, axis=1)
        if len(cell) < _FEW_ROWS * len(self.cells):  # every product would pay for the cells that are not used
            return ModelMatrix(np.arange(len(cell)), self.cells[cell], numbers, in_order=True)
        return ModelMatrix(cell, self.cells, numbers)

    def dense(self) -> np.ndarray:
        return np.hstack([self.cells[self.cell], self.numbers.T])

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        split = self.cells.shape[1]
        by_cell = self.cells @ coefficients[:split]
        return (by_cell if self.in_order else by_cell.take(self.cell, axis=0)) + self.numbers.T @ coefficients[split:]

    def totals(self, weight: np.ndarray) -> np.ndarray:
        """X'w"""
        return np.concatenate([self._by_cell(weight) @ self.cells, self.numbers @ weight])

    def gram(self, weight: np.ndarray) -> np.ndarray:
        """X' diag(w) X, for weights of 0 or more."""
        split, weighted = self.cells.shape[1], self.numbers * weight
        result = np.empty((self.width, self.width))
        result[:split, :split] = gram(self.cells, self._by_cell(weight))
        if len(weighted):
            by_cell = weighted if self.in_order else np.array([self._by_cell(row) for row in weighted])
            result[split:, :split] = by_cell @ self.cells
            result[:split, split:] = result[split:, :split].T
            result[split:, split:] = weighted @ self.numbers.T
        return result

    def leverage(self, weight: np.ndarray, inverse: np.ndarray, rank: int) -> np.ndarray:
        """Each row's, in a weighted regression. Among many rows all are small, and go by their weights alone."""
        if np.count_nonzero(weight) > max(_MANY_ROWS, _MANY_A_COLUMN * self.width):
            return weight * (rank / weight.sum())
        return weight * self._quadratic(inverse)

    def _quadratic(self, matrix: np.ndarray) -> np.ndarray:
        """x'Mx for each row x, with M symmetric."""
        split = self.cells.shape[1]
        carried = self.cells @ matrix[:split]
        mixed = 2 * carried[:, split:].T.take(self.cell, axis=1) + matrix[split:, split:] @ self.numbers
        own = np.einsum("ij,ij->i", carried[:, :split], self.cells)
        return own.take(self.cell) + np.einsum("ji,ji->i", mixed, self.numbers)

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        return values if self.in_order else np.bincount(self.cell, values, len(self.cells))


@dataclass(frozen=True, slots=True)
class Covariates:
    cell: np.ndarray
    factors: list[Grouping]  # a code for each cell
    numbers: np.ndarray  # standardised, a row a covariate, blanks at the mean
    most_levels: int

    @classmethod
    def of(
        cls, columns: Iterable[pd.Series], size: int, *, bent: bool = False, most_levels: int = _MOST_LEVELS
    ) -> Covariates:
        """Blank is a level of its own, in numbers too. `bent` lets a number's slope change at its mean."""
        factors, numbers = [], []
        for values in columns:
            if not is_number(values):
                factors.append(Grouping.of(values))
                continue
            number = values.to_numpy(float, na_value=np.nan)
            known = np.isfinite(number)
            given = number if known.all() else number[known]
            if len(given) < size:
                factors.append(Grouping([BLANK, "given"], known.astype(np.intp)))
            if len(given) and given.min() < given.max():
                z = np.where(known, (number - given.mean()) / given.std(), 0)
                numbers += [z, np.abs(z)] if bent else [z]
        cell = crossed(factors, size)
        example = np.zeros(cell.max(initial=-1) + 1, np.intp)
        example[cell] = np.arange(size)
        by_cell = [factor.take(example) for factor in factors]
        return cls(cell, by_cell, np.array(numbers).reshape(len(numbers), size), most_levels)

    def matrix(
        self, weight: np.ndarray, *, support: np.ndarray | None = None, fewest: int = 1, thinnest: float = 0.0
    ) -> ModelMatrix:
        """Code each category as deviations from its `weight`ed average.

        A level with under `fewest` of the cases in `support` gets no column, so it counts as average. That is how
        a model fitted to respondents treats a group that has none. So does a level with under ten of them, if
        its support for its weight is under `thinnest` times the whole sample's.
        """
        by_cell = np.bincount(self.cell, weight)
        blocks = [np.ones((len(by_cell), 1))]
        for factor, kept in zip(self.factors, self.levels(weight, support, fewest, thinnest), strict=True):
            if len(kept) > 1:
                size, coding = factor.total(by_cell), np.zeros((len(factor.labels), len(kept) - 1))
                coding[kept[1:], np.arange(len(kept) - 1)] = 1
                coding[kept[0]] = -size[kept[1:]] / size[kept[0]]
                blocks.append(coding[factor.code])
        return ModelMatrix(self.cell, np.hstack(blocks), self.numbers)

    def levels(self, weight: np.ndarray, support: np.ndarray | None, fewest: int, thinnest: float) -> list[list[int]]:
        """The levels of each factor that `matrix` tells apart, the largest first."""
        by_cell, levels = np.bincount(self.cell, weight), []
        supported = np.bincount(self.cell, weight > 0 if support is None else support)
        for factor in self.factors:
            size, count = factor.total(by_cell), factor.total(supported)
            thin = (count < 10) & (count * size.sum() < thinnest * size * count.sum())
            usable = np.flatnonzero((count >= fewest) & (size > 0) & ~thin)
            levels.append(usable[np.argsort(-size[usable], kind="stable")[: self.most_levels]].tolist())
        return levels


def generalised_inverse(matrix: np.ndarray) -> tuple[np.ndarray, int]:
    """The inverse of a Gram matrix over the directions that the data determine, and their number."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-11 * values[-1]
    return (vectors[:, kept] / values[kept]) @ vectors[:, kept].T, int(kept.sum())
