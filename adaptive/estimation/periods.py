"""Each period's own estimates in a continuous survey."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import fields, replace

import numpy as np

from adaptive.disclosure import FEWEST_SHOWN
from adaptive.errors import InputError
from adaptive.estimation.fitted import FittedModels
from adaptive.estimation.results import outcome_estimates
from adaptive.fieldwork import Snapshot
from adaptive.fieldwork.persons import by_person
from adaptive.fieldwork.published import of_periods
from adaptive.models.updating import Updater
from adaptive.results.estimates import Estimates
from adaptive.results.periods import PeriodEstimate
from adaptive.weighting.domains import period_estimates
from adaptive.weighting.final import final_weights

_FEWEST_IN_FIELD = 30  # respondents, before a period that is still in the field has an estimate
_FIGURES = [field.name for field in fields(PeriodEstimate)][3:]


def with_periods(estimates: Estimates, pooled: FittedModels, snapshot: Snapshot) -> Estimates:
    """A pooled period's estimates are those of the delivered weights. One in the field is estimated by itself.

    That keeps its early respondents out of the pooled figures, and lets its own allow for their being early.
    """
    periods, settings, found = snapshot.periods, pooled.settings, []
    if periods is None or not settings.outcomes:
        return estimates
    if periods.pooled.sum() > 1:
        with suppress(InputError):  # the review's notices say why there are no weights
            table = period_estimates(final_weights(pooled.snapshot, settings, pooled.controls))
            found += [
                PeriodEstimate(row["group"], row["outcome"], True, *(row[name] for name in _FIGURES))
                for row in table.to_dict("records")
            ]
    for place in np.flatnonzero(periods.out & ~(periods.pooled & (periods.pooled.sum() > 1))):
        own = estimates.rows
        if not periods.pooled[place]:
            part = by_person(of_periods(snapshot, settings, np.arange(len(periods.names)) == place))
            if part.responded.sum() < _FEWEST_IN_FIELD:
                continue
            own = outcome_estimates(FittedModels.of(part, settings, Updater()))
        found += [
            PeriodEstimate(
                periods.names[place], name, bool(periods.ended[place]), *(vars(row)[key] for key in _FIGURES)
            )
            for name, row in own.items()
        ]
    begins = dict(zip(periods.names, periods.begins, strict=True))
    shown = sorted((row for row in found if row.answers >= FEWEST_SHOWN), key=lambda row: begins[row.period])
    return replace(estimates, by_period=tuple(shown))
