"""Models, then indicators, then a policy, then the rules."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter

import numpy as np
import pandas as pd

from adaptive.estimation import FittedModels, estimates_of
from adaptive.estimation.business import size_response
from adaptive.estimation.mode_means import response_modes
from adaptive.estimation.periods import with_periods
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.published import pooled, published
from adaptive.indicators import monitor
from adaptive.indicators.follow_through import AdviceGiven, follow_through
from adaptive.indicators.stages import stage_rates
from adaptive.models.team import Pace
from adaptive.models.threads import meanwhile, one_blas_thread
from adaptive.models.updating import Updater
from adaptive.planning.actions import action_table, proposals
from adaptive.planning.advice import advice
from adaptive.planning.aims import StudyPolicy
from adaptive.planning.compliance import compliance
from adaptive.planning.day_list import DayList, today
from adaptive.planning.field_plan import FieldPlan, make_plan
from adaptive.planning.forecast import expected_today, headline_forecast
from adaptive.planning.later_samples import with_later_samples
from adaptive.planning.mailings import mailing_plan
from adaptive.planning.next_attempts import next_attempts
from adaptive.planning.periods import for_the_released
from adaptive.records import by_case_id
from adaptive.results.estimates import Estimates
from adaptive.results.indicators import Indicators
from adaptive.results.review import Review
from adaptive.review.gathering import WorkDone, accounts, exhibits
from adaptive.settings import Settings
from policies import Policy

Fit = dict[str, np.ndarray]


@dataclass(frozen=True)
class Recommendation:
    """The day's actions and what lies behind them, with nothing that only describes the survey."""

    models: FittedModels
    planned: FieldPlan
    day_list: DayList
    proposals: pd.DataFrame  # a table of DECISION_COLUMNS

    @classmethod
    def of(cls, models: FittedModels, policy: Policy | None, *, foresee: bool) -> Recommendation:
        planned = make_plan(models, policy, foresee=foresee)
        now = today(planned)
        return cls(models, planned, now, proposals(planned, now))

    @cached_property
    def actions(self) -> pd.DataFrame:
        return action_table(self.models.hazard, self.planned, self.day_list)

    @property
    def snapshot(self) -> Snapshot:
        return self.models.snapshot

    @property
    def posterior(self) -> Fit:
        return self.models.updater.saved


@one_blas_thread()
def recommend(
    snapshot: Snapshot, settings: Settings, previous_fit: Fit | None = None, *, policy: Policy | None = None
) -> Recommendation:
    """The actions and proposals that `decide` gives, in a fraction of its time."""
    return Recommendation.of(_fit_to_plan(snapshot, settings, previous_fit), policy, foresee=False)


@one_blas_thread()
def decide(
    snapshot: Snapshot,
    settings: Settings,
    previous_fit: Fit | None = None,
    *,
    policy: Policy | None = None,
    given: AdviceGiven | None = None,
) -> Review:
    """Review a snapshot. `previous_fit`, an earlier review's posterior, saves time and changes no result.

    The advice last `given` shows whether the team follows it, and so which forecast to lead with.
    """
    seconds: dict[str, float] = {}
    watch_rng, rng = np.random.default_rng([settings.seed, snapshot.as_of.toordinal()]).spawn(2)

    @_timed(seconds, "indicators")
    def watch() -> tuple[Indicators, list[str]]:
        return monitor(pooled(snapshot, settings), settings, rng=watch_rng)

    with meanwhile(watch, cases=snapshot.size) as watched, _timed(seconds, "models"):
        models = estimator = _fit_to_plan(snapshot, settings, previous_fit)
        if settings.periods or settings.has_roster:
            estimator = fit_models(snapshot, settings, previous_fit)
    indicators, indicator_notices = watched.result()

    @_timed(seconds, "estimates")
    def describe() -> tuple[WorkDone, Estimates]:
        return WorkDone.of(models.paradata), with_periods(estimates_of(estimator), estimator, snapshot)

    with meanwhile(describe, cases=snapshot.size) as described, _timed(seconds, "plan"):
        made = Recommendation.of(models, policy, foresee=True)
        planned, actions = made.planned, made.actions
        followed = follow_through(given.actions, given.day, snapshot, settings) if given else None
        standing, unmet = compliance(models, planned, made.day_list)
        alternatives = next_attempts(models.hazard, planned, made.day_list)
        mailings, unrecorded = mailing_plan(planned, models.hazard.pending)
    done, estimates = described.result()

    with _timed(seconds, "forecast"):
        pace = Pace.of(models.paradata)
        advised, missed = advice(
            StudyPolicy(models), planned, actions, estimates, headline_forecast(pace, followed), rng
        )
        advised, periods = with_later_samples(advised, models, planned, settings)
    with _timed(seconds, "exhibits"):
        error, last_review = advised.forecast.plan.error, given.day if given else None
        shown = exhibits(models, estimator, done, planned, made.proposals, error, followed or [], last_review)
        by_size, to_check = size_response(estimator)
    return Review(
        as_of=snapshot.as_of,
        revision=snapshot.records.revision,
        accounts=accounts(
            snapshot, settings, planned, made.day_list, expected_today(actions, settings, pace, followed)
        ),
        estimation=estimates,
        indicators=indicators,
        compliance=standing,
        advice=advised,
        exhibits=shown,
        borrowing=models.updater.powers,
        notices=[
            *snapshot.records.notices,
            *unrecorded,
            *to_check,
            *estimates.notices,
            *indicator_notices,
            *unmet,
            *missed,
        ],
        seconds=seconds,
        size_response=by_size,
        mailings=mailings,
        response_modes=response_modes(estimator),
        stages=stage_rates(snapshot, settings),
        periods=periods,
        settings=settings,
        actions=actions,
        proposals=by_case_id(made.proposals, snapshot.frame_ids),
        next_attempts=alternatives,
        posterior=made.posterior,
    )


@one_blas_thread()
def estimate(snapshot: Snapshot, settings: Settings, previous_fit: Fit | None = None) -> Estimates:
    """The estimates alone."""
    estimates = estimates_of(models := fit_models(snapshot, settings, previous_fit))
    estimates = with_periods(estimates, models, snapshot)
    return replace(estimates, notices=(*snapshot.records.notices, *size_response(models)[1], *estimates.notices))


@one_blas_thread()
def fit_models(snapshot: Snapshot, settings: Settings, previous_fit: Fit | None = None) -> FittedModels:
    """The response and outcome models alone, of the pooled periods and by person where the study has those."""
    return FittedModels.of(published(snapshot, settings), settings, Updater(previous_fit))


def _fit_to_plan(snapshot: Snapshot, settings: Settings, previous_fit: Fit | None) -> FittedModels:
    """The same models, of every case that is out, and by household."""
    return FittedModels.of(snapshot, for_the_released(snapshot, settings), Updater(previous_fit))


@contextmanager
def _timed(seconds: dict[str, float], step: str) -> Iterator[None]:
    began = perf_counter()
    yield
    seconds[step] = round(perf_counter() - began, 4)
