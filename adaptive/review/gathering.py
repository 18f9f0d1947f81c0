"""A review's counts, and the statistics that only its pages show."""

from __future__ import annotations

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
from adaptive.planning.day_list import DayList
from adaptive.planning.field_plan import FieldPlan
from adaptive.planning.proposal_effects import proposal_effects
from adaptive.planning.reasons import ACTIONS, ATTEMPT
from adaptive.results.exhibits import Exhibits, FollowThrough, WorkLeft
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


def exhibits(
    models: FittedModels,
    estimator: FittedModels,
    planned: FieldPlan,
    proposals: pd.DataFrame,
    followed: list[FollowThrough],
    last_review: date | None,
) -> Exhibits:
    """All but the frontier, which waits for the forecast. The estimates come from the models of the `estimator`."""
    snapshot, settings, attempts, limits = models.snapshot, models.settings, models.paradata.attempts, planned.limits
    charges = Charges.of(snapshot, settings, attempts)
    modes, ahead, depth = effort.by_mode(settings, attempts, charges), planned.outlook, planned.plan.attempts
    earlier = None
    for then in snapshot.earlier_waves[:1]:
        charged = Charges.of(then.snapshot, then.settings, Attempts.of(then.snapshot, then.settings))
        earlier = effort.progress(then.snapshot, then.settings, charged)
    shares = []
    if estimator.snapshot.responded.any():
        final, observed = estimator.design_based.weights.final, settings.frame.observed
        shares = composition(estimator.snapshot, estimator.eligibility.chance, final, observed=observed)
    left = (float(each.sum()) for each in (ahead.attempts, ahead.interviews, ahead.cost))
    return Exhibits(
        standings=accounting.standings(snapshot, settings, limits.case),
        progress=effort.progress(snapshot, settings, charges),
        earlier_progress=earlier,
        modes=modes,
        callbacks=effort.by_callback(settings, models.paradata.call_history, modes),
        calling_times=effort.calling_times(snapshot, settings),
        trends=trends(estimator),
        interviewers=compare_interviewers(models.hazard),
        composition=shares,
        follow_through=followed,
        frontier=None,
        work_left=WorkLeft(len(depth), int(depth.any(1).sum()), *left),
        proposals=proposal_effects(proposals, snapshot, planned.situation, planned.plan),
        records=accounting.record_state(snapshot, settings, attempts, last_review),
        sample=accounting.sample_facts(snapshot, calibrated=bool(estimator.margins[0])),
    )
