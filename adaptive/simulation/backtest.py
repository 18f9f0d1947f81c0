"""Forecasts made on past mornings, beside what then happened."""

from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.calendar import day_number
from adaptive.models.hazard import Hazard
from adaptive.models.paradata import Paradata
from adaptive.models.predictors import CONTACT, INELIGIBLE, INTERVIEW
from adaptive.planning.forecast import carry_on_totals
from adaptive.review import fit_models
from adaptive.settings import Settings

_DRAWS = 200
_AT_ONCE = 5000  # attempts, to bound the memory that the draws take


def on_morning(whole: Snapshot, settings: Settings, day: date) -> Snapshot:
    return Snapshot.take(whole.records, settings, day, decisions=whole.decisions, earlier_waves=whole.earlier_waves)


def forecasts_on(final: Paradata, day: date, days_ahead: int, start: dict[str, np.ndarray]) -> dict[str, Any]:
    """That morning's forecast of the end if the team carried on, and of the attempts really made in the next days.

    The fit that it may `start` from saves time and changes no result, so it tells the models nothing of the future.
    """
    models = fit_models(on_morning(final.snapshot, final.settings, day), final.settings, start)
    rng = np.random.default_rng([final.settings.seed, day.toordinal(), 1])
    row = {f"final_{name}": value for name, value in carry_on_totals(models, rng).items()}
    return {"day": day} | _coming_interviews(models.hazard, final, day, day + timedelta(days_ahead)) | row


def _coming_interviews(hazard: Hazard, final: Paradata, first: date, until: date) -> dict[str, float]:
    """Each attempt is predicted from its case's history up to then, by the model as it stood on the first morning."""
    made, rng = final.attempts, np.random.default_rng([final.settings.seed, first.toordinal()])
    rows = np.flatnonzero(final.at_risk & (made.day >= day_number(first)) & (made.day < day_number(until)))
    needed = {stage: fit for stage, fit in hazard.posteriors.items() if stage in (INELIGIBLE, CONTACT, INTERVIEW)}
    hazard = replace(hazard, posteriors=needed)
    coefficients, totals = hazard.posterior_draws(rng, _DRAWS), np.zeros(_DRAWS)
    for start in range(0, len(rows), _AT_ONCE):
        part = rows[start : start + _AT_ONCE]
        chance = hazard.chances(made.case[part], final.call_history.past.take(part), coefficients)
        interview = (1 - chance.get(INELIGIBLE, 0)) * chance[CONTACT] * chance[INTERVIEW]
        totals += (rng.random(interview.shape) < interview).sum(axis=0)
    lower, upper = np.quantile(totals, [0.05, 0.95], method="weibull")
    return {
        "attempts": len(rows),
        "interviews": int((made.outcome[rows] == Disposition.INTERVIEW).sum()),
        "expected": totals.mean(),
        "lower": lower,
        "upper": upper,
    }
