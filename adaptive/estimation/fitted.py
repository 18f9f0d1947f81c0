"""All the models of one morning, and the estimates that follow from them."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.estimation.callback_weights import CallbackWeights
from adaptive.estimation.change import change_between
from adaptive.estimation.depth import shortfall
from adaptive.estimation.eligibility import Eligibility
from adaptive.estimation.headline import Headline, KnownTotals, headline
from adaptive.estimation.interviewers import Workloads
from adaptive.estimation.items import ItemModel
from adaptive.estimation.response_modes import AnsweredIn
from adaptive.estimation.screening import Screening
from adaptive.fieldwork import EarlierWave, Snapshot
from adaptive.fieldwork.panels import link_to
from adaptive.fieldwork.published import published
from adaptive.models.assumptions import Verdict, weigh
from adaptive.models.callback_strata import AddedTerms, Shift, readiness
from adaptive.models.drift import Drift, Slopes
from adaptive.models.earlier import past_waves
from adaptive.models.effort import Effort
from adaptive.models.hazard import Hazard, fit_hazard
from adaptive.models.outcome_terms import can_be_modelled, respondent_terms
from adaptive.models.outcomes import OutcomeFit, fit_outcomes
from adaptive.models.paradata import Paradata
from adaptive.models.pspp import Respondents
from adaptive.models.ridge import Ridge, effective_weights, ridge_penalty
from adaptive.models.terms import Basis
from adaptive.models.threads import meanwhile, side_by_side
from adaptive.models.updating import Updater
from adaptive.settings import Settings
from adaptive.weighting.controls import Controls
from adaptive.weighting.delivery import Change
from adaptive.weighting.estimates import DesignBased, design_based
from adaptive.weighting.population import Population
from adaptive.weighting.reproducing import Track
from adaptive.weighting.totals import Margins


@dataclass(frozen=True)
class FittedModels:
    hazard: Hazard
    eligibility: Eligibility
    population: Population
    respondents: Respondents
    ridge: Ridge | None  # of the respondents on the frame; None until an outcome has a model
    items: ItemModel | None
    fits: dict[str, OutcomeFit]  # of the outcomes that have enough answers, and vary
    drift: Drift  # a row for each outcome of study.toml, or one that stands for any outcome if it names none
    forgone: dict[str, float]  # corrections by the engine's callback draws that shrinking left out
    updater: Updater
    unusable_totals: str = ""  # why, if they are
    screening: Screening | None = None

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, updater: Updater, like: Paradata | None = None) -> FittedModels:
        paradata = Paradata.of(snapshot, settings, like)
        eligibility, screening = Eligibility.fit(paradata, updater), None
        if settings.screener or settings.persons:
            paradata, eligibility, screening = Screening.fit(paradata, eligibility, updater)
        past_waves(paradata, updater)  # both threads must find the same ones
        with meanwhile(lambda: fit_hazard(paradata, updater), cases=snapshot.size) as hazard:
            return replace(cls._beside(hazard, paradata, eligibility, updater), screening=screening)

    @classmethod
    def _beside(
        cls, hazard: Future[Hazard], paradata: Paradata, eligibility: Eligibility, updater: Updater
    ) -> FittedModels:
        """The outcome models, which need not wait for the response models."""
        snapshot, settings = paradata.snapshot, paradata.settings
        population, unusable = Population.of(snapshot, settings, eligibility.chance), ""
        try:
            population = population.calibrated(snapshot, settings)
        except InputError as error:  # the day's work must go on
            unusable = str(error)
        weight = population.weight / (population.size or 1.0)
        rows = np.flatnonzero(snapshot.responded)
        own = (weight * snapshot.selection_so_far.factor)[rows]
        respondents = Respondents(rows, own, effective_weights(own))
        names = [name for name, answers in snapshot.answers.items() if can_be_modelled(answers)]
        if not names:
            drift = _drift(paradata, None, updater)
            return cls(
                hazard.result(), eligibility, population, respondents, None, None, {}, drift, {}, updater, unusable
            )

        terms = respondent_terms(paradata, eligibility.chance, updater)
        penalty = ridge_penalty(paradata.predictors.basis)
        ridge = Ridge.of(terms.main_effects, respondents.fit_weight, penalty)
        answers = np.column_stack([paradata.comparable_answers[name][rows] for name in names])
        binary = [settings.outcomes[name].kind == "binary" for name in names]
        by_domain = _with_domains(ridge, penalty, snapshot, settings) if np.isnan(answers).any() else ridge
        sizes = [paradata.sizes[name].relative[rows] if name in paradata.sizes else 1.0 for name in names]
        items = ItemModel.fit(answers, binary, by_domain, sizes)
        drift, effort = _drift(paradata, ridge, updater), paradata.effort.columns(len(settings.modes))
        by_size = np.column_stack([weight[rows] * size for size in (sizes if paradata.sizes else [1.0])])
        callbacks = CallbackWeights.of(snapshot, settings, by_size, ridge, items.filled, effort, drift)
        own, forgone = weight[rows] * callbacks.factor, dict(zip(names, callbacks.forgone, strict=True))
        respondents = Respondents(rows, own, effective_weights(own))
        filled = dict(zip(names, items.completed, strict=True))
        fits = fit_outcomes(paradata, filled, weight, respondents, terms, updater)
        of_outcomes = respondents, ridge, items, fits, drift, forgone
        return cls(hazard.result(), eligibility, population, *of_outcomes, updater, unusable)

    @classmethod
    def of_wave(cls, wave: EarlierWave) -> FittedModels:
        """An earlier wave's models, as its own estimates were made. They are fitted once."""
        if "estimated" not in wave.fits:
            snapshot = wave.as_estimated() if wave.as_estimated else wave.snapshot
            wave.fits["estimated"] = (cls.of(published(snapshot, wave.settings), wave.settings, Updater()),)
        return wave.fits["estimated"][0]

    @property
    def paradata(self) -> Paradata:
        return self.hazard.paradata

    @property
    def snapshot(self) -> Snapshot:
        return self.paradata.snapshot

    @property
    def settings(self) -> Settings:
        return self.paradata.settings

    @cached_property
    def weight(self) -> np.ndarray:
        """Each case's share of the population."""
        return self.population.weight / (self.population.size or 1.0)

    @cached_property
    def filled(self) -> dict[str, np.ndarray]:
        """The respondents' answers, with the expected answer for a skipped one. Without a model, that is the mean."""
        filled = dict(zip(self.fits, self.items.completed, strict=True)) if self.items else {}
        given = {name: answers[self.respondents.rows] for name, answers in self.snapshot.answers.items()}
        return {
            name: filled[name] if name in filled else pd.Series(values).fillna(pd.Series(values).mean()).to_numpy()
            for name, values in given.items()
        }

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """For each outcome, on the scale of its model: how far the modes' respondents differ from other people."""
        if not self.fits:
            return {}
        settings, ready, given = self.settings, readiness(self.hazard), self.answered_in
        answered_in = np.zeros((len(ready), len(given.names)))
        answered_in[self.respondents.rows] = given.code[:, None] == np.arange(len(given.names))
        columns, removed = np.hstack([ready, answered_in]), np.repeat([False, True], [ready.shape[1], len(given.names)])
        predictions = [outcome.prediction for outcome in self.fits.values()]
        added = side_by_side(lambda each: AddedTerms.of(each, columns, removed), predictions, cases=len(columns))
        anchor = None if settings.anchor_mode is None else list(settings.modes).index(settings.anchor_mode)
        offered = np.array([mode.max_attempts != 0 for mode in settings.modes.values()])
        return dict(zip(self.fits, weigh(added, anchor, offered, given.compared), strict=True))

    @cached_property
    def answered_in(self) -> AnsweredIn:
        return AnsweredIn.of(self.snapshot, self.settings, self.effort.mode)

    @property
    def effort(self) -> Effort:
        return self.paradata.effort

    @cached_property
    def _shortfalls(self) -> dict[str | None, np.ndarray]:
        """For each outcome with a size measure, in which a case counts by its size; under None, for the others."""
        weight, fitted, rows = (
            self.weight * self.snapshot.selection_so_far.factor,
            self.respondents.weight,
            self.respondents.rows,
        )
        sizes: dict[str | None, np.ndarray] = {name: size.relative for name, size in self.paradata.sizes.items()}
        if self.fits.keys() - sizes.keys():
            sizes[None] = np.ones(len(weight))
        return {
            name: shortfall(self.hazard, self.effort, weight * size, fitted * size[rows])
            for name, size in sizes.items()
        }

    def _drift_shift(self, name: str, *, corrected: np.ndarray | float) -> Shift:
        """What the rest of the protocol would add, in the outcome's units, in the modes not `corrected` otherwise."""
        row = list(self.settings.outcomes).index(name)
        lever = self._shortfalls[name if name in self._shortfalls else None] * self.paradata.spreads[name]
        lever[:-1] *= 1 - corrected
        return Shift(
            float(lever @ self.drift.mean[row]), float(lever**2 @ self.drift.variance[row] + self.forgone[name] ** 2)
        )

    @cached_property
    def margins(self) -> tuple[Margins | None, str]:
        """The respondents' columns of the population totals, or why those cannot be used."""
        if not self.fits or self.unusable_totals:
            return None, self.unusable_totals
        try:
            return self.population.respondent_margins(self.settings, self.respondents.rows, self.filled), ""
        except InputError as error:
            return None, str(error)

    def _known_totals(self, ridge: Ridge) -> KnownTotals | None:
        """The totals and, in a panel, the earlier answers' residuals, which averaged 0 in the population.

        The latter correct for attrition that goes with what people said before.
        """
        snapshot, margins = self.snapshot, self.margins[0]
        columns = list(margins.matrix.dense().T[1:]) if margins else []
        influence = [np.zeros(snapshot.size)] * len(columns)
        for named, wave in zip(self.settings.earlier_waves, snapshot.earlier_waves, strict=False):
            if named.carry or link_to(wave, named, snapshot.records, self.settings) != "panel":
                continue
            then = FittedModels.of_wave(wave)
            ids = then.snapshot.records.cases["case_id"].array[then.respondents.rows]
            place = pd.Index(ids).get_indexer(snapshot.records.cases["case_id"])
            twice = np.average(place[self.respondents.rows] >= 0, weights=self.respondents.weight)
            for name, made in then.headlines.items():
                columns.append(np.append(made.residual, 0)[place[self.respondents.rows]])
                influence.append(twice * np.append(then.fits[name].prediction.implied_weight * made.residual, 0)[place])
        if not columns:
            return None
        frame, own = self.paradata.with_intercept, self.respondents.weight
        return KnownTotals.of(np.column_stack(columns), np.column_stack(influence), ridge, frame, self.weight, own)

    @cached_property
    def size_influence(self) -> np.ndarray:
        """Each case's part in the estimated size of the population, as a share of that size."""
        chance = self.eligibility.chance
        # An ineligible case has no weight, but it does lower the others' chances.
        scale = np.divide(self.weight, chance, out=self.snapshot.weight / (self.population.size or 1), where=chance > 0)
        return scale * self.eligibility.linearised

    @cached_property
    def headlines(self) -> dict[str, Headline]:
        if self.ridge is None or self.items is None:
            return {}
        rows, totals, items = self.respondents.rows, self._known_totals(self.ridge), self.items
        workloads = Workloads.of(self.paradata, rows, self.population.design.psu, self.ridge)
        stated = self.settings.weighting.answer_totals if self.margins[0] else {}
        used = "mode_effect" if self.settings.plan.mode_effect else "callback_strata"
        shifts = {name: self.alternatives(name)[used] for name in self.fits}

        def one(place: int) -> Headline:
            name, outcome = list(self.fits.items())[place]
            made = headline(outcome, self.population, self.size_influence, (items, place), totals, workloads)
            if self.screening:
                made = self.screening.added_to(made, self.population, self.snapshot.weight @ self.eligibility.chance)
            if name in stated:
                return made.known_to_be(stated[name] / self.population.size)
            return made.under(shifts[name])

        return dict(zip(self.fits, side_by_side(one, range(len(self.fits)), cases=self.snapshot.size), strict=True))

    def alternatives(self, name: str) -> dict[str, Shift]:
        """What each other assumption about early and late respondents would add to an outcome's `frame_only`."""
        verdict = self.verdicts[name]
        shifts = {label: shift.times(self.fits[name].scale) for label, shift in verdict.alternatives.items()}
        shifts["callback_strata"] += self._drift_shift(name, corrected=verdict.corrected)
        shifts["mode_effect"] += self._drift_shift(name, corrected=0.0)
        return shifts

    @cached_property
    def controls(self) -> Controls:
        """What weights must reproduce."""
        made = self.headlines.values()
        size = self.size_influence * (not self.population.fixed)
        influence = np.column_stack([size, *(each.influence for each in made)])
        # The errors that the design does not show are taken to go together as the outcomes' residuals do.
        residual = np.array([each.residual / (np.linalg.norm(each.residual) or 1) for each in made])
        root = np.sqrt([each.beyond_design for each in made])
        beyond = np.pad(np.outer(root, root) * (residual @ residual.T), (1, 0)) if made else np.zeros((1, 1))
        means = {name: each.mean for name, each in self.headlines.items()}
        freedom = {name: each.freedom for name, each in self.headlines.items()}
        errors = {
            name: self.items.residual(k) for k, name in enumerate(self.fits) if self.items and k in self.items.curves
        }
        return Controls(
            self.population, self.eligibility.chance, self.filled, errors, means, freedom, influence, beyond
        )

    def imputations(self) -> pd.DataFrame | None:
        from adaptive.estimation.imputation import imputations  # the daily review does not pay for loading it

        count, rng = self.settings.weighting.imputations, np.random.default_rng(self.settings.seed)
        return imputations(self, count, rng) if count and self.fits else None

    def change_since(self, wave: int, track: Track) -> Change:
        earlier, named = self.snapshot.earlier_waves[wave], self.settings.earlier_waves[wave]
        link = link_to(earlier, named, self.snapshot.records, self.settings)
        return change_between(FittedModels.of_wave(earlier), self, link, track=track)

    @cached_property
    def design_based(self) -> DesignBased:
        """The estimates by weighting alone, as a second opinion."""
        return design_based(self.snapshot, self.settings, self.eligibility.chance)

    def with_paradata(self, paradata: Paradata) -> FittedModels:
        """The same fits, beside decisions that have changed since."""
        return replace(self, hazard=replace(self.hazard, paradata=paradata))


def _drift(paradata: Paradata, ridge: Ridge | None, updater: Updater) -> Drift:
    names, waves = list(paradata.settings.outcomes) or [""], past_waves(paradata, updater)
    earlier = [(past.slopes(names), 1.0 if past.named.power is None else past.named.power) for past in waves]
    return Drift.fit(Slopes.of(paradata, names, ridge), earlier)


def _with_domains(ridge: Ridge, penalty: np.ndarray, snapshot: Snapshot, settings: Settings) -> Ridge:
    """A skipped answer that ignored the study's domains would pull their means together."""
    records = snapshot.records
    names = [name for name in settings.weighting.domains if name not in records.covariates]
    domains = records.labels[names][snapshot.responded] if names else pd.DataFrame()
    if not (basis := Basis.learn(domains)).names:
        return ridge
    matrix = np.hstack([ridge.matrix, basis.matrix(domains)[:, 1:]])
    return Ridge.of(matrix, ridge.weight, np.append(penalty, ridge_penalty(basis)))
