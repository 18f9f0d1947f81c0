"""Walk through a survey's real records, and see what stopping and subsampling as advised would have done."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.estimation.results import outcome_estimates
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.attempts import Attempts
from adaptive.fieldwork.costs import Charges, spent
from adaptive.fieldwork.periods import refuse_simulation
from adaptive.fieldwork.subsets import only_cases, renumbered
from adaptive.planning.reasons import Reason
from adaptive.review import fit_models, recommend
from adaptive.review.decision import Fit
from adaptive.serialising import jsonable
from adaptive.settings import Settings
from adaptive.simulation.backtest import forecasts_on, on_morning
from adaptive.simulation.crew import rank_within
from adaptive.simulation.replicates import Workers, shown_progress
from adaptive.simulation.world import NO_TIME

ENGINE, CAP, THINNING = "Engine", "Call cap", "Random thinning"
_REPEATS = 10  # of each rival, whose cuts are partly random
_LIMIT = (
    "A replay only removes attempts that were really made. It cannot judge attempts that were not: moving effort to "
    "other cases, modes or hours, which is much of the engine's advice, earns nothing here."
)


@dataclass(frozen=True)
class Replay:
    name: str
    every: int  # days between reviews
    actual: dict[str, float]  # attempts, interviews, cost
    forecasts: pd.DataFrame  # a row a review
    coverage: dict[str, float | None]  # the share of each kind of 90% range that held the result
    savings: pd.DataFrame  # a row a rule
    shifts: pd.DataFrame  # a row for each rule and outcome, in standard errors of the full survey's estimate
    notices: tuple[str, ...]

    @property
    def summary(self) -> dict[str, Any]:
        tables = {name: getattr(self, name).to_dict("records") for name in ("savings", "shifts", "forecasts")}
        plainly = {name: getattr(self, name) for name in ("name", "every", "actual", "coverage", "notices")}
        return jsonable(plainly | tables)


def replay(
    whole: Snapshot,
    settings: Settings,
    *,
    every: int | None = None,
    budget: float | None = None,
    workers: int | Executor | None = None,
) -> Replay:
    """Review every so many days (by default weekly, or eight times in a short survey), approving all that is advised.

    `whole` holds all the records. Two plain rivals then save the same money: a cap on each case's attempts, and
    a smaller sample, thinned at random. `budget` replaces the study's in the advice, not in the forecasts.
    """
    refuse_simulation(settings)
    # Whatever reserve was released counts as sample from the start.
    whole, settings = replace(whole, reserve=None), settings.model_copy(update={"reserve": None})
    calls = whole.records.calls
    if not len(calls):
        raise InputError("There are no calls to replay yet. To look ahead, use `adaptive simulate`.")
    if every is not None and every < 1:
        raise InputError(f"Reviews can be 1 day apart or more, not {every}.")
    if budget is not None and not 0 <= budget < np.inf:
        raise InputError(f"A budget must be a number of 0 or more, not {budget}.")
    elapsed = (calls["day"].to_numpy("datetime64[D]") - np.datetime64(settings.start)).astype(int)
    elapsed = elapsed.clip(0, (settings.end - settings.start).days)
    every = every or int(np.clip(elapsed.max() // 8, 1, 7))
    days = [settings.start + timedelta(int(step) * every) for step in np.unique(elapsed // every)]

    planning = settings if budget is None else settings.model_copy(update={"budget": budget})
    with Workers(workers, fits=2 * len(days) + 2 * _REPEATS) as team:
        fitted = fit_models(whole, settings)
        final, start = fitted.paradata, fitted.updater.saved

        def forecast(number: int) -> dict[str, Any]:
            return forecasts_on(final, days[number], every, start)

        # Each review of the advised survey builds on the last, so the other workers forecast meanwhile.
        forecasting = team.begin(forecast, len(days), "Forecasting")
        actual, advised = (_outcome(each, settings, start) for each in (whole, _as_advised(whole, planning, days)))
        forecasts = pd.DataFrame(forecasting())
        runs = [{"rule": ENGINE, "detail": "stops and subsamples as advised"} | advised]
        notices = [_LIMIT]
        if advised["attempts"] < actual["attempts"]:
            rival = partial(_rival, whole, settings, start, actual["cost"] - advised["cost"])
            runs += team.begin(rival, 2 * _REPEATS, "Comparing")()
        else:
            notices.append("The engine would have stopped no attempt that was made. Try a smaller budget (--budget).")

    finished = whole.as_of > settings.end
    if not finished:
        notices.append("Fieldwork is not over, so the forecasts of its end cannot be judged yet.")
    ranges = {"coming_interviews": forecasts["interviews"].between(forecasts["lower"], forecasts["upper"])}
    for name in ("interviews", "cost"):
        lower, upper = (forecasts[f"final_{name}_{end}"].astype(float) for end in ("lower", "upper"))
        ranges[f"final_{name}"] = (lower <= actual[name] + 1e-6) & (actual[name] - 1e-6 <= upper)
    coverage = {name: held.mean() if finished or name.startswith("coming") else None for name, held in ranges.items()}
    totals = {name: actual[name] for name in ("attempts", "interviews", "cost")}
    return Replay(settings.name, every, totals, forecasts, coverage, *_compare(runs, actual, settings), tuple(notices))


def without(whole: Snapshot, removed: np.ndarray, decisions: pd.DataFrame) -> Snapshot:
    """The survey without these call rows, and without the answers that came on or after a case's first such row."""
    records = whole.records
    calls, responses = records.calls, records.responses
    cut = np.full(whole.size, NO_TIME)
    np.fmin.at(cut, calls["case"].to_numpy()[removed], calls["day"].to_numpy()[removed])
    kept = ~(responses["day"].to_numpy() >= cut[responses["case"].to_numpy()])
    tables = {"calls": calls[~removed], "responses": responses[kept], "answers": records.answers[kept]}
    thinned = replace(records, **{name: rows.reset_index(drop=True) for name, rows in tables.items()})
    return replace(whole, records=thinned, decisions=decisions)


def _as_advised(whole: Snapshot, settings: Settings, days: list[date]) -> Snapshot:
    calls, ids = whole.records.calls, pd.Index(whole.records.cases["case_id"])
    case, day = calls["case"].to_numpy(), calls["day"].to_numpy()
    removed, decisions, posterior = np.zeros(len(calls), bool), whole.decisions, None
    for morning, next_morning in shown_progress(list(zip(days, [*days[1:], date.max], strict=True)), "Replaying"):
        snapshot = on_morning(without(whole, removed, decisions), settings, morning)
        review = recommend(snapshot, settings, posterior)
        cuts = review.proposals[review.proposals["kind"].isin(["draw", "stop", "resume"])]
        posterior, decisions = review.posterior, pd.concat([decisions, cuts], ignore_index=True)
        stopped = np.zeros(whole.size, bool)
        idle = (review.actions["action"] == "stop") | (review.actions["reason"] == Reason.HELD_BACK.value)
        stopped[ids.get_indexer(review.actions["case_id"][idle])] = True
        removed |= stopped[case] & (day >= np.datetime64(morning, "s")) & (day < np.datetime64(next_morning, "s"))
        # What a call brought depended on the calls before it, so a case's later rows go with the first one removed.
        removed = pd.Series(removed).groupby(case).cummax().to_numpy(copy=True)
    return without(whole, removed, decisions)


def _rival(whole: Snapshot, settings: Settings, start: Fit, saving: float, number: int) -> dict[str, Any]:
    case = whole.records.calls["case"].to_numpy()
    lot, attempt = whole.lots(settings.seed, f"replay {number}"), rank_within(case)
    capped = number < _REPEATS
    # Rows go in this order until the saving is met: the latest attempts first, or whole cases by lot.
    merit = lot[case] - attempt * capped
    charges = Charges.of(whole, settings, Attempts.of(whole, settings))
    # The fee of an interview that has no call row of its own goes with its case's last row.
    row = np.append(np.arange(len(case)), np.searchsorted(case, charges.case[len(case) :], "right") - 1)
    cost = np.bincount(row[charges.mode >= 0], charges.amount[charges.mode >= 0])
    order = np.argsort(merit, kind="stable")
    last = merit[order[np.searchsorted(np.cumsum(cost[order])[:-1], saving - 1e-6)]]
    last = min(last, np.nextafter(lot.max(), 0))  # some case must be left to estimate from
    if capped:
        detail = f"at most {1 - last:.0f} attempts a case"
        return {"rule": CAP, "detail": detail} | _outcome(
            without(whole, merit <= last, whole.decisions), settings, start
        )
    detail = f"a sample about {last:.0%} smaller"
    kept = lot > last
    smaller = replace(whole, records=only_cases(whole.records, kept), decisions=renumbered(whole.decisions, kept))
    return {"rule": THINNING, "detail": detail} | _outcome(smaller, settings, start)


def _outcome(survey: Snapshot, settings: Settings, start: Fit) -> dict[str, Any]:
    fitted = fit_models(on_morning(survey, settings, survey.as_of), settings, start)
    return {
        "attempts": len(survey.records.calls),
        "interviews": int(survey.responded.sum()),
        "cost": spent(survey, settings, fitted.paradata.attempts),
        "estimates": {name: asdict(row) for name, row in outcome_estimates(fitted).items()},
    }


def _compare(
    runs: list[dict[str, Any]], actual: dict[str, Any], settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    savings, shifts = [], []
    for rule in dict.fromkeys(run["rule"] for run in runs):
        own = [run for run in runs if run["rule"] == rule]
        less = {name: actual[name] - np.mean([run[name] for run in own]) for name in ("attempts", "interviews", "cost")}
        squares = []
        for name in settings.outcomes:
            full = actual["estimates"][name]
            value, se = np.array(
                [[run["estimates"][name].get(key, np.nan) for run in own] for key in ("estimate", "se")]
            )
            if full.get("se"):
                shift = (value - full["estimate"]) / full["se"]
                squares.append(np.mean(shift**2))
                row = {"rule": rule, "outcome": name, "full": full["estimate"], "estimate": value.mean()}
                shifts.append(
                    row | {"shift": shift.mean(), "rms_shift": squares[-1] ** 0.5, "se_ratio": se.mean() / full["se"]}
                )
        savings.append(
            {
                "rule": rule,
                "detail": own[0]["detail"],
                "attempts_saved": less["attempts"],
                "cost_saved": less["cost"],
                "share_saved": less["cost"] / (actual["cost"] or 1),
                "interviews_lost": less["interviews"],
                "rms_shift": np.sqrt(np.mean(squares)) if squares else np.nan,
            }
        )
    return pd.DataFrame(savings), pd.DataFrame(shifts)
