"""Fit every outcome's model to the answers so far."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.models.assumptions import Verdict, weigh
from adaptive.models.callback_strata import AddedTerms, readiness
from adaptive.models.earlier import PastWave, past_waves
from adaptive.models.hazard import Hazard
from adaptive.models.outcome_terms import OutcomeTerms, interacting_pairs, outcome_terms
from adaptive.models.penalised import Regression, Subset
from adaptive.models.posterior import Posterior, Prior, Term
from adaptive.models.pspp import Prediction
from adaptive.models.threads import side_by_side
from adaptive.models.updating import Data, Source, Updater

FEWEST_ANSWERS = 5
_ENOUGH_FOR_SPREAD = 20_000  # answers; the spread only steers the plan


@dataclass(frozen=True)
class OutcomeFit:
    """One outcome's regression. A continuous answer is `centre + scale * y`; a binary one has centre 0 and scale 1."""

    name: str
    centre: float
    scale: float
    prediction: Prediction
    residual_variance: np.ndarray  # of every case, on the scale of y

    @property
    def variance(self) -> float:
        """Of y in the population."""
        made = self.prediction
        return float(made.weight @ ((made.expected - made.mean) ** 2 + self.residual_variance))


@dataclass(frozen=True)
class Outcomes:
    hazard: Hazard
    weight: np.ndarray  # design weight x chance of being eligible, summing to 1
    propensity: Posterior
    fits: dict[str, OutcomeFit]  # of the outcomes that have enough answers, and vary
    updater: Updater

    @cached_property
    def readiness(self) -> np.ndarray:
        return readiness(self.hazard)

    @cached_property
    def added_terms(self) -> list[AddedTerms]:
        made = self.hazard.evidence.attempts
        answered_in = np.zeros_like(self.readiness)
        interviews = made.outcome == Disposition.INTERVIEW
        answered_in[made.case[interviews], made.mode[interviews]] = 1
        columns, removed = np.hstack([self.readiness, answered_in]), np.repeat([False, True], answered_in.shape[1])
        predictions = [outcome.prediction for outcome in self.fits.values()]
        return side_by_side(lambda made: AddedTerms.of(made, columns, removed), predictions, cases=len(columns))

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        if not self.fits:
            return {}
        settings = self.hazard.evidence.settings
        anchor = None if settings.anchor_mode is None else list(settings.modes).index(settings.anchor_mode)
        verdicts = weigh(self.added_terms, anchor, mode_effect=settings.plan.mode_effect)
        return dict(zip(self.fits, verdicts, strict=True))


def fit_outcomes(hazard: Hazard, propensity: Posterior, updater: Updater) -> Outcomes:
    evidence = hazard.evidence
    snapshot, settings = evidence.snapshot, evidence.settings
    weight = snapshot.weight * hazard.eligibility
    weight = weight / (weight.sum() or 1.0)
    usable = {name: answers for name, answers in snapshot.answers.items() if _can_be_modelled(answers)}
    if not usable:
        return Outcomes(hazard, weight, propensity, {}, updater)
    pairs = interacting_pairs(evidence.predictors.basis, evidence.covariates)
    terms = outcome_terms(evidence, pairs, propensity)
    earlier = past_waves(evidence, updater)
    # All outcomes share one copy of the respondents' rows.
    everyone = terms.design.take(np.flatnonzero(snapshot.responded))

    def fit_one(name: str) -> OutcomeFit:
        answers = usable[name]
        answered, binary = np.flatnonzero(np.isfinite(answers)), settings.outcomes[name].kind == "binary"
        among = np.flatnonzero(np.isfinite(answers[snapshot.responded]))
        rows = everyone if len(among) == len(everyone.matrix) else Subset(everyone, among)
        centre, scale = _units(answers[answered], binary)
        y, label = (answers[answered] - centre) / scale, f"outcome {name}"

        sources = [source for past in earlier for source in _slopes_from(past, name, terms, binary, scale, updater)]
        posterior = updater.fit(label, terms.data(rows, y, binary=binary), sources)
        prediction = Prediction(terms.design, answered, rows, y, posterior, binary, weight)
        return OutcomeFit(name, centre, scale, prediction, _residual_variance(name, prediction, terms, updater))

    # Logistic fits take longest, so they start first.
    by_effort = sorted(usable, key=lambda name: settings.outcomes[name].kind != "binary")
    fits = dict(zip(by_effort, side_by_side(fit_one, by_effort, cases=snapshot.size), strict=True))
    return Outcomes(hazard, weight, propensity, {name: fits[name] for name in usable}, updater)


def _slopes_from(
    past: PastWave, name: str, now: OutcomeTerms, binary: bool, scale: float, into: Updater
) -> list[Source]:
    """The level is never borrowed: that would shrink the very change that a repeated survey measures."""
    answers = past.evidence.snapshot.answers.get(name, np.zeros(0))
    known = np.flatnonzero(np.isfinite(answers))
    if not _can_be_modelled(answers) or (binary and not np.isin(answers[known], [0, 1]).all()):
        return []
    centre, then = _units(answers[known], binary)

    def data() -> Data:
        terms = outcome_terms(past.evidence, now.design.pairs, None)
        return terms.data(terms.design.take(known), (answers[known] - centre) / then, binary=binary)

    sources = past.sources(f"outcome {name}", data, {"slopes": np.arange(1, now.design.frame_effects)}, into)
    return [source.in_units(then / scale) for source in sources]


def _units(answers: np.ndarray, binary: bool) -> tuple[float, float]:
    return (0.0, 1.0) if binary else (float(answers.mean()), float(answers.std()))


def _can_be_modelled(answers: np.ndarray) -> bool:
    return bool(np.isfinite(answers).sum() >= FEWEST_ANSWERS and np.nanmin(answers) < np.nanmax(answers))


def _residual_variance(name: str, prediction: Prediction, terms: OutcomeTerms, updater: Updater) -> np.ndarray:
    """Model the size of the residuals, not their squares, which a few large answers would rule."""
    if prediction.binary:
        return prediction.expected * (1 - prediction.expected)
    level = prediction.expected - prediction.mean
    level = np.clip(level / np.hypot(level.std(), 0.05), -4, 4)
    frame, by_level = terms.design.covariates, np.column_stack([level, np.tanh(level), abs(level)])
    stride = 1 + len(prediction.y) // _ENOUGH_FOR_SPREAD
    rows, size = prediction.answered[::stride], np.abs(prediction.residual[::stride]) + 1e-9
    prior = Prior.of(
        [
            Term(["intercept"], 3.0, np.log(size.mean())),
            Term(prediction.posterior.prior.names[1 : terms.design.main_effects], 0.05, component="sd of slopes"),
            Term(["(level)", "(middle)", "(either end)"], 0.15, component="sd of level"),
        ]
    )
    data = Data(Regression(np.column_stack([np.ones(len(rows)), frame[rows], by_level[rows]])), size, prior, "gamma")
    _, slopes, bends = np.split(updater.fit(f"spread {name}", data).mean, [1, terms.design.main_effects])
    shape = np.exp(2 * (frame @ slopes + by_level @ bends))
    return shape * prediction.posterior.dispersion / shape[prediction.answered].mean()
