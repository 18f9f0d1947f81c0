"""Each target as a sum over interviews, group by group."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptive.errors import InputError, suggestion
from adaptive.models.outcomes import OutcomeFit, Outcomes
from adaptive.review.estimates import estimates_of
from adaptive.settings.planning import Target
from adaptive.spelling import fold
from adaptive.weighting import SampleDesign
from policies.error import eventual_weight
from policies.situation import Sample


@dataclass(frozen=True)
class Standing:
    """Where a target stands if cases respond with given chances. It is met when the credits reach the `total`."""

    result: np.ndarray  # by group, in the target's own measure
    credit: np.ndarray  # for each case's interview
    total: np.ndarray  # by group; infinite where no number of interviews would do
    doubt: np.ndarray | float = 0.0  # the total's standard deviation, over the total


@dataclass(frozen=True)
class Domains:
    """A target's groups. Cases outside them form one more group, the last, of which nothing is asked."""

    target: Target
    outcomes: Outcomes
    names: list[str]
    group: np.ndarray
    goal: np.ndarray

    @classmethod
    def of(cls, target: Target, outcomes: Outcomes) -> Domains:
        snapshot, settings = outcomes.hazard.evidence.snapshot, outcomes.hazard.evidence.settings
        if target.outcome and target.outcome not in settings.outcomes:
            hint = suggestion(target.outcome, settings.outcomes)
            raise InputError(f"study.toml: [[plan.targets]] outcome {target.outcome!r} is not under [outcomes]. {hint}")
        levels, codes = ["all"], np.zeros(snapshot.size, np.intp)
        if target.by:
            column = snapshot.records.labels[target.by].array
            levels, codes = column.categories.tolist(), column.codes
        spelt = {fold(level): level for level in reversed(levels) if level}
        goals = target.goal if isinstance(target.goal, dict) else dict.fromkeys(sorted(spelt.values()), target.goal)
        for name in goals:
            if fold(name) not in spelt:
                hint = suggestion(name, levels)
                raise InputError(
                    f"study.toml: [[plan.targets]] names {name!r}, but no case has that {target.by}. {hint}"
                )
        place = {fold(name): k for k, name in enumerate(goals)}
        group = np.array([place.get(fold(level), len(goals)) for level in [*levels, ""]])[codes]
        return cls(target, outcomes, list(goals), group, np.array([*goals.values(), np.nan], float))

    @property
    def known(self) -> bool:
        """Precision cannot be foreseen until the outcome has a model."""
        name = self.target.outcome
        return name is None or (name in self.outcomes.fits and self._reported["se"] > 0)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values, len(self.goal))

    def standing(self, sample: Sample, eventual: np.ndarray) -> Standing:
        if self.target.outcome:
            return self._precision(sample, eventual)
        base = self.sum(self.outcomes.hazard.eligibility) if self.target.measure == "response_rate" else 1.0
        total = np.ceil(np.nan_to_num(self.goal) * base - 1e-9)
        return Standing(self.sum(eventual) / np.maximum(base, 1e-9), np.ones(len(eventual)), total)

    def _precision(self, sample: Sample, eventual: np.ndarray) -> Standing:
        """The variance is a fixed part, plus a part V that falls as V^2 over the sum of the credits.

        That is right to first order for any change in who responds, and exact for an even one.
        """
        fit, answered = self._fit, len(self._fit.prediction.y)
        answering = answered / sample.responded.sum()
        mean, fixed = self._between
        credit = self._credit(sample, eventual)
        # As fieldwork ends, the forecast must come to the interval that the review itself reports.
        row = self._reported
        now = eventual_weight(sample, sample.responded.astype(float)) * sample.responded
        formula = (now**2 @ fit.residual_variance) / now.sum() ** 2 / answering
        overall = self._sampling(np.zeros_like(self.group), 1)[1][0]
        ratio = np.clip(((row["se"] / fit.scale) ** 2 - overall) / formula, 0.25, 4)
        credit *= ratio ** (sample.responded.sum() / eventual.sum()) / answering

        varying, count = self.sum(credit * eventual), self.sum(eventual) * answering
        unit = (row["upper"] - row["lower"]) / 2 / row["se"] * fit.scale
        if self.target.measure == "cv":
            unit = fit.scale / np.maximum(np.abs(fit.centre + fit.scale * mean), 1e-12)
        allowed = np.nan_to_num((self.goal / unit) ** 2, nan=np.inf)
        room = np.maximum(allowed - fixed, 1e-300)
        total = np.where(allowed > fixed, np.minimum(varying**2, 1e8 * room) / room, np.inf)
        # A variance from m answers is uncertain by (kurtosis - 1) / m; those already in will not change.
        squares = fit.prediction.residual**2
        unseen = np.maximum(1 / answered - 1 / (eventual.sum() * answering), 0)
        own = np.maximum(1 / np.maximum(count, 1) - 1 / (eventual.sum() * answering), 0)
        doubt = np.sqrt(max(squares.var() / squares.mean() ** 2, 1.0) * (unseen + own)) * np.minimum(
            1 + fixed / room, 3
        )
        return Standing(np.where(count >= 2, unit * np.sqrt(fixed + varying), np.nan), credit, total, doubt)

    def _credit(self, sample: Sample, eventual: np.ndarray) -> np.ndarray:
        weight = eventual_weight(sample, eventual)
        least = self.sum(weight) / np.maximum(self.sum(np.ones(len(weight))), 1) / 2
        share = weight / np.maximum(self.sum(weight * eventual), least + 1e-300)[self.group]
        return share**2 * self._fit.residual_variance

    @property
    def _fit(self) -> OutcomeFit:
        return self.outcomes.fits[str(self.target.outcome)]

    @cached_property
    def _reported(self) -> dict[str, float]:
        return estimates_of(self.outcomes, design_based=False).rows[self._fit.name]

    @cached_property
    def _design(self) -> SampleDesign:
        return SampleDesign.of(self.outcomes.hazard.evidence.snapshot.records.cases)

    @cached_property
    def _between(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sampling(self.group, len(self.goal))

    def _sampling(self, group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
        """Each group's mean prediction and its design variance, which no response can lower."""
        expected, weight = self._fit.prediction.expected, self.outcomes.weight
        weight = weight / np.maximum(np.bincount(group, weight, groups), 1e-300)[group]
        mean = np.bincount(group, weight * expected, groups)
        return mean, np.nan_to_num(self._design.domain_variances(weight * (expected - mean[group]), group, groups))
