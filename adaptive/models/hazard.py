"""The response model: a discrete-time hazard for each stage of an attempt, updated as the records come in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.history import REACHED, History, Ledger
from adaptive.models.attempt_design import AttemptDesign, Factor
from adaptive.models.penalised import expit, fit
from adaptive.models.posterior import Posterior, Prior, Term, starting_point
from adaptive.models.predictors import APPOINTMENT, CONTACT, INELIGIBLE, INTERVIEW, REFUSAL, Predictors, Stage
from adaptive.models.terms import MOST_LEVELS, Basis
from adaptive.settings import Settings


@dataclass(frozen=True)
class StageData:
    """All that defines one stage's posterior: y ~ Bernoulli(expit(design b)) ^ weight, and b ~ prior."""

    stage: Stage
    design: AttemptDesign
    y: np.ndarray
    weight: np.ndarray
    prior: Prior


@dataclass(frozen=True)
class Evidence:
    """A wave's records, arranged for the models."""

    snapshot: Snapshot
    settings: Settings
    predictors: Predictors
    covariates: np.ndarray  # the basis, a row a case
    ledger: Ledger

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings) -> Evidence:
        frame = model_frame(snapshot, settings)
        basis = Basis.learn(frame)
        ledger = Ledger(Attempts.of(snapshot, settings), snapshot.size, len(settings.modes))
        return cls(snapshot, settings, Predictors(settings, basis), basis.matrix(frame), ledger)

    @property
    def attempts(self) -> Attempts:
        return self.ledger.attempts

    @cached_property
    def cluster(self) -> tuple[np.ndarray, list[str]]:
        """Each case's cluster (-1 for none) and the clusters' names. Very many strata are treated as clusters."""
        cases = self.snapshot.records.cases
        levels = cases["cluster"].array
        if not len(levels.categories) and len(cases["stratum"].array.categories) > MOST_LEVELS:
            levels = cases["stratum"].array
        return levels.codes.astype(np.intp), [str(name) for name in levels.categories.tolist()]

    @cached_property
    def at_risk(self) -> np.ndarray:
        """Attempts with a known result, on a case that had not yet been interviewed."""
        made = self.attempts
        interviews = np.cumsum(made.result == Disposition.INTERVIEW) - (made.result == Disposition.INTERVIEW)
        first_row = (self.ledger.ends - self.ledger.count)[made.case]
        return (interviews == interviews[first_row]) & (made.outcome != Disposition.UNKNOWN)

    @cached_property
    def usual_gap(self) -> int:
        """The median band of days between a case's attempts."""
        past = self.ledger.past
        counts = np.bincount(past.gap[past.last != Disposition.UNTOUCHED], minlength=2)
        counts[1] += 1
        return int(np.searchsorted(np.cumsum(counts), counts.sum() / 2))

    @cached_property
    def _histories(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        distinct, pattern = self.ledger.past.distinct()
        return self.predictors.features(distinct), self.predictors.context(distinct), pattern

    def design(self, stage: Stage, rows: np.ndarray) -> AttemptDesign:
        features, context, pattern = self._histories
        loading, known, _ = self.predictors.loading(stage)
        case = self.attempts.case[rows]
        levels = {"interviewer": self.attempts.interviewer[rows], "cluster": self.cluster[0][case]}
        narrow, wide = (Factor(levels[kind] % (len(names) + 1), len(names)) for kind, names in self.factors(stage))
        return AttemptDesign(features, context, self.covariates, loading, known, case, pattern[rows], narrow, wide)

    def factors(self, stage: Stage) -> list[tuple[str, list[str]]]:
        """The random intercepts and their levels, in the order of their coefficients."""
        both = [("interviewer", self.attempts.interviewers), ("cluster", self.cluster[1] if stage.detailed else [])]
        return sorted(both, key=lambda factor: len(factor[1]))

    def stages(self) -> list[StageData]:
        outcome, classes = self.attempts.outcome, self.settings.dispositions
        ends = [Disposition[name.upper()] for name in self.settings.closes]
        reached = REACHED[outcome]
        undecided, stages = self.at_risk, []
        steps = [
            (INELIGIBLE, outcome == Disposition.INELIGIBLE, bool(classes.get("ineligible"))),
            (CONTACT, reached, True),
            (INTERVIEW, outcome == Disposition.INTERVIEW, True),
            (REFUSAL, np.isin(outcome, ends), True),
            (APPOINTMENT, outcome == Disposition.APPOINTMENT, bool(classes.get("appointment"))),
        ]
        for stage, event, possible in steps:
            if possible:
                rows = np.flatnonzero(undecided)
                weight = self.attempts.matured[rows] if stage is CONTACT else np.ones(len(rows))
                data = self.design(stage, rows), event[rows].astype(float), weight, self._prior(stage)
                stages.append(StageData(stage, *data))
            undecided = undecided & (event if stage is CONTACT else ~event)
        return stages

    def _prior(self, stage: Stage) -> Prior:
        slopes = self.predictors.slope_terms(self.predictors.loading(stage)[2])
        effects = [
            Term([f"{kind}[{name}]" for name in names], 0.25, component=f"sd of {kind}s")
            for kind, names in self.factors(stage)
        ]
        return Prior.of([*self.predictors.history_terms(stage), *slopes, *effects])


def model_frame(snapshot: Snapshot, settings: Settings) -> pd.DataFrame:
    """The covariates, with the design's strata and weights where they add something."""
    records, design = snapshot.records, {}
    strata = records.cases["stratum"].array
    if 1 < len(strata.categories) <= MOST_LEVELS and settings.frame.stratum not in records.covariates:
        design["(stratum)"] = strata
    typical = np.zeros(len(strata.categories))
    typical[strata.codes] = snapshot.weight
    if len(typical) > MOST_LEVELS or not np.allclose(typical[strata.codes], snapshot.weight):
        design["(weight)"] = snapshot.weight
    return records.covariates.assign(**design) if design else records.covariates.set_axis(records.cases.index)


@dataclass(frozen=True)
class Hazard:
    evidence: Evidence
    data: dict[Stage, StageData]
    posteriors: dict[Stage, Posterior]

    def saved(self) -> dict[str, np.ndarray]:
        return {key: array for stage, post in self.posteriors.items() for key, array in post.saved(stage.name).items()}

    def coefficients(self, rng: np.random.Generator | None = None, draws: int = 1) -> dict[Stage, np.ndarray]:
        """Posterior draws, one a column; without `rng`, the posterior mean as the only column."""
        return {s: p.mean[:, None] if rng is None else p.draws(rng, draws) for s, p in self.posteriors.items()}

    def fitted(self, rows: np.ndarray, stage: Stage) -> np.ndarray:
        """A stage's fitted chance for past attempts, whether or not they reached it."""
        if stage not in self.posteriors:
            return np.zeros(len(rows))
        return expit(self.evidence.design(stage, rows).linear(self.posteriors[stage].mean))

    def history_logit(self, stage: Stage, coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        return features @ self.data[stage].design.split(coefficients)[0]

    def case_logit(self, stage: Stage, coefficients: np.ndarray, case: np.ndarray) -> np.ndarray:
        """The part of the logit that belongs to the case, as cases x contexts x draws.

        The interviewer is taken to be the one who had the case last.
        """
        evidence, design = self.evidence, self.data[stage].design
        _, slopes, *effects = design.split(coefficients)
        (contexts, blocks), draws = design.loading.shape, coefficients.shape[1]
        columns = design.known.shape[1]
        by_context = np.einsum("cb,bpd,cp->pcd", design.loading, slopes.reshape(blocks, columns, draws), design.known)
        logit = (evidence.covariates[case] @ by_context.reshape(columns, contexts * draws)).reshape(
            len(case), contexts, draws
        )
        levels = {"interviewer": self._last_interviewer, "cluster": evidence.cluster[0]}
        for (kind, names), effect in zip(evidence.factors(stage), effects, strict=True):
            if names:
                logit += np.vstack([effect, np.zeros(draws)])[levels[kind][case]][:, None]
        return logit

    def chances(
        self, case: np.ndarray, history: History, coefficients: dict[Stage, np.ndarray] | None = None
    ) -> dict[Stage, np.ndarray]:
        """Each stage's chance, given that the earlier ones left the attempt undecided, as attempts x draws."""
        distinct, pattern = history.distinct()
        features, context = self.evidence.predictors.features(distinct), self.evidence.predictors.context(distinct)
        return {
            stage: expit(
                self.history_logit(stage, values, features)[pattern]
                + self.case_logit(stage, values, case)[np.arange(len(case)), context[pattern]]
            )
            for stage, values in (coefficients or self.coefficients()).items()
        }

    @cached_property
    def eligibility(self) -> np.ndarray:
        """Each case's chance of being eligible: for one not yet reached, that contact comes before a void address."""
        snapshot, ledger = self.evidence.snapshot, self.evidence.ledger
        eligible = (snapshot.status != Disposition.INELIGIBLE).astype(float)
        if INELIGIBLE in self.posteriors and not eligible.all():
            reached = REACHED[snapshot.status]
            reached[ledger.attempts.case[REACHED[ledger.attempts.result]]] = True
            case = np.flatnonzero(~reached & (eligible > 0))
            # Judged by the mode that finds most void addresses: a letter seldom does.
            finder = np.bincount(ledger.attempts.mode[ledger.attempts.outcome == Disposition.INELIGIBLE], minlength=1)
            mode, window = np.full(len(case), finder.argmax()), np.full(len(case), -1)
            history = replace(ledger.next(case, mode, window, 0), gap=np.full(len(case), self.evidence.usual_gap))
            chance = self.chances(case, history)
            void = chance[INELIGIBLE][:, 0]
            eligible[case] = 1 - void / (void + (1 - void) * chance[CONTACT][:, 0])
        return eligible

    @cached_property
    def _last_interviewer(self) -> np.ndarray:
        return self.evidence.ledger.latest(self.evidence.attempts.interviewer, -1)


def fit_hazard(
    evidence: Evidence,
    previous_fit: dict[str, np.ndarray] | None = None,
    *,
    inform: Callable[[StageData, np.ndarray], StageData] | None = None,
) -> Hazard:
    """Update each stage's posterior.

    The last posterior only starts the search, which runs over all the records. Late and corrected records
    therefore simply count, and the result is the same whatever the order in which they arrived.
    `inform` may add to a stage's prior what is known from elsewhere.
    """
    data, posteriors = {}, {}
    for stage in evidence.stages():
        start = starting_point(stage.prior, previous_fit, stage.stage.name)
        data[stage.stage] = stage = inform(stage, start) if inform else stage
        posteriors[stage.stage] = fit(stage.design, stage.y, stage.prior, "binary", weight=stage.weight, start=start)
    return Hazard(evidence, data, posteriors)
