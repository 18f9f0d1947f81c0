"""The response model: a discrete-time hazard for each stage of an attempt, updated as the records come in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.errors import InputError, suggestion
from adaptive.fieldwork.history import History
from adaptive.models.earlier import past_waves
from adaptive.models.matrices import with_zero
from adaptive.models.paradata import Paradata, StageData
from adaptive.models.penalised import expit
from adaptive.models.posterior import Posterior
from adaptive.models.power_prior import Likelihood
from adaptive.models.predictors import CONTACT, INELIGIBLE, INTERVIEW, OF_THE_SCREENER, Stage
from adaptive.models.reachability import SHAPES
from adaptive.models.skew import posterior_mean
from adaptive.models.threads import side_by_side
from adaptive.models.updating import PriorSource, Updater
from adaptive.settings import Settings

_PERIODS, _ENOUGH_ATTEMPTS = 8, 100_000


@dataclass(frozen=True)
class Hazard:
    paradata: Paradata
    data: dict[Stage, StageData]
    posteriors: dict[Stage, Posterior]
    donor: np.ndarray | None = None  # the case whose interviewer each case is taken to get, if not its own

    def with_unseen_filled(self, rng: np.random.Generator) -> Hazard:
        """Each untouched case borrows the interviewer, and what is observed at the door, of a random one that is not.

        An average case would not do for totals: yields are convex in the logit, so differences raise their mean.
        """
        paradata, seen = self.paradata, self.paradata.call_history.count > 0
        if seen.all() or not seen.any():
            return self
        donor = np.where(seen, np.arange(len(seen)), rng.choice(np.flatnonzero(seen), len(seen)))
        if (observed := np.isin(paradata.predictors.basis.source, paradata.settings.frame.observed)).any():
            own = paradata.with_intercept
            paradata = replace(paradata, with_intercept=np.where(np.append(False, observed), own[donor], own))
        return replace(self, paradata=paradata, donor=donor)

    @cached_property
    def means(self) -> dict[Stage, np.ndarray]:
        """Posterior means. Predictions use the modes, at which the fitted chances add up to the results seen."""
        return {s: posterior_mean(p, self.data[s].data()) for s, p in self.posteriors.items()}

    def coefficients(self, rng: np.random.Generator | None = None, draws: int = 1) -> dict[Stage, np.ndarray]:
        """The modes as one column; with `rng`, columns that vary about them as the posterior does."""
        if rng is not None:
            return {s: p.draws(rng, draws) for s, p in self.posteriors.items()}
        return {s: (self._contact if s is CONTACT else p.mean)[:, None] for s, p in self.posteriors.items()}

    @cached_property
    def _contact(self) -> np.ndarray:
        """A mailing is sent all at once, before anything is learned of it. So it is judged by its expected yield,
        which is well above its likeliest while the level is a guess (the probit approximation).
        """
        posterior, pieces = self.posteriors[CONTACT], len(self.paradata.settings.mailings)
        unsent = np.flatnonzero(~self.paradata.call_history.tries[:, :pieces].any(0))
        if not len(unsent):
            return posterior.mean
        expected = posterior.mean.copy()
        expected[unsent] /= np.sqrt(1 + np.pi / 8 * posterior.sd[unsent] ** 2)
        return expected

    def posterior_draws(self, rng: np.random.Generator, draws: int = 1) -> dict[Stage, np.ndarray]:
        """Draws about the means, for when their level counts and not only their spread."""
        return {s: self.means[s][:, None] + p.covariance.noise(rng, draws) for s, p in self.posteriors.items()}

    def fitted(self, rows: np.ndarray, stage: Stage) -> np.ndarray:
        """A stage's fitted chance for past attempts, whether or not they reached it."""
        if stage not in self.posteriors:
            return np.zeros(len(rows))
        mean, blocks = self.posteriors[stage].mean, np.array_split(rows, 1 + len(rows) // _ENOUGH_ATTEMPTS)
        return np.concatenate([expit(self.paradata.design(stage, block).linear(mean)) for block in blocks])

    def history_logit(self, stage: Stage, coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        return features @ self.data[stage].layout.split(coefficients)[0]

    def case_logit(self, stage: Stage, coefficients: np.ndarray, case: np.ndarray, context: np.ndarray) -> np.ndarray:
        """The part of the logit that belongs to each case in its context, as cases x draws.

        The interviewer is taken to be the one who had the case last.
        """
        paradata, design = self.paradata, self.data[stage].layout
        _, slopes, *effects = design.split(coefficients)
        logit = design.case_slopes(slopes, paradata.covariates, case, context)
        levels = {"interviewer": self._last_interviewer, "cluster": paradata.cluster[0]}
        for (kind, names), effect in zip(paradata.factors(stage), effects, strict=True):
            if names:
                logit += with_zero(effect)[levels[kind][case]]
        return logit

    def chances(
        self, case: np.ndarray, history: History, coefficients: dict[Stage, np.ndarray] | None = None
    ) -> dict[Stage, np.ndarray]:
        """Each stage's chance, given that the earlier ones left the attempt undecided, as attempts x draws."""
        distinct, pattern = history.distinct()
        features, context = self.paradata.predictors.features(distinct), self.paradata.predictors.context(distinct)
        return {
            stage: expit(
                self.history_logit(stage, values, features)[pattern]
                + self.case_logit(stage, values, case, context[pattern])
            )
            for stage, values in (coefficients or self.coefficients()).items()
        }

    @cached_property
    def pending(self) -> np.ndarray:
        """Each case's chance that an answer to its last invitation is still on its way."""
        made, snapshot = self.paradata.attempts, self.paradata.snapshot
        rows = np.flatnonzero((made.matured < 1) & ~np.isin(snapshot.status, snapshot.closes)[made.case])
        chance, come = self._interview_chance(rows), made.matured[rows]
        return np.bincount(made.case[rows], chance * (1 - come) / (1 - chance * come), snapshot.size).astype(float)

    def _interview_chance(self, rows: np.ndarray) -> np.ndarray:
        chance = (1 - self.fitted(rows, INELIGIBLE)) * self.fitted(rows, CONTACT) * self.fitted(rows, INTERVIEW)
        if self.paradata.attempts.screened is not None:
            screened = self.paradata.call_history.past.screened[rows]
            chance *= np.maximum(self.fitted(rows, OF_THE_SCREENER[INTERVIEW]), screened)
        return chance

    @cached_property
    def instability(self) -> float:
        """The relative standard deviation of the yield from one period to the next, beyond chance and this model.

        The model takes its effects to be stable. How far they have not been says how far they may not be.
        """
        made = self.paradata.attempts
        rows = np.flatnonzero(self.paradata.at_risk)[:: 1 + len(made.case) // _ENOUGH_ATTEMPTS]
        if not len(rows):
            return 0.0
        chance = self._interview_chance(rows) * made.matured[rows]
        period = np.searchsorted(np.quantile(made.day[rows], np.arange(1, _PERIODS) / _PERIODS), made.day[rows])
        won = made.outcome[rows] == Disposition.INTERVIEW
        seen, expected, noise = (np.bincount(period, each) for each in (won, chance, chance * (1 - chance)))
        return float(np.sqrt(max(((seen - expected) ** 2 - noise).sum(), 0) / (expected @ expected + 1e4)))

    @cached_property
    def _last_interviewer(self) -> np.ndarray:
        own = self.paradata.call_history.latest(self.paradata.attempts.interviewer, -1)
        return own if self.donor is None else own[self.donor]


def fit_hazard(paradata: Paradata, updater: Updater | None = None) -> Hazard:
    """Update each stage's posterior, with what earlier waves and expert guesses say of it."""
    updater, settings = updater or Updater(), paradata.settings
    earlier = [(past, past.stages) for past in past_waves(paradata, updater)]

    def update(now: StageData) -> Posterior:
        stage, (features, slopes, _, _) = now.stage, now.layout.split(np.arange(len(now.prior.mean)))
        # How hard a mode finds people may change between waves while who is hard to find does not.
        levels = len(settings.modes)
        # The errors of each wave's reachability curve are its own.
        parts = {"levels": features[:levels], "slopes": np.append(features[levels : -levels * SHAPES], slopes)}
        sources = _guesses(settings, now)
        for past, then in earlier:
            if stage.name in then:
                sources += past.sources(stage.name, then[stage.name].data, parts, updater)
        return updater.fit(stage.name, now.data(), sources)

    stages = paradata.stages()
    fitted = side_by_side(update, stages, cases=paradata.snapshot.size)
    posteriors = {now.stage: posterior for now, posterior in zip(stages, fitted, strict=True)}
    return Hazard(paradata, {now.stage: replace(now, prior=posteriors[now.stage].prior) for now in stages}, posteriors)


def _guesses(settings: Settings, now: StageData) -> list[PriorSource]:
    """Each guess as a likelihood for its mode's level."""
    sources, modes = [], list(settings.modes)
    for guess in settings.guesses:
        mode = guess.mode or (modes[0] if len(modes) == 1 else "")
        if mode not in modes:
            raise InputError(f"study.toml: [[guesses]] needs a mode, and has {mode!r}. {suggestion(mode, modes)}")
        if now.stage is {"contact": CONTACT, "cooperation": INTERVIEW}[guess.of]:
            index = np.array([modes.index(mode)])
            precision = np.array([[(1.96 * guess.rate * (1 - guess.rate) / guess.within) ** 2]])
            said = Likelihood(precision, precision[0] * np.log(guess.rate / (1 - guess.rate)))
            vague = Likelihood(np.diag(now.prior.sd[index] ** -2), now.prior.mean[index] / now.prior.sd[index] ** 2)
            sources.append(PriorSource(f"guess at {guess.of} by {mode}", "levels", index, said, vague, guess.power))
    return sources
