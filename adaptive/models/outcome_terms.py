"""The predictors of an outcome, and their priors for an outcome of unit variance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from adaptive.models.outcome_design import OutcomeDesign
from adaptive.models.paradata import Paradata
from adaptive.models.penalised import Regression
from adaptive.models.posterior import Posterior, Prior, Term
from adaptive.models.pspp import propensity_spline
from adaptive.models.ridge import effective_weights
from adaptive.models.terms import Basis
from adaptive.models.updating import Data, Updater

FEWEST_ANSWERS = 5
_KNOTS = 8
_INTERACTING = 14  # columns whose pairs enter; the count of pairs grows with its square
_SPREAD = 1.2  # of the log scales: each may well be ten times larger or smaller than its guess


@dataclass(frozen=True)
class OutcomeTerms:
    design: OutcomeDesign
    prior: Prior
    rows: Regression | OutcomeDesign  # of the cases that answered

    @property
    def main_effects(self) -> np.ndarray:
        """Their intercept and covariates."""
        rows = self.rows
        return rows.matrix[:, : self.design.main_effects] if isinstance(rows, Regression) else rows.with_intercept

    def data(self, y: np.ndarray, *, binary: bool) -> Data:
        return Data(self.rows, y, _in_logits(self.prior) if binary else self.prior, "binary" if binary else "normal")


def can_be_modelled(answers: np.ndarray) -> bool:
    return bool(np.isfinite(answers).sum() >= FEWEST_ANSWERS and np.nanmin(answers) < np.nanmax(answers))


def _in_logits(prior: Prior) -> Prior:
    # A standard deviation of a yes-or-no answer is about two logits.
    return replace(prior, sd=2 * prior.sd)


def frame_prior(basis: Basis) -> Prior:
    """For a logistic regression on the frame's main effects."""
    return _in_logits(Prior.of(frame_terms(basis), spread=_SPREAD))


def fit_propensity(paradata: Paradata, eligibility: np.ndarray, updater: Updater) -> Posterior:
    """The chance of having responded by now, from baseline covariates alone: response itself cuts attempts short.

    Cases kept in a subsample stand for those dropped, so it is the chance had nobody been dropped.
    """
    snapshot = paradata.snapshot
    prior = Prior.of([Term(["intercept"], 3.0), *paradata.predictors.slope_terms([""])])
    weight = eligibility * effective_weights(snapshot.selection_so_far.factor)
    data = Data(Regression(paradata.with_intercept), snapshot.responded.astype(float), prior, "binary", weight)
    return updater.fit("propensity", data)


def frame_terms(basis: Basis) -> list[Term]:
    """An intercept and the basis. Each covariate's line, and its bends, earn their own freedom from the data."""
    sd = np.where(basis.is_level, 0.2, np.where(basis.is_bend, 0.035, 0.15))
    blank_number = basis.is_level & np.isin(basis.source, basis.source[~basis.is_level])
    parts = np.select([basis.is_bend, blank_number], [" bends", " blanks"], "")
    components = [f"sd of {source}{part}" for source, part in zip(basis.source.tolist(), parts.tolist(), strict=True)]
    runs = (list(run) for _, run in groupby(range(len(sd)), components.__getitem__))
    slopes = [Term([basis.names[k] for k in run], sd[run], component=components[run[0]]) for run in runs]
    return [Term(["intercept"], 3.0), *slopes]


def interacting_pairs(basis: Basis, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of columns from different covariates, among the lines and the commonest levels."""
    spread = np.round(np.einsum("ij,ij->j", covariates, covariates) / len(covariates), 3) * ~basis.is_bend
    chosen = np.sort(np.argsort(-spread, kind="stable")[: min(_INTERACTING, np.count_nonzero(spread))])
    left, right = (chosen[side] for side in np.triu_indices(len(chosen), 1))
    apart = basis.source[left] != basis.source[right]
    return left[apart], right[apart]


def respondent_terms(paradata: Paradata, eligibility: np.ndarray, updater: Updater) -> OutcomeTerms:
    """The one design that all of this wave's outcomes share."""
    pairs = interacting_pairs(paradata.predictors.basis, paradata.covariates)
    propensity = fit_propensity(paradata, eligibility, updater)
    return outcome_terms(paradata, np.flatnonzero(paradata.snapshot.responded), pairs, propensity)


def outcome_terms(
    paradata: Paradata, answered: np.ndarray, pairs: tuple[np.ndarray, np.ndarray], propensity: Posterior | None
) -> OutcomeTerms:
    """The frame's terms, their interactions, the propensity spline if there is a propensity, and the clusters."""
    basis, covariates, (left, right) = paradata.predictors.basis, paradata.covariates, pairs
    interactions = [f"{basis.names[a]}:{basis.names[b]}" for a, b in zip(left, right, strict=True)]
    terms = [*frame_terms(basis), Term(interactions, 0.025, component="sd of interactions")]
    spline = np.zeros((len(covariates), 0))
    if propensity:
        logit = covariates @ propensity.mean[1:]
        # The floor keeps a propensity that is mere noise from being stretched into a strong predictor.
        spline = propensity_spline(logit / np.hypot(logit.std(), 0.1), paradata.snapshot.responded, _KNOTS)
        spline -= spline.mean(0)
        terms.append(Term(["propensity"], 0.1, component="sd of propensity"))
        terms.append(
            Term([f"propensity knot {k + 1}" for k in range(_KNOTS)], 0.03, component="sd of propensity knots")
        )
    cluster, clusters = paradata.cluster
    terms.append(Term([f"cluster[{name}]" for name in clusters], 0.12, component="sd of clusters"))
    rest = Regression(spline, cluster if clusters else None, len(clusters))
    design = OutcomeDesign.of(paradata.with_intercept, pairs, rest)
    return OutcomeTerms(design, Prior.of(terms, spread=_SPREAD), design.take(answered))
