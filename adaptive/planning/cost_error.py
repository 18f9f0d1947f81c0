"""The expected error at each level of spending."""

from __future__ import annotations

import numpy as np

from adaptive.results.exhibits import CostErrorFrontier
from policies import Plan, Situation
from policies.error import LeastError
from policies.menu import Menu

_MOST_CASES = 6000  # relative errors need no more
_PRICES = 24
_PER_TERM = 3  # respondents; with fewer, the formula for the error speaks of the prior and not of the survey


def cost_error_frontier(whole: Situation, plan: Plan, error: float) -> CostErrorFrontier | None:
    """Lower the price of money step by step, and give each case its best attempts at each. None if no work is left.

    `error` is the forecast's for the plan, which holds the part that no interview lowers.
    """
    outlook = whole.outlook(plan)
    if not outlook.interviews.any():
        return None
    (situation, share), planned_cost = whole.thinned(_MOST_CASES), outlook.cost.sum(1)
    rows = np.isin(whole.case, whole.thinning(_MOST_CASES)) | (share == 1)
    if not outlook.interviews[rows].any():
        return None
    scale = planned_cost.sum() / planned_cost[rows].sum() if planned_cost[rows].any() else 1.0

    aim, menu = LeastError(situation.sample), Menu.of(situation)
    eventual = situation.eventual(outlook.interviews[rows].sum(1))
    value, loss = aim.value(eventual)[situation.case], aim.loss(eventual)
    with np.errstate(divide="ignore", invalid="ignore"):
        even = (menu.cost / (menu.interviews * value)).T
    if not len(even := even[np.isfinite(even) & (even > 0)]):
        return None
    low, high = np.quantile(even[:: 1 + len(even) // 20_000], [0.002, 0.98])
    points, fewest = [], _PER_TERM * situation.sample.covariates.shape[1]
    for worth in (0.0, *np.geomspace(low, 2 * high, _PRICES)):
        interviews, cost = menu.expected(menu.choose(worth * value))
        if (eventual := situation.eventual(interviews)).sum() >= fewest:
            points.append((scale * cost.sum(), aim.loss(eventual) / loss))
    if len(points) < 2:
        return None
    falling = LeastError(whole.sample).loss(whole.eventual(outlook.interviews.sum(1))) / (error**2 or np.inf)

    def relative(losses: np.ndarray | float) -> np.ndarray:
        return np.sqrt(np.maximum(1 + falling * (np.asarray(losses) - 1), 0))

    money, losses = np.array(points).T
    now = situation.sample.responded.astype(float)
    error_now = float(relative(aim.loss(now) / loss)) if now.sum() >= fewest else None
    return CostErrorFrontier(money, relative(losses), float(planned_cost.sum()), error_now)
