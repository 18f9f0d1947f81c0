"""Each outcome's estimate and interval, and how far other assumptions would move it."""

from __future__ import annotations

from dataclasses import asdict, replace

import numpy as np

from adaptive.estimation.cautions import caution, drift_notice, study_notices
from adaptive.estimation.fitted import FittedModels
from adaptive.estimation.headline import Headline
from adaptive.estimation.late_respondents import late_respondents
from adaptive.models.outcome_terms import FEWEST_ANSWERS
from adaptive.models.threads import meanwhile
from adaptive.phrases import counted
from adaptive.results.estimates import EligibleCount, Estimates, OutcomeEstimate
from adaptive.weighting import Estimate


def estimates_of(models: FittedModels) -> Estimates:
    weighted, notices = {}, list[str]()
    with meanwhile(lambda: models.design_based if models.fits else None, cases=models.snapshot.size) as by_weights:
        rows, late = outcome_estimates(models), late_respondents(models)
    if found := by_weights.result():
        weighted, notices = found.estimates, list(found.notices)
    for name, row in rows.items():
        if other := weighted.get(name):
            row = replace(row, design_estimate=other.estimate, design_lower=other.lower, design_upper=other.upper)
            rows[name] = row
        if name in models.fits:
            notices += drift_notice(name, row, late.get(name)) + caution(models, name, row)
        elif row.answers >= FEWEST_ANSWERS:
            notices.append(
                f"{name} never varies: all {row.answers:,} answers are {row.estimate:g}, so it has no model. "
                "Check its column and codes under [outcomes]."
            )
        elif models.snapshot.responded.any():
            notices.append(f"{name} has {counted(row.answers, 'answer')} so far. An estimate needs {FEWEST_ANSWERS}.")
    eligibility = models.eligibility
    count = EligibleCount(eligibility.chance.sum(), eligibility.lowest.sum(), eligibility.highest.sum(), _size(models))
    return Estimates(rows, count, late, (*notices, *study_notices(models, _stopped_share(models))))


def outcome_estimates(models: FittedModels) -> dict[str, OutcomeEstimate]:
    """Without the second opinion from weighting alone, and with no notices."""
    snapshot, rows, size = models.snapshot, {}, _size(models)
    stands_for, stopped_share = snapshot.weight * snapshot.subsampling, _stopped_share(models)
    for name, answers in snapshot.answers.items():
        answered, outcome = np.isfinite(answers), models.settings.outcomes[name]
        row = OutcomeEstimate(answers=int(answered.sum()), stopped_share=stopped_share, estimand=outcome.estimand)
        if answered.any():
            row = replace(row, respondent_mean=float(np.average(answers[answered], weights=stands_for[answered])))
        if name in models.fits:
            row = _modelled(models, name, row)
        elif row.answers >= FEWEST_ANSWERS:
            value = float(answers[answered][0])
            row = replace(row, estimate=value, total=value * size)
            if outcome.kind == "binary":
                found = Estimate.of(value, 0.0, answers=row.answers, df=row.answers - 1, binary=True)
                limits = {"lower": found.lower, "upper": found.upper}
                row = replace(row, **limits, **{f"total_{key}": limit * size for key, limit in limits.items()})  # type: ignore[arg-type]
        rows[name] = row
    return rows


def _size(models: FittedModels) -> float:
    return models.population.size if models.population.known else np.nan


def _stopped_share(models: FittedModels) -> float:
    return float(models.weight @ (models.snapshot.stopped & ~models.snapshot.responded))


def _modelled(models: FittedModels, name: str, row: OutcomeEstimate) -> OutcomeEstimate:
    made, fit, population = models.headlines[name], models.fits[name], models.population
    binary, stated = fit.prediction.binary, made.variance == 0

    def interval(under: Headline) -> Estimate:
        mean = under.mean
        if binary and not stated:
            mean = float(np.clip(mean, 0.5 / models.snapshot.size, 1 - 0.5 / models.snapshot.size))
        return Estimate.of(mean, under.variance, answers=row.answers, df=under.freedom, binary=binary, exact=True)

    shifts = {label: shift.times(not stated) for label, shift in models.alternatives(name).items()}
    found, others = interval(made), {label: interval(made.under(shift)) for label, shift in shifts.items()}
    sizes = dict.fromkeys(others, 1.0)
    for label, chance in {
        "all_eligible": models.eligibility.highest,
        "none_eligible": models.eligibility.lowest,
    }.items():
        added = (chance - models.eligibility.chance) * models.snapshot.weight
        added = added / (models.eligibility.chance @ models.snapshot.weight)
        moved = 0.0 if stated else added @ (made.expected - made.mean) / (1 + added.sum())
        others[label] = interval(replace(made, frame_only=made.frame_only + moved))
        sizes[label] = 1.0 if population.fixed else 1 + added.sum()
    row = replace(
        row,
        **asdict(found),
        **{label: each.estimate for label, each in others.items()},  # type: ignore[arg-type]
        sensitivity_lower=min(found.lower, *(each.lower for each in others.values())),
        sensitivity_upper=max(found.upper, *(each.upper for each in others.values())),
    )
    if not population.known:
        return row

    size, variance = population.size, made.variance
    if not population.fixed:
        of_total = population.design.variance(made.influence + made.mean * models.size_influence)
        variance = of_total + made.beyond_design if np.isfinite(of_total) else variance
    total = Estimate.of(size * found.estimate, size**2 * variance, answers=row.answers, df=made.freedom, binary=False)
    # Each assumption's interval, widened as the total's is by the doubt about the population's size.
    wider = max((total.upper - total.lower) / size - (found.upper - found.lower), 0) / 2
    limits = [
        size * sizes[label] * np.array([each.lower - wider, each.upper + wider]) for label, each in others.items()
    ]
    lowest, highest = float(min(total.lower, np.min(limits))), float(max(total.upper, np.max(limits)))
    return replace(row, **total.as_total(), total_sensitivity_lower=lowest, total_sensitivity_upper=highest)  # type: ignore[arg-type]
