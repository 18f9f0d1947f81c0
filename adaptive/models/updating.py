"""Carry each model's posterior from one review to the next, and add what earlier waves and experts know."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from adaptive.models.newton import Family
from adaptive.models.penalised import TOLERANCE, Design, fit, one_step
from adaptive.models.posterior import Information, Posterior, Prior
from adaptive.models.power_prior import Likelihood, learned_power, likelihood_of
from adaptive.results.indicators import Borrowed


@dataclass(frozen=True)
class Data:
    """All that defines a posterior. Each row's likelihood is raised to its weight."""

    design: Design
    y: np.ndarray
    prior: Prior
    family: Family
    weight: np.ndarray | None = None
    information: Information | None = None  # of the weighted rows, where several models share it


@dataclass(frozen=True)
class PriorSource:
    """Knowledge from elsewhere about some of a model's coefficients."""

    name: str
    part: str  # "levels" or "slopes"
    index: np.ndarray
    likelihood: Likelihood
    prior: Likelihood  # of those coefficients, before anything is borrowed
    power: float | None  # None: to be learned

    def in_units(self, ratio: float) -> PriorSource:
        """For coefficients that are `ratio` times as large."""
        likelihood, prior = (
            Likelihood(each.precision / ratio**2, each.shift / ratio) for each in (self.likelihood, self.prior)
        )
        return replace(self, likelihood=likelihood, prior=prior)


@dataclass
class Updater:
    """The last posterior only starts each search, which runs over all the records. Late and corrected records
    therefore simply count, and the result is the same whatever the order in which they arrived."""

    previous: dict[str, np.ndarray] | None = None
    tolerance: float = TOLERANCE
    # In a simulated run: each model's last full fit, from which one step may do instead of a search.
    searched: dict[str, Posterior] | None = None
    saved: dict[str, np.ndarray] = field(default_factory=dict)  # the next review's `previous`
    _powers: list[Borrowed] = field(default_factory=list)

    @property
    def powers(self) -> list[Borrowed]:
        """How much each source counted in each model."""
        return sorted(self._powers, key=lambda row: row.model)

    def fit(self, label: str, data: Data, sources: Sequence[PriorSource] = ()) -> Posterior:
        prior = data.prior
        if sources:
            alone = self.fit(f"{label}, alone", data) if any(source.power is None for source in sources) else None
            prior = replace(prior, borrowed=self._borrow(label, sources, alone))
        names, start, dispersion = self._start(label, prior)
        model, posterior = (data.design, data.y, prior, data.family), None
        if (last := (self.searched or {}).get(label)) and last.prior.names == prior.names:
            posterior = one_step(last, *model, data.weight, self.tolerance)
        if posterior is None:
            posterior = fit(
                *model,
                weight=data.weight,
                start=start,
                dispersion=dispersion,
                shared=data.information,
                tolerance=self.tolerance,
            )
            if self.searched is not None:
                self.searched[label] = posterior
        self.saved |= {
            f"{label}.names": names,
            f"{label}.mean": np.concatenate([posterior.mean, posterior.log_scale]),
            f"{label}.dispersion": np.array([posterior.dispersion]),
        }
        return posterior

    def _start(self, label: str, prior: Prior) -> tuple[np.ndarray, np.ndarray, float | None]:
        """The parameters' names, the last fit's values for those that it had, and its dispersion."""
        names, previous = [*prior.names, *prior.components], self.previous or {}
        start = np.concatenate([prior.mean, np.zeros(len(prior.components))])
        if f"{label}.names" not in previous:
            return np.array(names, dtype=str), start, None
        then, values = previous[f"{label}.names"], previous[f"{label}.mean"]
        dispersion = previous[f"{label}.dispersion"].item() if f"{label}.dispersion" in previous else None
        if then.tolist() == names:
            return then, values, dispersion
        known = dict(zip(then.tolist(), values.tolist(), strict=True))
        return np.array(names, dtype=str), np.array(list(map(known.get, names, start.tolist()))), dispersion

    def _borrow(
        self, label: str, sources: Sequence[PriorSource], alone: Posterior | None
    ) -> tuple[np.ndarray, np.ndarray]:
        width = max(source.index.max() for source in sources) + 1
        precision, shift = np.zeros((width, width)), np.zeros(width)
        for source in sources:
            power = source.power
            if power is None:
                assert alone is not None
                power = learned_power(source.likelihood, likelihood_of(alone, source.index), source.prior)
            precision[np.ix_(source.index, source.index)] += power * source.likelihood.precision
            shift[source.index] += power * source.likelihood.shift
            self._powers.append(Borrowed(source.name, label, source.part, power, source.power is None))
        return precision, shift
