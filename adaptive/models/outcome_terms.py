"""The predictors of an outcome, and their priors for an outcome of unit variance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaptive.models.hazard import Evidence
from adaptive.models.penalised import Regression, fit
from adaptive.models.posterior import Posterior, Prior, Term, starting_point
from adaptive.models.pspp import propensity_spline
from adaptive.models.terms import Basis

_KNOTS = 8
_INTERACTING = 14  # columns whose pairs enter; the count of pairs grows with its square
_SPREAD = 1.2  # of the log scales: each may well be ten times larger or smaller than its guess


@dataclass(frozen=True)
class OutcomeTerms:
    design: Regression
    terms: list[Term]
    main_effects: int  # the leading columns: an intercept and the basis

    def prior(self, *, binary: bool) -> Prior:
        # A standard deviation of a yes-or-no answer is about two logits.
        return Prior.of([replace(term, sd=term.sd * (2 if binary else 1)) for term in self.terms], spread=_SPREAD)


def fit_propensity(
    evidence: Evidence, eligibility: np.ndarray, previous_fit: dict[str, np.ndarray] | None
) -> Posterior:
    """The chance of having responded by now, from baseline covariates alone: response itself cuts attempts short."""
    basis = evidence.predictors.basis
    prior = Prior.of([Term(["intercept"], 3.0), *evidence.predictors.slope_terms([""])])
    design = Regression(
        np.column_stack([np.ones(len(eligibility)), evidence.covariates]).reshape(-1, len(basis.names) + 1)
    )
    responded = evidence.snapshot.responded.astype(float)
    start = starting_point(prior, previous_fit, "propensity")
    return fit(design, responded, prior, "binary", weight=eligibility, start=start)


def frame_terms(basis: Basis) -> list[Term]:
    """An intercept and the basis. Each covariate's line, and its bends, earn their own freedom from the data."""
    sd = np.where(basis.is_level, 0.2, np.where(basis.is_bend, 0.035, 0.15))
    slopes = [
        Term([name], size, component=f"sd of {source}{' bends' if bend else ''}")
        for name, size, source, bend in zip(basis.names, sd, basis.source, basis.is_bend, strict=True)
    ]
    return [Term(["intercept"], 3.0), *slopes]


def interacting_pairs(basis: Basis, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of columns from different covariates, among the lines and the commonest levels."""
    spread = np.round(np.einsum("ij,ij->j", covariates, covariates) / len(covariates), 3) * ~basis.is_bend
    chosen = np.sort(np.argsort(-spread, kind="stable")[: min(_INTERACTING, np.count_nonzero(spread))])
    left, right = (chosen[side] for side in np.triu_indices(len(chosen), 1))
    apart = basis.source[left] != basis.source[right]
    return left[apart], right[apart]


def outcome_terms(evidence: Evidence, propensity: Posterior) -> OutcomeTerms:
    basis, covariates = evidence.predictors.basis, evidence.covariates
    left, right = interacting_pairs(basis, covariates)
    logit = covariates @ propensity.mean[1:]
    # The floor keeps a propensity that is mere noise from being stretched into a strong predictor.
    spline = propensity_spline(logit / np.hypot(logit.std(), 0.1), evidence.snapshot.responded, _KNOTS)
    spline -= spline.mean(0)
    terms = [
        *frame_terms(basis),
        Term(
            [f"{basis.names[a]}:{basis.names[b]}" for a, b in zip(left, right, strict=True)],
            0.025,
            component="sd of interactions",
        ),
        Term(["propensity"], 0.1, component="sd of propensity"),
        Term([f"propensity knot {k + 1}" for k in range(_KNOTS)], 0.03, component="sd of propensity knots"),
    ]
    main = 1 + covariates.shape[1]
    matrix = np.ones((len(covariates), main + len(left) + spline.shape[1]))
    matrix[:, 1:main], matrix[:, main + len(left) :] = covariates, spline
    for start in range(0, len(matrix), 4096):
        part = np.clip(covariates[start : start + 4096], -3, 3)
        matrix[start : start + 4096, main : main + len(left)] = part[:, left] * part[:, right]
    cluster, clusters = evidence.cluster
    terms.append(Term([f"cluster[{name}]" for name in clusters], 0.12, component="sd of clusters"))
    return OutcomeTerms(Regression(matrix, cluster if clusters else None, len(clusters)), terms, main)
