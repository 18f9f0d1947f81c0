"""The hazard's model matrix, kept in factors so that no case-level column is repeated for each attempt."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy import sparse

from adaptive.models.matrices import PartlySparse, gram, with_zero
from adaptive.models.posterior import Information
from adaptive.models.threads import cached_property

_SPARSE, _WORTH_SPARSE = 0.05, 20_000  # the share of pairs that meet, and the number of pairs


@dataclass(frozen=True)
class Factor:
    """Random intercepts: each attempt's level, with `size` standing for none."""

    level: np.ndarray
    size: int

    @classmethod
    def of(cls, codes: np.ndarray, rows: np.ndarray, size: int) -> Factor:
        """From these rows of `codes`, in which -1 stands for none."""
        if not size:
            return cls(np.zeros(len(rows), np.intp), 0)
        level = codes[rows]
        level[level < 0] = size
        return cls(level, size)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.level, values, self.size + 1)[:-1] if self.size else np.zeros(0)


@dataclass(frozen=True)
class AttemptDesign:
    """An attempt's logit is the sum of four parts, whose coefficients come in this order.

    1. Its history's row of `features`.
    2. Its case's row of `covariates`, once for each block of slopes. A block counts by its `loading` in the
       attempt's context (mode, window, first attempt or not), and only the columns `known` in that context count.
    3. and 4. Its levels of the two factors, the one with more levels last.
    """

    features: np.ndarray  # histories x features
    context: np.ndarray  # of each history
    with_intercept: np.ndarray  # cases x (1, then the covariates): the one copy that all models share
    loading: np.ndarray  # contexts x blocks
    known: np.ndarray  # contexts x columns
    case: np.ndarray  # of each attempt, sorted
    pattern: np.ndarray  # each attempt's history
    narrow: Factor
    wide: Factor

    @property
    def covariates(self) -> np.ndarray:
        return self.with_intercept[:, 1:]

    def split(self, coefficients: np.ndarray) -> list[np.ndarray]:
        first = self.features.shape[1]
        second = first + self.loading.shape[1] * self.covariates.shape[1]
        third = second + self.narrow.size
        return [coefficients[:first], coefficients[first:second], coefficients[second:third], coefficients[third:]]

    def case_slopes(
        self, slopes: np.ndarray, covariates: np.ndarray, case: np.ndarray, context: np.ndarray
    ) -> np.ndarray:
        """The covariates' part of the logit, as cases x draws, for a column of `slopes` for each draw."""
        kind, logit = self._kinds[context], np.empty((len(case), slopes.shape[1]))
        for each in np.flatnonzero(np.bincount(kind)):
            rows, own = np.flatnonzero(kind == each), self.loading[each] @ slopes.reshape(self.loading.shape[1], -1)
            own = own.reshape(-1, slopes.shape[1]) * self.known[each][:, None]
            # For many cases, multiplying every row is cheaper than copying theirs out first.
            many = 4 * len(rows) > len(covariates) * slopes.shape[1]
            logit[rows] = (covariates @ own)[case[rows]] if many else covariates[case[rows]] @ own
        return logit

    def linear(self, coefficients: np.ndarray) -> np.ndarray:
        history, slopes, *effects = self.split(coefficients)
        (loading, known, _), further = self._used, coefficients.shape[1:]
        by_context = (loading @ slopes.reshape(loading.shape[1], -1)).reshape(*known.shape, *further)
        by_context = (by_context.T * known.T).T.swapaxes(0, 1).reshape(known.shape[1], len(known) * prod(further))
        logit = (self.features @ history).take(self.pattern, axis=0)
        logit += (self.covariates @ by_context).reshape(-1, *further).take(self._cell, axis=0)
        for factor, effect in zip((self.narrow, self.wide), effects, strict=True):
            if factor.size:
                logit += with_zero(effect).take(factor.level, axis=0)
        return logit

    def score(self, residual: np.ndarray) -> np.ndarray:
        history = np.bincount(self.pattern, residual, len(self.features)) @ self.features
        slopes = self._fold(self._by_cell(residual) @ self.covariates)
        return np.concatenate([history, slopes, self.narrow.total(residual), self.wide.total(residual)])

    def information(self, weight: np.ndarray) -> Information:
        loading, known, _ = self._used
        contexts, columns = known.shape
        # SciPy and `bincount` would each make this copy again.
        precision, weight = weight.dtype, weight.astype(float, copy=False)
        grams = np.zeros((contexts, columns, columns))
        for context, by_case in enumerate(self._by_cell(weight)):
            cases = np.flatnonzero(by_case > 0)
            grams[context] = gram(self.with_intercept, by_case[cases].astype(precision), cases)[1:, 1:]
        grams *= known[:, :, None] & known[:, None, :]
        pairs = loading[:, :, None] * loading[:, None, :]
        slopes = np.tensordot(pairs, grams, (0, 0)).transpose(0, 2, 1, 3).reshape(2 * [pairs.shape[1] * columns])

        by_pattern = self._sums(weight, self.pattern, len(self.features))
        mixed, history = np.zeros((self.features.shape[1], contexts, columns)), np.zeros(2 * self.features.shape[1:])
        for context, (patterns, features) in enumerate(self._features_by_context):
            sums = by_pattern[patterns]
            mixed[:, context] = features.T @ sums[:, 1:]
            history += gram(features, sums[:, 0].astype(precision))
        across = self._fold(mixed)
        dense = np.block([[history, across], [across.T, slopes]])

        wide = self._against_fixed(self.wide, weight, len(dense))
        if not self.narrow.size:
            return Information(dense, wide, self.wide.total(weight))
        narrow = self._against_fixed(self.narrow, weight, len(dense))
        dense = np.block([[dense, narrow.T], [narrow, np.diag(self.narrow.total(weight))]])
        met = self._meetings(weight)
        cross = np.hstack([wide, met]) if isinstance(met, np.ndarray) else PartlySparse(wide, met)
        return Information(dense, cross, self.wide.total(weight))

    def _meetings(self, weight: np.ndarray) -> np.ndarray | sparse.csr_array:
        """The weight of each pair of levels. Field interviewers meet few clusters; a call centre's meet them all."""
        shape = self.wide.size + 1, self.narrow.size + 1
        pair, pairs = self.wide.level * shape[1] + self.narrow.level, shape[0] * shape[1]
        if pairs > max(len(pair), _WORTH_SPARSE):
            met = sparse.csr_array((weight, (self.wide.level, self.narrow.level)), shape=shape)[:-1, :-1]
            return met if met.nnz < _SPARSE * pairs else met.toarray()
        whole = np.bincount(pair, weight, pairs).reshape(shape)[:-1, :-1]
        return sparse.csr_array(whole) if pairs > _WORTH_SPARSE and whole.astype(bool).mean() < _SPARSE else whole

    @cached_property
    def _kinds(self) -> np.ndarray:
        """For each context, the first that has the same slopes. Most stages tell few of them apart."""
        both = np.hstack([self.loading, self.known])
        return (both[:, None] == both).all(2).argmax(1)

    @cached_property
    def _occurring(self) -> np.ndarray:
        return np.bincount(self.pattern, minlength=len(self.features)) > 0

    @cached_property
    def _used(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`loading` and `known` for the kinds of context that the attempts have, and each history's row in them."""
        kind = self._kinds[self.context]
        occurs = np.bincount(kind[self._occurring], minlength=len(self.known)) > 0
        return self.loading[occurs], self.known[occurs], np.where(occurs, np.cumsum(occurs) - 1, -1)[kind]

    @cached_property
    def _attempt_context(self) -> np.ndarray:
        return self._used[2][self.pattern]

    @cached_property
    def _cell(self) -> np.ndarray:
        return self.case * len(self._used[0]) + self._attempt_context

    @cached_property
    def _case_starts(self) -> np.ndarray:
        return np.append(0, np.cumsum(np.bincount(self.case, minlength=len(self.covariates))))

    @cached_property
    def _features_by_context(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The histories that the attempts have, and their rows. A late stage sees few of them."""
        context = np.where(self._occurring, self._used[2], -1)
        patterns = (np.flatnonzero(context == each) for each in range(len(self._used[0])))
        return [(each, self.features[each]) for each in patterns]

    def _by_cell(self, values: np.ndarray) -> np.ndarray:
        """Contexts x cases."""
        shape = len(self.covariates), len(self._used[0])
        return np.bincount(self._cell, values, shape[0] * shape[1]).reshape(shape).T

    def _sums(self, weight: np.ndarray, label: np.ndarray, labels: int) -> np.ndarray:
        """Weighted sums of the attempts' intercept and covariates under each label."""
        shape = labels, len(self.covariates)
        return sparse.csc_array((weight, label, self._case_starts), shape=shape) @ self.with_intercept

    def _fold(self, by_context: np.ndarray) -> np.ndarray:
        """From (..., contexts, columns) to (..., blocks * columns)."""
        folded = self._used[0].T @ (by_context * self._used[1])
        return folded.reshape(*folded.shape[:-2], folded.shape[-2] * folded.shape[-1])

    def _against_fixed(self, factor: Factor, weight: np.ndarray, width: int) -> np.ndarray:
        if not factor.size:
            return np.zeros((0, width))
        contexts, columns = self._used[1].shape
        levels = factor.size + 1
        slopes = self._sums(weight, factor.level * contexts + self._attempt_context, levels * contexts)[:, 1:]
        history = sparse.coo_array((weight, (factor.level, self.pattern)), shape=(levels, len(self.features)))
        return np.hstack([history @ self.features, self._fold(slopes.reshape(levels, contexts, columns))])[:-1]
