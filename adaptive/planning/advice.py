"""What the plan means for the study as a whole."""

from __future__ import annotations

import numpy as np
import pandas as pd

from adaptive.models.threads import meanwhile
from adaptive.phrases import counted
from adaptive.planning.aims import StudyPolicy
from adaptive.planning.area_targets import area_summary
from adaptive.planning.callback_subsampling import callback_advice
from adaptive.planning.field_plan import FieldPlan
from adaptive.planning.forecast import carrying_on, following_the_plan
from adaptive.planning.phases import phase_advice
from adaptive.planning.reallocation import reallocation
from adaptive.planning.stopping import stopping_advice
from adaptive.planning.targets import target_report
from adaptive.records import positions
from adaptive.results.advice import Advice, Forecast, Forecasts, RandomCutCounts, Scenario
from adaptive.results.estimates import Estimates


def advice(
    policy: StudyPolicy,
    planned: FieldPlan,
    actions: pd.DataFrame,
    estimates: Estimates,
    headline: Scenario,
    rng: np.random.Generator,
) -> tuple[Advice, list[str]]:
    """The forecasts, targets and advice, with their notices."""
    models, situation, plan, ours = policy.models, planned.situation, planned.plan, planned.outlook
    own_rng = rng.spawn(1)[0]
    with meanwhile(lambda: carrying_on(models, planned, own_rng), cases=models.snapshot.size) as as_usual:
        followed = following_the_plan(models, planned, rng)
    carried_on, usual = as_usual.result()

    cases = models.snapshot.records.cases
    row = positions(cases["case_id"].iloc[situation.case], actions["case_id"])
    groupings = {
        "stratum": cases["stratum"].array.take(situation.case),
        "interviewer": actions["interviewer"].array.take(row),
    }
    targets, notices = target_report(policy, situation, plan, ours, usual)
    return Advice(
        aim=models.settings.plan.aim,
        forecast=Forecasts(followed, carried_on, headline),
        random_cut=_cut_counts(planned, followed),
        targets=targets,
        reallocation=reallocation(ours, usual, list(models.settings.modes), groupings, followed, carried_on),
        phase=phase_advice(planned),
        stopping=stopping_advice(models, situation, ours, estimates.rows, targets),
        callbacks=callback_advice(models, rng),
        areas=area_summary(models, situation, ours),
    ), notices


def _cut_counts(planned: FieldPlan, followed: Forecast) -> RandomCutCounts | None:
    snapshot = planned.paradata.snapshot
    held = int(snapshot.held_back[planned.limits.case].sum())
    dropped = int((snapshot.subsampling[planned.limits.case] == 0).sum()) - held
    if not held and not (dropped and planned.cut):
        return None
    cuts = [
        f"{counted(held, 'new case is', 'new cases are')} held back, to be released if costs allow" * bool(held),
        f"{counted(dropped, 'case gets', 'cases get')} no more callbacks" * bool(dropped),
    ]
    message = (
        f"The budget cannot pay for every case to be worked to the end, so {', and '.join(filter(None, cuts))}. "
        "They were chosen at random and the others are weighted up for them. That is safer than giving up early on "
        "everybody, because people who answer late often differ. It lowers the response rate of the whole sample, to "
        f"about {followed.response_rate:.0%}; the weighted rate, which allows for the draws, should reach "
        f"{followed.weighted_response_rate:.0%}."
    )
    return RandomCutCounts(held, dropped, message)
