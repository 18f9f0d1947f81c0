"""A review's counts, and the statistics that only its pages show."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from adaptive.dispositions import NAMES
from adaptive.estimation import FittedModels
from adaptive.estimation.trend import trends
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.costs import Charges
from adaptive.indicators import accounting, effort
from adaptive.indicators.composition import composition
from adaptive.indicators.interviewers import compare_interviewers
from adaptive.models.paradata import Paradata
from adaptive.planning.cost_error import cost_error_frontier
from adaptive.planning.day_list import DayList
from adaptive.planning.field_plan import FieldPlan
from adaptive.planning.proposal_effects import proposal_effects
from adaptive.planning.reasons import ACTIONS, ATTEMPT
from adaptive.results.exhibits import CallingTimes, Exhibits, FollowThrough, Returns, RunningTotals, WorkLeft
from adaptive.results.review import Accounts, Counts, DaysWork, DrawProposed
from adaptive.settings import Settings


def accounts(
    snapshot: Snapshot, settings: Settings, planned: FieldPlan, now: DayList, expected: dict[str, float]
) -> Accounts:
    draw = planned.draw
    modes = _counted(list(settings.modes), now.mode[now.action == ATTEMPT])
    drawn = None
    if draw:
        drawn = DrawProposed(
            ", ".join(np.unique(draw.phases)), len(draw.case), draw.kept.sum(), draw.probability.mean()
        )
    return Accounts(
        counts=Counts(snapshot.size, len(snapshot.records.calls), int(snapshot.responded.sum())),
        status=_counted(list(NAMES), snapshot.status),
        spent=planned.situation.spent,
        budget=settings.budget,
        actions=_counted(list(ACTIONS), now.action),
        today=DaysWork(modes, int((now.action != now.until_approved).sum()), **expected),
        subsample=drawn,
    )


def _counted(names: list[str], codes: np.ndarray) -> dict[str, int]:
    return dict(zip(names, np.bincount(codes, minlength=len(names)).tolist(), strict=True))


@dataclass(frozen=True)
class WorkDone:
    """The exhibits that go through every call. They need no plan."""

    progress: RunningTotals
    earlier_progress: RunningTotals | None
    modes: list[Returns]
    callbacks: list[Returns]
    calling_times: CallingTimes | None

    @classmethod
    def of(cls, paradata: Paradata) -> WorkDone:
        snapshot, settings, earlier = paradata.snapshot, paradata.settings, None
        progress, modes = _spending(snapshot, settings, paradata.attempts)
        for then in snapshot.earlier_waves[:1]:
            earlier, _ = _spending(then.snapshot, then.settings, Attempts.of(then.snapshot, then.settings))
        callbacks = effort.by_callback(settings, paradata.call_history, modes)
        return cls(progress, earlier, modes, callbacks, effort.calling_times(snapshot, settings))


def _spending(snapshot: Snapshot, settings: Settings, attempts: Attempts) -> tuple[RunningTotals, list[Returns]]:
    charges = Charges.of(snapshot, settings, attempts)
    return effort.progress(snapshot, settings, charges), effort.by_mode(settings, attempts, charges)


def exhibits(
    models: FittedModels,
    estimator: FittedModels,
    done: WorkDone,
    planned: FieldPlan,
    proposals: pd.DataFrame,
    error: float,
    followed: list[FollowThrough],
    last_review: date | None,
) -> Exhibits:
    """`error` is the forecast's for the plan. The `estimator` is the models that the estimates come from."""
    snapshot, settings, attempts, limits = models.snapshot, models.settings, models.paradata.attempts, planned.limits
    ahead, depth = planned.outlook, planned.plan.attempts
    shares = []
    if estimator.snapshot.responded.any():
        final, observed = estimator.design_based.weights.final, settings.frame.observed
        shares = composition(estimator.snapshot, estimator.eligibility.chance, final, observed=observed)
    left = (float(each.sum()) for each in (ahead.attempts, ahead.interviews, ahead.cost))
    return Exhibits(
        standings=accounting.standings(snapshot, settings, limits.case),
        **vars(done),
        trends=trends(estimator),
        interviewers=compare_interviewers(models.hazard),
        composition=shares,
        follow_through=followed,
        frontier=cost_error_frontier(planned.situation, planned.plan, error),
        work_left=WorkLeft(len(depth), int(depth.any(1).sum()), *left),
        proposals=proposal_effects(proposals, snapshot, planned.situation, planned.plan),
        records=accounting.record_state(snapshot, settings, attempts, last_review),
        sample=accounting.sample_facts(snapshot, calibrated=bool(estimator.margins[0])),
    )
