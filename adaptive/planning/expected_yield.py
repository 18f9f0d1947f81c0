"""Turn the fitted models into the facts that a policy needs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from adaptive.estimation import FittedModels
from adaptive.fieldwork.calendar import day_number
from adaptive.fieldwork.costs import spent
from adaptive.models.call_sequence import call_sequence
from adaptive.models.hazard import Hazard
from adaptive.models.paradata import Paradata
from adaptive.models.predictors import APPOINTMENT, CONTACT, INTERVIEW, REFUSAL, Stage
from adaptive.planning.area_targets import with_area_targets
from adaptive.rules.limits import Limits
from policies.situation import DriftRisk, FullSample, Plan, Prospects, Situation, blocks

_HORIZON = 20  # attempts in one mode to look ahead
_AT_ONCE = 32_000  # cases, to bound the memory that looking ahead takes
_KEPT = 0.7  # of appointments, which end in an interview
_DRAWS, _CASES = 40, 60
_MODE_GAP = 0.3  # standard deviations, between a selective mode's respondents and other people
_WELL_KNOWN = 100  # answers, at which an outcome's modelled spread counts as much as a flat one


def best_windows(hazard: Hazard, limits: Limits) -> np.ndarray:
    """The window with the best chance of an interview, by open case and mode. Little-tried windows get their turn."""
    paradata, windows = hazard.paradata, limits.time.windows.shape[1]
    best = np.full(limits.most.shape, -1)
    today, seed = day_number(paradata.snapshot.as_of), paradata.settings.seed
    if not windows or not paradata.predictors.led.any():
        return best
    stages = (CONTACT, INTERVIEW, *((REFUSAL, APPOINTMENT) if APPOINTMENT in hazard.posteriors else ()))
    coefficients, made = {stage: hazard.posteriors[stage].mean[:, None] for stage in stages}, paradata.attempts
    tried = np.bincount(made.window[paradata.predictors.led[made.mode]] + 1, minlength=windows + 1)[1:]
    luck = np.array([paradata.snapshot.lots(seed, f"window {k} {today}")[limits.case] for k in range(windows)])
    for rows in blocks(len(best), _AT_ONCE):
        wanted = (limits.most_once_released[rows] > 0) & paradata.predictors.led
        row, mode, window = np.nonzero(wanted[:, :, None] & limits.time.windows[rows, None])
        case = limits.case[rows][row]
        chance = hazard.chances(case, paradata.call_history.next(case, mode, window, today), coefficients)
        # Evenings bring appointments more than interviews on the spot, and most appointments end in one.
        booked = (1 - chance[INTERVIEW]) * (1 - chance.get(REFUSAL, 0)) * chance.get(APPOINTMENT, 0)
        promise = np.log(chance[CONTACT] * (chance[INTERVIEW] + _KEPT * booked) + 1e-12)[:, 0]
        merit = np.full((windows + 1, *wanted.shape), -np.inf)  # the first is for no window
        # The noise is about the error of a log contact rate near 1/4, so this is Thompson sampling, roughly.
        merit[window + 1, row, mode] = promise + 6 * (luck[:, rows][window, row] - 0.5) / np.sqrt(1 + tried.min())
        best[rows] = merit.argmax(0) - 1
    return best


def prospects(hazard: Hazard, case: np.ndarray, window: np.ndarray, depth: np.ndarray) -> Prospects:
    """Look `depth` attempts ahead in each mode."""
    interviews, attempts, cost, still_open = tables = np.empty(
        (4, len(depth), max(depth.max(), 1) + 1, len(case)), np.float32
    )
    coefficients = hazard.coefficients()
    for mode, steps in enumerate(depth):
        for rows in blocks(len(case), _AT_ONCE):
            found = _in_mode(hazard, case[rows], mode, window[rows, mode], steps, coefficients)[..., 0]
            tables[:, mode, :steps, rows], tables[:, mode, steps:, rows] = found[:, :-1], found[:, -1:]
    return Prospects(interviews, attempts, cost, still_open)


def _in_mode(
    hazard: Hazard, case: np.ndarray, mode: int, window: np.ndarray, steps: int, coefficients: dict[Stage, np.ndarray]
) -> np.ndarray:
    """The fields of `Prospects`, each as (0 to `steps` attempts) x cases x draws."""
    paradata, call_history = hazard.paradata, hazard.paradata.call_history
    tables = np.zeros((4, steps + 1, len(case), coefficients[CONTACT].shape[1]), np.float32)
    interviews, attempts, cost, still_open = tables
    still_open[0] = 1
    if not steps:
        return tables
    history = call_history.next(case, np.full(len(case), mode), window, day_number(paradata.snapshot.as_of))
    ahead = call_sequence(hazard, case, history, steps, coefficients)
    still_open[1:] = ahead.still_open
    for step in range(steps):
        interviews[step + 1], attempts[step + 1] = (
            interviews[step] + ahead.interview[step],
            attempts[step] + still_open[step],
        )
    cap = list(paradata.settings.modes.values())[mode].max_attempts
    gained, closed, made = ahead.follow_up(
        np.full(len(case), steps) if cap is None else cap - call_history.tries[case, mode]
    )
    interviews[1:] += gained
    attempts[1:] += made
    still_open[1:] -= closed
    cost[:] = paradata.prices.of_work(mode, attempts, interviews)
    return tables


def drawn_outlook(
    hazard: Hazard,
    case: np.ndarray,
    attempts: np.ndarray,
    order: np.ndarray,
    window: np.ndarray,
    coefficients: dict[Stage, np.ndarray],
) -> np.ndarray:
    """The interviews and the cost that these attempts bring under each draw of the coefficients: 2 x cases x draws."""
    found = np.zeros((2, len(case), coefficients[CONTACT].shape[1]))
    reach = np.ones(found.shape[1:])
    for mode in order:
        if len(rows := np.flatnonzero(attempts[:, mode])):
            planned = attempts[rows, mode]
            tables = _in_mode(hazard, case[rows], mode, window[rows, mode], planned.max(), coefficients)
            interviews, _, cost, still_open = tables[:, planned, np.arange(len(rows))] * reach[rows]
            found[:, rows] += interviews, cost
            reach[rows] = still_open
    return found


def some_worked(situation: Situation, plan: Plan, count: int) -> np.ndarray:
    """The first so many, by lot, of the open cases that have attempts planned."""
    rows = np.flatnonzero(plan.attempts.any(1))
    if len(rows) > count:
        rows = rows[np.argpartition(situation.lot[rows], count)[:count]]
    return rows[np.argsort(situation.lot[rows])]


def varied_totals(
    hazard: Hazard, situation: Situation, plan: Plan, window: np.ndarray, rng: np.random.Generator, draws: int = _DRAWS
) -> np.ndarray:
    """A plan's interviews and cost under draws from the response model, as ratios to what is expected of it."""
    if not len(few := some_worked(situation, plan, _CASES)):
        return np.ones((2, draws))
    attempts, coefficients = (
        np.minimum(plan.attempts[few], situation.prospects.cost.shape[1] - 1),
        hazard.coefficients(rng, draws),
    )
    each = drawn_outlook(hazard, situation.case[few], attempts, plan.modes_in_order, window[few], coefficients) + 1e-9
    totals = np.log(each.sum(1) / np.median(each.sum(1), axis=1, keepdims=True))
    # What is unknown of single cases averages out over the whole sample, and not over these few.
    own = each.var(2).sum(1) / each.sum(1).mean(1) ** 2 * (1 - len(few) / plan.attempts.any(1).sum())
    shared = np.sqrt(np.maximum(1 - own / (each.sum(1).var(1) / each.sum(1).mean(1) ** 2 + 1e-30), 0))
    return np.exp(totals * shared[:, None])


def drift_risk(models: FittedModels) -> DriftRisk:
    importance = np.array([outcome.importance for outcome in models.settings.outcomes.values()] or [1.0]) + 1e-9
    unit = np.array([_drift_unit(models, name) for name in models.settings.outcomes] or [1.0])
    within = np.average(models.drift.square[:, :-1] * unit[:, None], axis=0, weights=importance)
    selective = [_drift_unit(models, name) * each.selective for name, each in models.verdicts.items()] or [0 * within]
    return DriftRisk(within, _MODE_GAP**2 * np.mean(selective, axis=0))


def _drift_unit(models: FittedModels, name: str) -> float:
    """The variance in which an outcome's drift is measured, over the outcome's. Ratios to a size vary far less."""
    fit, size = models.fits.get(name), models.paradata.sizes.get(name)
    if size is None:
        return 1.0
    if fit is None:
        return 1 / (models.weight @ size.relative**2 or 1)
    return float(np.nanvar(models.paradata.comparable_answers[name]) / (fit.scale**2 * fit.variance))


def sample_of(models: FittedModels) -> FullSample:
    """Without answers every case's are taken to vary alike, and the plan then aims at balance on the frame."""
    paradata = models.paradata
    snapshot, variance, total = paradata.snapshot, np.zeros(len(models.weight)), 0.0
    for name, outcome in paradata.settings.outcomes.items():
        fit, size = models.fits.get(name), paradata.sizes.get(name)
        prior = size.relative**2 / (models.weight @ size.relative**2 or 1) if size else np.ones(snapshot.size)
        if fit:
            own, trust = fit.residual_variance / fit.variance, fit.answers / (fit.answers + _WELL_KNOWN)
            variance += outcome.importance * (trust * own + (1 - trust) * (models.weight @ own) * prior)
        elif size:
            variance += outcome.importance * prior
        total += outcome.importance * bool(fit or size)
    variance = variance / total if total else np.ones(snapshot.size)
    mode, attempt = np.full(snapshot.size, -1), np.ones(snapshot.size)
    mode[snapshot.responded], attempt[snapshot.responded] = models.effort.mode, models.effort.attempt
    frame, emphasis = paradata.with_intercept, np.ones(snapshot.size)
    eligible = models.eligibility.chance if models.screening else None
    sample = FullSample(
        models.weight, snapshot.responded, frame, variance, emphasis, snapshot.subsampling, mode, attempt, eligible
    )
    if not (sizes := [size.relative for size in paradata.sizes.values()]):
        return sample
    outcomes = len(paradata.settings.outcomes)
    return replace(sample, size=(np.sum(sizes, axis=0) + outcomes - len(sizes)) / outcomes)


def spent_and_left(paradata: Paradata) -> tuple[float, float | None]:
    used, budget = spent(paradata.snapshot, paradata.settings, paradata.attempts), paradata.settings.budget
    return used, None if budget is None else max(budget - used, 0.0)


def situation_of(models: FittedModels, limits: Limits, window: np.ndarray) -> Situation:
    hazard, paradata = models.hazard, models.paradata
    snapshot, settings = paradata.snapshot, paradata.settings
    depth = np.minimum(limits.most_once_released.max(0, initial=0), min(limits.time.slots, _HORIZON))
    used, budget = spent_and_left(paradata)
    situation = Situation(
        sample=sample_of(models),
        case=limits.case,
        prospects=prospects(hazard, limits.case, window, depth),
        tries=paradata.call_history.tries[limits.case],
        most=np.minimum(limits.most, depth),
        least=limits.duties.least,
        slots=limits.time.slots,
        budget=budget,
        spent=used,
        lot=snapshot.lots(settings.seed, "ties")[limits.case],
        drift=drift_risk(models),
        endless=settings.rules.max_attempts is None
        and any(each.max_attempts is None for each in settings.modes.values()),
    )
    return with_area_targets(models, situation)
