"""Fit every outcome's model to the answers so far."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.models.assumptions import Verdict, weigh
from adaptive.models.callback_strata import AddedTerms, readiness
from adaptive.models.hazard import Hazard
from adaptive.models.outcome_terms import OutcomeTerms, outcome_terms
from adaptive.models.penalised import Regression, fit
from adaptive.models.posterior import Posterior, Prior, Term, starting_point
from adaptive.models.pspp import Prediction

FEWEST_ANSWERS = 5


@dataclass(frozen=True)
class OutcomeFit:
    """One outcome's regression. A continuous answer is `centre + scale * y`; a binary one has centre 0 and scale 1."""

    name: str
    centre: float
    scale: float
    prediction: Prediction
    residual_variance: np.ndarray  # of every case, on the scale of y
    spread: Posterior | None  # the model behind it, for a continuous outcome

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
        return [AddedTerms.of(outcome.prediction, columns, removed) for outcome in self.fits.values()]

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        if not self.fits:
            return {}
        settings = self.hazard.evidence.settings
        anchor = None if settings.anchor_mode is None else list(settings.modes).index(settings.anchor_mode)
        verdicts = weigh(self.added_terms, anchor, mode_effect=settings.plan.mode_effect)
        return dict(zip(self.fits, verdicts, strict=True))

    def saved(self) -> dict[str, np.ndarray]:
        posteriors: dict[str, Posterior | None] = {"propensity": self.propensity}
        for name, outcome in self.fits.items():
            posteriors |= {f"outcome {name}": outcome.prediction.posterior, f"spread {name}": outcome.spread}
        return {key: array for label, post in posteriors.items() if post for key, array in post.saved(label).items()}


def fit_outcomes(hazard: Hazard, propensity: Posterior, previous_fit: dict[str, np.ndarray] | None = None) -> Outcomes:
    evidence = hazard.evidence
    snapshot, settings = evidence.snapshot, evidence.settings
    weight = snapshot.weight * hazard.eligibility
    weight = weight / (weight.sum() or 1.0)
    usable = {
        name: answers
        for name, answers in snapshot.answers.items()
        if np.isfinite(answers).sum() >= FEWEST_ANSWERS and np.nanmin(answers) < np.nanmax(answers)
    }
    if not usable:
        return Outcomes(hazard, weight, propensity, {})
    terms = outcome_terms(evidence, propensity)
    # Outcomes that the same people answered share one copy of their rows.
    respondents = np.flatnonzero(snapshot.responded)
    shared = terms.design.take(respondents)
    fits = {}
    for name, answers in usable.items():
        answered = np.flatnonzero(np.isfinite(answers))
        rows = shared if len(answered) == len(respondents) else terms.design.take(answered)
        binary = settings.outcomes[name].kind == "binary"
        fits[name] = _fit_outcome(name, answers[answered], answered, rows, terms, weight, binary, previous_fit)
    return Outcomes(hazard, weight, propensity, fits)


def _fit_outcome(
    name: str,
    answers: np.ndarray,
    answered: np.ndarray,
    rows: Regression,
    terms: OutcomeTerms,
    weight: np.ndarray,
    binary: bool,
    previous_fit: dict[str, np.ndarray] | None,
) -> OutcomeFit:
    centre, scale = (0.0, 1.0) if binary else (float(answers.mean()), float(answers.std()))
    y, prior = (answers - centre) / scale, terms.prior(binary=binary)
    start = starting_point(prior, previous_fit, f"outcome {name}")
    posterior = fit(rows, y, prior, "binary" if binary else "normal", start=start)
    prediction = Prediction(terms.design, answered, rows, y, posterior, binary, weight)
    if binary:
        return OutcomeFit(name, centre, scale, prediction, prediction.expected * (1 - prediction.expected), None)
    return OutcomeFit(name, centre, scale, prediction, *_residual_variance(prediction, terms))


def _residual_variance(prediction: Prediction, terms: OutcomeTerms) -> tuple[np.ndarray, Posterior]:
    """Model the size of the residuals, not their squares, which a few large answers would rule."""
    level = prediction.expected - prediction.mean
    level = np.clip(level / np.hypot(level.std(), 0.05), -4, 4)
    frame = terms.design.matrix[:, : terms.main_effects]
    design = Regression(np.column_stack([frame, level, np.tanh(level), np.abs(level)]))
    size = np.abs(prediction.residual) + 1e-9
    prior = Prior.of(
        [
            Term(["intercept"], 3.0, np.log(size.mean())),
            Term([f"column {k}" for k in range(1, terms.main_effects)], 0.05, component="sd of slopes"),
            Term(["level", "middle", "either end"], 0.15, component="sd of level"),
        ]
    )
    spread = fit(design.take(prediction.answered), size, prior, "gamma", tolerance=0.02)
    shape = np.exp(2 * design.linear(spread.mean))
    return shape * prediction.posterior.dispersion / shape[prediction.answered].mean(), spread
