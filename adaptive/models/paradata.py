"""A wave's records, arranged for the models."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.history import REACHED, CallHistory
from adaptive.fieldwork.prices import Prices
from adaptive.fieldwork.treatments import Treated
from adaptive.models.attempt_design import AttemptDesign, Factor
from adaptive.models.effort import Effort
from adaptive.models.first_contacts import reachability
from adaptive.models.pieces import with_unsent_pieces
from adaptive.models.posterior import Prior, Term
from adaptive.models.predictors import (
    CONTACT,
    DEAD_END,
    INELIGIBLE,
    OF_THE_SCREENER,
    Predictors,
    Stage,
)
from adaptive.models.ridge import Ridge, ridge_penalty
from adaptive.models.screening import with_predicted_persons
from adaptive.models.sizes import SizeMeasure, size_measures
from adaptive.models.terms import MOST_LEVELS, Basis
from adaptive.models.threads import meanwhile
from adaptive.models.updating import Data
from adaptive.settings import Settings

_ENOUGH_FOR_BLANKS = 8000  # cases


@dataclass(frozen=True)
class StageData:
    """All that defines one stage's posterior. Its rows are large, so they are laid out only when asked for."""

    stage: Stage
    paradata: Paradata
    among: np.ndarray  # which attempts reach the stage
    event: np.ndarray  # which of them it decides
    prior: Prior
    layout: AttemptDesign  # of the coefficients; it has no rows

    def data(self) -> Data:
        """y ~ Bernoulli(expit(design b)) ^ weight, and b ~ prior."""
        rows = np.flatnonzero(self.among)
        weight = self.paradata.call_history.exposure[rows] if self.stage is CONTACT else np.ones(len(rows))
        return Data(
            self.paradata.design(self.stage, rows), self.event[rows].astype(float), self.prior, "binary", weight
        )


@dataclass(frozen=True)
class Paradata:
    snapshot: Snapshot
    settings: Settings
    predictors: Predictors
    with_intercept: np.ndarray  # a row a case: 1, then the basis
    call_history: CallHistory

    @classmethod
    def of(cls, snapshot: Snapshot, settings: Settings, like: Paradata | None = None) -> Paradata:
        """`like` holds the same sample on another day. Its columns serve again, unless fieldwork adds to them."""

        def columns() -> tuple[Basis, np.ndarray]:
            if like and not (settings.frame.observed or settings.persons):
                return like.predictors.basis, like.with_intercept
            basis = Basis.learn(frame := model_frame(snapshot, settings))
            return basis, basis_columns(basis, frame, snapshot, settings)

        with meanwhile(columns, cases=snapshot.size) as made:
            call_history = CallHistory(
                Attempts.of(snapshot, settings), snapshot.size, len(settings.modes), Treated.of(snapshot, settings)
            )
            reachable = reachability(call_history, settings, snapshot)
        basis, matrix = made.result()
        predictors = Predictors(settings, basis, reachable)
        if settings.persons:
            matrix[:, 1:] = with_predicted_persons(matrix[:, 1:], basis, call_history, snapshot, settings)
        return cls(snapshot, settings, predictors, matrix, call_history)

    @property
    def attempts(self) -> Attempts:
        return self.call_history.attempts

    @cached_property
    def prices(self) -> Prices:
        return Prices.of(self.snapshot, self.settings, self.attempts)

    @cached_property
    def sizes(self) -> dict[str, SizeMeasure]:
        return size_measures(self.snapshot, self.settings)

    @cached_property
    def comparable_answers(self) -> dict[str, np.ndarray]:
        """The answers; for an outcome with a size measure, as a unit of average size would have given them."""
        answers = self.snapshot.answers
        return {**answers, **{name: answers[name] / size.relative for name, size in self.sizes.items()}}

    @cached_property
    def spreads(self) -> dict[str, float]:
        """The standard deviation of each outcome's comparable answers."""
        given = {name: answers[np.isfinite(answers)] for name, answers in self.comparable_answers.items()}
        return {name: float(answers.std()) if len(answers) else np.nan for name, answers in given.items()}

    @cached_property
    def effort(self) -> Effort:
        return Effort.of(self.attempts, self.at_risk, self.snapshot.responded, len(self.settings.mailings))

    @property
    def covariates(self) -> np.ndarray:
        return self.with_intercept[:, 1:]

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
        first_row = (self.call_history.ends - self.call_history.count)[made.case]
        return (interviews == interviews[first_row]) & (made.outcome != Disposition.UNKNOWN)

    @cached_property
    def usual_gap(self) -> int:
        """The median band of days between a case's attempts."""
        past = self.call_history.past
        counts = np.bincount(past.gap[past.last != Disposition.UNTOUCHED], minlength=2)
        counts[1] += 1
        return int(np.searchsorted(np.cumsum(counts), counts.sum() / 2))

    @cached_property
    def _histories(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        distinct, pattern = self.call_history.past.distinct()
        return self.predictors.features(distinct), self.predictors.context(distinct), pattern

    def design(self, stage: Stage, rows: np.ndarray) -> AttemptDesign:
        features, context, pattern = self._histories
        loading, known, _ = self.predictors.loading(stage)
        case = self.attempts.case[rows]
        levels = {"interviewer": (self.attempts.interviewer, rows), "cluster": (self.cluster[0], case)}
        narrow, wide = (Factor.of(*levels[kind], len(names)) for kind, names in self.factors(stage))
        # A block of attempts needs only its own cases' covariates.
        first, last = (case.min(), case.max()) if len(case) else (0, -1)
        own, case = self.with_intercept[first : last + 1], case - first
        return AttemptDesign(features, context, own, loading, known, case, pattern[rows], narrow, wide)

    def factors(self, stage: Stage) -> list[tuple[str, list[str]]]:
        """The random intercepts and their levels, in the order of their coefficients."""
        both = [("interviewer", self.attempts.interviewers), ("cluster", self.cluster[1] if stage.detailed else [])]
        return sorted(both, key=lambda factor: len(factor[1]))

    def stages(self) -> list[StageData]:
        outcome, classes = self.attempts.outcome, self.settings.dispositions
        ends = [Disposition[name.upper()] for name in self.settings.closes if classes.get(name)]
        ends += [Disposition.OPT_OUT] * bool(classes.get("opt_out"))
        dead_ends = [end for end in ends if not REACHED[end] and end != Disposition.INELIGIBLE]
        others = [end for end in ends if REACHED[end] and end not in (Disposition.INTERVIEW, Disposition.REFUSAL)]
        stages: list[StageData] = []

        def rest(stage: Stage, among: np.ndarray, event: np.ndarray, *, possible: object = True) -> np.ndarray:
            """Add the stage, and give the attempts that it leaves undecided."""
            if possible:
                layout = self.design(stage, np.zeros(0, np.intp))
                stages.append(StageData(stage, self, among, event, self._prior(stage), layout))
            return among & ~event

        eligible = rest(INELIGIBLE, self.at_risk, outcome == Disposition.INELIGIBLE, possible=classes.get("ineligible"))
        missed = rest(CONTACT, eligible, REACHED[outcome])
        rest(DEAD_END, missed, np.isin(outcome, dead_ends), possible=dead_ends)

        def once_reached(among: np.ndarray, done: np.ndarray, own: dict[Stage, Stage]) -> None:
            interview, refusal, closed, booked = (own.get(each, each) for each in OF_THE_SCREENER)
            undecided = rest(refusal, rest(interview, among, done), outcome == Disposition.REFUSAL)
            undecided = rest(closed, undecided, np.isin(outcome, others), possible=others)
            rest(booked, undecided, outcome == Disposition.APPOINTMENT, possible=classes.get("appointment"))

        reached, won = eligible & ~missed, outcome == Disposition.INTERVIEW
        if (screened := self.attempts.screened) is not None:
            once_reached(reached & ~self.call_history.past.screened, screened | won, OF_THE_SCREENER)
            reached = reached & (screened | won)
        once_reached(reached, won, {})
        return stages

    def _prior(self, stage: Stage) -> Prior:
        slopes = self.predictors.slope_terms(self.predictors.loading(stage)[2])
        effects = [
            Term([f"{kind}[{name}]" for name in names], 0.25, component=f"sd of {kind}s")
            for kind, names in self.factors(stage)
        ]
        prior = Prior.of([*self.predictors.history_terms(stage), *slopes, *effects], spread=0.7)
        mailed = stage is CONTACT and self.settings.mailings
        return with_unsent_pieces(prior, self.attempts, self.settings) if mailed else prior


def basis_columns(basis: Basis, frame: pd.DataFrame, snapshot: Snapshot, settings: Settings) -> np.ndarray:
    """An intercept and the basis. An unvisited case is average in what is seen at the door: its blank says nothing."""
    whole = basis.matrix(frame)
    matrix, observed = whole[:, 1:], np.isin(basis.source, settings.frame.observed)
    _predict_blanks(matrix, basis, frame, (*settings.frame.observed, *settings.person_covariates))
    if observed.any():
        seen = snapshot.status != Disposition.UNTOUCHED
        known = matrix[:, observed]
        matrix[:, observed] = (known - known[seen].sum(0) / max(seen.sum(), 1)) * seen[:, None]
    return whole


def _predict_blanks(matrix: np.ndarray, basis: Basis, frame: pd.DataFrame, observed: tuple[str, ...]) -> None:
    """Put a blank number at its prediction from the complete covariates, and not at the average.

    Otherwise a strong covariate, such as last wave's answer, would leave the others nothing to say where it is blank.
    """
    numbers = [name for name in basis.names if name in frame and pd.api.types.is_numeric_dtype(frame[name])]
    partial = [name for name in numbers if name not in observed and frame[name].isna().any()]
    complete = np.flatnonzero(~np.isin(basis.source, [*partial, *observed]))
    for name in partial if len(complete) else ():
        blank, line = frame[name].isna().to_numpy(), basis.names.index(name)
        rows = np.flatnonzero(~blank)[:: 1 + len(blank) // _ENOUGH_FOR_BLANKS]
        given = np.column_stack([np.ones(len(rows)), matrix[np.ix_(rows, complete)]])
        slopes = Ridge.of(given, np.ones(len(rows)), ridge_penalty(basis)[complete]).coefficients(matrix[rows, line])
        matrix[blank, line] = slopes[0] + matrix[np.ix_(blank, complete)] @ slopes[1:]


def model_frame(snapshot: Snapshot, settings: Settings) -> pd.DataFrame:
    """The covariates, with the design's strata and weights where they add something."""
    records, design = snapshot.records, {}
    strata = records.cases["stratum"].array
    if 1 < len(strata.categories) <= MOST_LEVELS and settings.frame.stratum not in records.covariates:
        design["(stratum)"] = strata
    typical = np.zeros(len(strata.categories))
    typical[strata.codes] = snapshot.base_weight
    if len(typical) > MOST_LEVELS or not np.allclose(typical[strata.codes], snapshot.base_weight):
        design["(weight)"] = snapshot.base_weight
    if records.person_covariates is not None:
        design |= dict(records.person_covariates.items())
    return records.covariates.assign(**design) if design else records.covariates.set_axis(records.cases.index)
