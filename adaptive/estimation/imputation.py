"""Multiple imputations of every missing answer, which agree with the headline estimates.

A skipped item is drawn given the respondent's other answers, one item after another. A nonrespondent gets its own
predictions plus all the residuals of one respondent with like predictions, which keeps the outcomes' correlations.
Each copy's imputed values are then moved together until its mean is a draw from the headline's own uncertainty.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.spatial import KDTree

from adaptive.models.threads import side_by_side
from adaptive.weighting.adjustment import weighting_columns
from adaptive.weighting.controls import matrix_root
from adaptive.weighting.covariates import Covariates, ModelMatrix, generalised_inverse
from adaptive.weighting.final import design_columns, with_data

if TYPE_CHECKING:
    from adaptive.estimation.fitted import FittedModels

_DONORS = 20
_MATCHED_ON = 3  # principal components of the predictions
_BLUR = 0.03  # standard deviations, which breaks ties between donors
_FEWEST_IN_GROUP, _PER_COLUMN, _MOST_GROUPS = 3, 3, 400
_EDGE = 1e-4  # no chance is nearer to 0 or 1


def imputations(models: FittedModels, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """`count` completed copies of the sample, stacked, without the cases known to be ineligible.

    `weight` is each case's in the population. An outcome that has no model keeps its blanks.
    """
    snapshot, weight = models.snapshot, models.population.weight
    kept, imputer = np.flatnonzero(weight), _Imputer.of(models, rng)
    copies = np.empty((len(models.fits), count, len(kept)))
    noise, streams = _standard_noise(count, len(models.fits), rng), rng.spawn(count)

    def draw(number: int) -> None:
        copies[:, number] = imputer.draw(noise[number, 0], noise[number, 1], streams[number]).take(kept, axis=1)

    side_by_side(draw, range(count), cases=snapshot.size)
    modelled = dict(zip(models.fits, copies.reshape(len(copies), -1), strict=True))
    completed = {
        name: modelled[name] if name in modelled else np.tile(answers[kept], count)
        for name, answers in snapshot.answers.items()
    }
    by_case = pd.DataFrame(design_columns(snapshot, models.population.design, kept))
    by_case = by_case.assign(weight=weight[kept], responded=snapshot.responded[kept])
    # Each column is repeated for every copy, so it is kept as small as it can be.
    small = {"case_id": "category", "variance_stratum": "int32", "variance_unit": "int32", "responded": "int8"}
    place = np.tile(np.arange(len(kept), dtype=np.int32), count)
    own: dict[str, object] = {"imputation": np.repeat(np.arange(1, count + 1, dtype=np.int16), len(kept))}
    own |= {name: values.array.take(place) for name, values in by_case.astype(small).items()}
    return with_data(own, snapshot, models.settings, kept[place], completed)


def _standard_noise(count: int, outcomes: int, rng: np.random.Generator) -> np.ndarray:
    """Two independent values for each copy and outcome, with a mean over the copies of exactly 0 and variance 1."""
    noise = rng.standard_normal((count, 2, outcomes))
    noise -= noise.mean(0)
    return noise / noise.std(0, ddof=1) if count > 1 else noise


@dataclass(frozen=True)
class _Imputer:
    """Arrays have a row for each modelled outcome."""

    models: FittedModels
    missing: np.ndarray  # the positions of the nonrespondents who may be eligible
    expected: np.ndarray  # every case's prediction, with each group's mean residual put back
    spread: np.ndarray  # every case's residual standard deviation
    groups: _GroupEffects
    item_donors: dict[int, tuple[np.ndarray, np.ndarray]]  # given answers' predictions, in order, and residuals
    donors: np.ndarray  # for each nonrespondent, positions among the respondents
    possible: list[np.ndarray | None]  # the values that somebody gave; None where they go with size

    @classmethod
    def of(cls, models: FittedModels, rng: np.random.Generator) -> _Imputer:
        rows, fits = models.respondents.rows, models.fits.values()
        missing = np.flatnonzero((models.weight > 0) & ~models.snapshot.responded)
        expected = np.column_stack([made.expected for made in models.headlines.values()])
        additive = np.array([fit.prediction.size is None for fit in fits])
        residual = np.column_stack([models.filled[name] for name in models.fits]) - expected[rows]
        groups, effects = _GroupEffects.of(models, residual * additive, missing)
        expected += effects
        spread = np.array([fit.scale * np.sqrt(fit.residual_variance) for fit in fits])
        standard = (expected - expected.mean(0)) / [fit.scale * np.sqrt(fit.variance) for fit in fits]
        axes = np.linalg.eigh(standard.T @ standard)[1][:, -_MATCHED_ON:]
        points = standard @ axes + rng.normal(0, _BLUR, (len(standard), axes.shape[1]))
        donors = KDTree(points[rows]).query(points[missing], list(range(1, min(_DONORS, len(rows)) + 1)), eps=1)[1]
        possible = [
            np.unique(models.filled[fit.name][fit.given]) if fit.prediction.size is None else None for fit in fits
        ]
        return cls(models, missing, expected.T.copy(), spread, groups, _item_donors(models), donors, possible)

    def draw(self, item_noise: np.ndarray, unit_noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One completed copy, as outcomes x cases."""
        models, missing, rows = self.models, self.missing, self.models.respondents.rows
        copy, (answered, item_shift) = np.zeros(self.expected.shape), self._items(item_noise, rng)
        copy[:, rows] = answered
        if not len(missing):
            return copy
        donor = self.donors[np.arange(len(missing)), rng.integers(self.donors.shape[1], size=len(missing))]
        expected, weight, giver = (
            self.expected[:, missing] + self.groups.noise(rng).T,
            models.weight[missing],
            rows[donor],
        )
        for k, (name, made) in enumerate(models.headlines.items()):
            unseen = made.nonresponse + made.beyond_design - made.uncorrected - made.skipping
            mean = made.mean + item_shift[k] + unit_noise[k] * np.sqrt(max(unseen, 0))
            target = mean - models.weight[rows] @ answered[k]
            given, theirs = answered[k][donor], self.expected[k][giver]
            if models.fits[name].prediction.binary:
                chance, uniform = np.clip(theirs, _EDGE, 1 - _EDGE), rng.random(len(missing))
                # The donor's answer says which part of the unit interval its luck fell in.
                luck = np.where(given == 1, uniform * chance, chance + uniform * (1 - chance))
                copy[k, missing] = _yes_or_no(expected[k], luck, weight, target, rng)
            else:
                own = self.spread[k][missing]
                drawn = expected[k] + (given - theirs) * own / self.spread[k][giver]
                copy[k, missing] = _on_the_scale(drawn, own, self.possible[k], weight, target, rng)
        return copy

    def _items(self, noise: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The respondents' answers with every blank drawn, and how far that moves each mean."""
        items, shift = self.models.items, np.zeros(len(noise))
        assert items is not None
        answers = items.answers.copy()
        for k, curve in items.curves.items():
            name, fit = list(self.models.fits.items())[k]
            rows = np.flatnonzero(~fit.given)
            expected, spread = items.predict(k, rows, answers[rows])
            shift[k] = noise[k] * np.sqrt(self.models.headlines[name].skipping)
            weight = np.maximum((fit.prediction.implied_weight * items.sizes[k])[rows], 1e-12)
            target = weight @ items.filled[rows, k] + shift[k]
            if curve.binary:
                answers[rows, k] = _yes_or_no(expected, rng.random(len(rows)), weight, target, rng)
                continue
            # Residuals come from respondents with like predictions, which keeps skewness and unequal spread.
            fitted, residual = self.item_donors[k]
            donors = min(_DONORS, len(fitted))
            first = np.clip(np.searchsorted(fitted, expected) - donors // 2, 0, len(fitted) - donors)
            drawn = expected + spread * residual[first + rng.integers(donors, size=len(rows))]
            own = (self.spread[k][self.models.respondents.rows] / items.sizes[k])[rows]
            answers[rows, k] = _on_the_scale(drawn, own, self.possible[k], weight, target, rng)
        return np.array([each * size for each, size in zip(answers.T, items.sizes, strict=True)]), shift


def _item_donors(models: FittedModels) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    items, found = models.items, {}
    assert items is not None
    for k in (k for k, curve in items.curves.items() if not curve.binary):
        given = np.flatnonzero(np.isfinite(items.answers[:, k]))
        fitted = items.curves[k](items.index[given, k])
        residual, order = (items.answers[given, k] - fitted) / items.spread[given, k], fitted.argsort(kind="stable")
        found[k] = fitted[order], residual[order]
    return found


@dataclass(frozen=True)
class _GroupEffects:
    """A regression of the residuals on covariates and domains, unshrunk so that no group's mean is pulled in."""

    matrix: ModelMatrix  # the nonrespondents'
    root: np.ndarray  # of the coefficients' covariance, for residuals of unit variance
    residual_root: np.ndarray

    @classmethod
    def of(cls, models: FittedModels, residual: np.ndarray, missing: np.ndarray) -> tuple[_GroupEffects, np.ndarray]:
        """The regression, and its fitted value for every case."""
        snapshot, settings, respondents = models.snapshot, models.settings, models.respondents
        named = [*settings.weighting.domains, *([settings.areas.column] if settings.areas else [])]
        domains = [snapshot.records.labels[name] for name in named if name not in snapshot.records.covariates]
        for columns in ([*weighting_columns(snapshot, settings), *domains], domains, []):
            covariates = Covariates.of(columns, snapshot.size, most_levels=_MOST_GROUPS)
            matrix = covariates.matrix(models.weight, support=snapshot.responded, fewest=_FEWEST_IN_GROUP)
            if _PER_COLUMN * matrix.width <= len(residual):
                break
        own, weight = matrix.take(respondents.rows), respondents.weight
        inverse = generalised_inverse(own.gram(weight))[0]
        coefficients = inverse @ np.column_stack([own.totals(weight * each) for each in residual.T])
        covariance = inverse @ own.gram(weight**2) @ inverse, np.atleast_2d(np.cov(residual.T))
        return cls(matrix.take(missing), *map(matrix_root, covariance)), matrix.linear(coefficients)

    def noise(self, rng: np.random.Generator) -> np.ndarray:
        errors = rng.standard_normal((len(self.root), len(self.residual_root)))
        return self.matrix.linear(self.root.T @ errors @ self.residual_root)


def _yes_or_no(
    chance: np.ndarray, luck: np.ndarray, weight: np.ndarray, target: float, rng: np.random.Generator
) -> np.ndarray:
    """Yes where luck is under the chance, once all odds are scaled so that the weighted sum is the target."""
    chance = np.clip(chance, _EDGE, 1 - _EDGE)
    order = np.argsort(luck * (1 - chance) / ((1 - luck) * chance + 1e-300))
    answers = np.zeros(len(chance))
    answers[order] = np.cumsum(weight[order]) - rng.random() * weight[order] < target
    return answers


def _on_the_scale(
    drawn: np.ndarray,
    spread: np.ndarray,
    possible: np.ndarray | None,
    weight: np.ndarray,
    target: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move all values by the same number of standard deviations to the `target`, and onto answers that were given."""

    limits = (min(drawn.min(), 0), np.inf) if possible is None else possible[[0, -1]]

    def excess(shift: float) -> float:
        return weight @ np.clip(drawn + shift * spread, *limits) - target

    low, high = -5.0, 5.0
    shift = low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high, xtol=1e-4)
    if possible is None:
        return np.clip(drawn + shift * spread, *limits)
    # Rounding up or down at random keeps both the mean and the scale's form.
    position = np.interp(drawn + shift * spread, possible, np.arange(len(possible)))
    return possible[np.minimum((position + rng.random(len(drawn))).astype(int), len(possible) - 1)]
