"""The variance that interviewers add, by moving all their respondents' answers alike (Kish 1962).

The design's variance already holds the likeness of answers within a cluster, whatever its cause. So only pairs of
respondents with one interviewer and different clusters count here, both to estimate the effect and to apply it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from adaptive.dispositions import Disposition
from adaptive.models.paradata import Paradata
from adaptive.models.ridge import Ridge

_FEWEST = 4  # interviewers; the variance between fewer is anybody's guess


def interviewer_of(paradata: Paradata) -> np.ndarray:
    """Who took each case's interview, or was assigned the case if the calls do not say. -1 for nobody."""
    made, assigned = paradata.attempts, paradata.snapshot.records.cases["interviewer"].array.codes
    who = np.full(paradata.snapshot.size, -1)
    rows = np.flatnonzero((made.outcome == Disposition.INTERVIEW) & paradata.predictors.led[made.mode])
    who[made.case[rows]] = made.interviewer[rows] if made.interviewers else assigned[made.case[rows]]
    return who


@dataclass(frozen=True)
class Workloads:
    """The respondents by interviewer. A cell is one interviewer's respondents in one cluster."""

    rows: np.ndarray  # the respondents who had an interviewer
    interviewer: np.ndarray
    cell: np.ndarray
    of_cell: np.ndarray  # each cell's interviewer
    unexplained: np.ndarray  # by interviewer: the share of an effect that the frame's regression would leave

    @classmethod
    def of(cls, paradata: Paradata, respondents: np.ndarray, psu: np.ndarray, ridge: Ridge) -> Workloads | None:
        """None where interviewers are too few, or cannot be told from clusters. `psu` is every case's."""
        interviewer, psu = interviewer_of(paradata)[respondents], psu[respondents]
        rows = np.flatnonzero(interviewer >= 0)
        code, names = pd.factorize(interviewer[rows])
        cell, keys = pd.factorize(psu[rows] * np.int64(len(names)) + code)
        if not len(rows) or (np.bincount(keys % len(names)) > 1).sum() < _FEWEST:
            return None
        members = sparse.csr_array(
            (ridge.weight[rows], (code, respondents[rows])), (len(names), paradata.snapshot.size)
        )
        sums = members @ paradata.with_intercept  # SciPy would copy the ridge's own, which is a slice
        explained = np.einsum("jp,jp->j", sums @ ridge.inverse, sums) / members.sum(axis=1)
        return cls(rows, code, cell, keys % len(names), np.clip(1 - explained, 0, 1))

    def pairs(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By interviewer, the sum of the products of two respondents' values: in all, and within clusters."""
        values = values[self.rows]
        return np.bincount(self.interviewer, values) ** 2, np.bincount(
            self.of_cell, np.bincount(self.cell, values) ** 2
        )

    def variance(self, residual: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        """What interviewers add to the variance of `weight @ answers`, and its degrees of freedom.

        The effect's variance is the mean product of residuals over the pairs, by the method of moments.
        """
        (together, within), (size, near) = self.pairs(residual), self.pairs(np.ones(len(residual)))
        apart, left = size - near, self.unexplained
        trust = left * apart / (near * size)
        if (usable := float(trust @ (left * apart))) < 1e-9:
            return 0.0, np.inf
        effect = max(float(trust @ (together - left * within)) / usable, 0.0)
        share = trust * left * apart
        freedom = share.sum() ** 2 / (share @ share) * (share @ left) / share.sum()
        return effect * max(float(np.subtract(*self.pairs(weight)).sum()), 0.0), max(float(freedom), 1.0)
