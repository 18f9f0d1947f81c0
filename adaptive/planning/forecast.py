"""Two forecasts of the end of fieldwork: if the advice is followed, and if the team carries on as it has."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from adaptive.estimation import FittedModels
from adaptive.estimation.precision import average_error, expected_errors
from adaptive.fieldwork import Snapshot
from adaptive.indicators.balance import expected_r_indicator
from adaptive.indicators.follow_through import advice_is_followed
from adaptive.models.team import Pace
from adaptive.planning.expected_yield import spent_and_left, varied_totals
from adaptive.planning.field_plan import FieldPlan, facts_for
from adaptive.planning.later_samples import carried_on_by_period
from adaptive.results.advice import Forecast, Scenario
from adaptive.results.exhibits import FollowThrough
from adaptive.rules.commitments import barred
from adaptive.rules.effort import reachable
from adaptive.rules.limits import Limits
from adaptive.settings import Settings
from policies import Plan, Situation, carry_on
from policies.error import LeastError
from policies.menu import Menu
from policies.situation import ExpectedYield, FullSample

_DRAWS, _MODEL_DRAWS = 1440, 48
# An attempt that nearly pays has every later morning on which to be judged worthwhile, so plans mostly grow.
_TIPS = (0.9, 1.5)
# The look ahead follows five typical histories, and not every possible one. That error is no part of the posterior,
# and would otherwise be all that is left out of a large survey's range.
_APPROXIMATION = 0.03
_LATE_ANSWERS = 0.3  # the relative error of those still on their way: the delay's tail is the last thing to be seen
_A_RECORD, _FINISHED = 3, 0.9  # days of work, and the share of a list


@dataclass(frozen=True)
class _Ahead:
    """What is still to come, but for the answers that are on their way."""

    centre: np.ndarray  # interviews, attempts and cost
    draws: np.ndarray  # of the interviews and the cost
    maybe_nothing: bool = False  # so the ranges reach down to that

    def totals(self, snapshot: Snapshot, spent: float, due: float) -> dict[str, float]:
        """At the end of fieldwork, with their ranges, when `due` answers are expected without further work."""
        centre = self.centre[[0, 2]] + [due, 0]
        late = np.random.default_rng(0).lognormal(0, _LATE_ANSWERS, self.draws.shape[1])
        lower, upper = np.quantile(self.draws + np.outer([due, 0], late), [0.05, 0.95], axis=1)
        upper[0] = min(upper[0], (~snapshot.responded).sum())
        ranges = [centre, np.minimum(lower, [due, 0] if self.maybe_nothing else centre), np.maximum(upper, centre)]
        return {
            name + end: float(so_far + each[place])
            for place, (name, so_far) in enumerate({"interviews": snapshot.responded.sum(), "cost": spent}.items())
            for end, each in zip(("", "_lower", "_upper"), ranges, strict=True)
        }


def headline_forecast(pace: Pace, followed: list[FollowThrough] | None) -> Scenario:
    """The forecast that the team's record supports. Before it has a record, that is the plan."""
    if followed is not None and any(row.worked for row in followed):
        return "plan" if advice_is_followed(followed) else "carry_on"
    return "carry_on" if len(pace.work) >= _A_RECORD else "plan"


def expected_today(
    actions: pd.DataFrame, settings: Settings, pace: Pace, followed: list[FollowThrough] | None
) -> dict[str, float]:
    """The attempts that will really be made of today's list, with their interviews and cost.

    A team that finished its last list is taken to finish this one. Any other makes as many attempts as it has lately,
    and one that goes its own way gets the yield that it has had lately.
    """
    listed = actions[actions["action"] == "attempt"]
    led = listed["mode"].isin([name for name, mode in settings.modes.items() if mode.interviewer_led]).to_numpy()
    count = listed["attempts_today"].to_numpy() if "attempts_today" in listed else np.ones(len(listed))
    finished = any(row.action == "attempt" and row.share >= _FINISHED for row in followed or ())
    limited = len(pace.work) and not finished and not (settings.team and settings.team.capacity)
    made = np.where(led, min(pace.recent_attempts / max(count @ led, 1), 1) if limited else 1, 1)
    per_case = {"attempts": count, "interviews": listed["chance_today"], "cost": listed["cost_today"]}
    totals = {name: float(made @ np.nan_to_num(values)) for name, values in per_case.items()}
    if headline_forecast(pace, followed) == "carry_on":
        totals["interviews"] += float((made * led) @ (count * pace.recent_yield - listed["chance_today"]))
    return totals


def following_the_plan(models: FittedModels, planned: FieldPlan, rng: np.random.Generator) -> Forecast:
    """Later plans make up for today's errors as far as money can: dearer interviews mean fewer cases worked."""
    situation, outlook, cut = planned.situation, planned.outlook, planned.cut
    plan = Plan(cut.attempts, situation.lot, cut.order) if cut else planned.plan
    expected, cost = outlook.interviews.sum(), outlook.cost.sum()
    ratios = np.tile(
        varied_totals(models.hazard, situation, plan, planned.window, rng, _MODEL_DRAWS), _DRAWS // _MODEL_DRAWS
    )
    ratios = ratios * _unmodelled(models, rng)[[0, 2]]
    chance, by_case = outlook.interviews.sum(1), outlook.cost.sum(1)
    # A case's cost is taken to lie evenly between nothing and twice what is expected.
    luck = np.sqrt([chance @ (1 - chance), by_case @ by_case / 3])[:, None] * rng.standard_normal((2, _DRAWS))
    interviews, spending = np.maximum([[expected], [cost]] * ratios + luck, 0)
    if cut and expected:
        # Between draws the lists go by the plan without them, which buys the likeliest interviews.
        ends = [*cut.interviews, situation.outlook(planned.plan).interviews.sum()]
        interviews *= rng.uniform(min(ends), max(ends), _DRAWS) / expected
    if situation.budget is None:
        less, more = _replanning(situation, plan)
        tipped = rng.triangular(-1, 0, 1, _DRAWS)
        interviews, spending = [interviews, spending] * (1 + np.abs(tipped) * np.where(tipped < 0, less, more))
    elif cost:
        everything = np.minimum(planned.limits.most_once_released, situation.prospects.cost.shape[1] - 1)
        whole = situation.outlook(carry_on(replace(situation, most=everything, budget=None)))
        # A plan that leaves money unspent today has no use for more.
        room = max(whole.cost.sum() / cost, 1) if cost > 0.9 * situation.budget else 1
        paid = np.minimum(situation.budget / np.maximum(spending, 1e-9), room)
        most = interviews * max(whole.interviews.sum() / max(expected, 1e-9), 1)
        interviews, spending = np.minimum(interviews * paid, most), spending * paid
        # Only the last day's luck cannot be made up for.
        spending = np.maximum(spending + np.abs(luck[1]) / np.sqrt(max(situation.slots, 1)) * np.sign(luck[0]), 0)
    sample = replace(situation.sample, subsampling=cut.factor if cut else planned.paradata.snapshot.subsampling)
    ahead = _Ahead(np.array([expected, outlook.attempts.sum(), cost]), np.array([interviews, spending]))
    return _forecast(models, situation, sample, outlook, ahead)


def carrying_on(models: FittedModels, planned: FieldPlan, rng: np.random.Generator) -> tuple[Forecast, ExpectedYield]:
    """The forecast, and the usual protocol's outlook scaled to it. Today's proposals are taken as not approved."""
    before = planned.unapproved or planned
    situation = before.situation
    ahead = _carried_on(models, before.limits, situation.budget, rng)
    outlook = _usual_outlook(situation, before.limits, ahead)
    return _forecast(models, situation, situation.sample, outlook, ahead), outlook


def carry_on_totals(models: FittedModels, rng: np.random.Generator) -> dict[str, float]:
    """The interviews and the cost that `carrying_on` forecasts, with their ranges. They need no plan."""
    limits, (spent, budget), due = Limits.of(models.paradata), spent_and_left(models.paradata), 0.0
    ahead = _carried_on(models, limits, budget, rng)
    if models.hazard.pending.any():
        situation = facts_for(models, limits)[0]
        due = _eventual(models, situation, _usual_outlook(situation, limits, ahead))[1]
    return ahead.totals(models.snapshot, spent, due)


def _carried_on(models: FittedModels, limits: Limits, budget: float | None, rng: np.random.Generator) -> _Ahead:
    snapshot = models.snapshot
    available = (snapshot.subsampling > 0) & ~snapshot.stopped & ~barred(models.paradata) & ~snapshot.expired
    available[limits.case[limits.orders.stop | limits.orders.hold | limits.barriers.unreachable]] = False
    usable = reachable(models.paradata, np.arange(snapshot.size)) & available[:, None]
    usable[limits.case] &= limits.time.mail.possible
    draws = carried_on_by_period(models.hazard, usable, limits.time.hours.days, budget, _DRAWS, rng)
    interviews, attempts, cost = draws * _unmodelled(models, rng)
    cost = np.minimum(cost, np.inf if budget is None or snapshot.periods else budget)
    cases = max(int((available & ~snapshot.responded).sum()), 1)
    draws = np.array([rng.binomial(cases, np.minimum(interviews / cases, 1)), cost])
    # The protocol may have no attempt left where the team's record says that it will still make some.
    return _Ahead(np.median([interviews, attempts, cost], axis=1), draws, maybe_nothing=not limits.most.any())


def _usual_outlook(situation: Situation, limits: Limits, ahead: _Ahead) -> ExpectedYield:
    plan = limits.enforce(carry_on(situation)) if situation.most.any() else Plan(situation.most, situation.lot)
    tables = zip(vars(situation.outlook(plan)).values(), ahead.centre, strict=True)
    return ExpectedYield(*(table * (total / (table.sum() or 1)) for table, total in tables))


def _eventual(models: FittedModels, situation: Situation, outlook: ExpectedYield) -> tuple[np.ndarray, float]:
    """Each case's chance of being a respondent at the end, and how many of those answers are on their way."""
    eventual = np.minimum(situation.eventual(outlook.interviews.sum(1)), 1)
    on_the_way = models.hazard.pending * (1 - eventual)
    return eventual + on_the_way, float(on_the_way.sum())


def _forecast(
    models: FittedModels, situation: Situation, sample: FullSample, outlook: ExpectedYield, ahead: _Ahead
) -> Forecast:
    snapshot, (eventual, due) = models.snapshot, _eventual(models, situation, outlook)
    errors, stands_for = expected_errors(models, sample, eventual), eventual * sample.factor
    return Forecast(
        **ahead.totals(snapshot, situation.spent, due),
        attempts=ahead.centre[1],
        response_rate=eventual.sum() / max(models.eligibility.chance.sum(), 1),
        weighted_response_rate=min(float(sample.weight @ stands_for), 1.0),
        r_indicator=expected_r_indicator(snapshot, eventual, sample.factor),
        error=average_error(models, errors) or float(np.sqrt(LeastError(sample).loss(eventual))),
        se=errors,
    )


def _unmodelled(models: FittedModels, rng: np.random.Generator) -> np.ndarray:
    """Factors on the interviews, attempts and cost to come, for what the posterior does not show."""
    spread = np.hypot(_APPROXIMATION, [models.hazard.instability, 0, 0])
    return rng.lognormal(0, spread[:, None], (3, _DRAWS))


def _replanning(situation: Situation, plan: Plan) -> np.ndarray:
    """By what shares interviews and cost may fall and rise because later plans differ from today's.

    A budget holds them in place. Without one many attempts only just pay or fail to, and new results tip them.
    """
    if plan.worth is None or not situation.most.any():
        return np.zeros((2, 2, 1))
    menu = Menu.of(situation)
    same, *tipped = (np.sum(menu.expected(menu.choose(plan.worth * tip)), axis=1) for tip in (1, *_TIPS))
    return (np.array(tipped) / np.maximum(same, 1e-9) - (same > 0))[..., None]
