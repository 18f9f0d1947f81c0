"""Multiple imputations of every missing answer, drawn from the outcome models."""

import numpy as np
import pandas as pd

from adaptive.models.outcomes import OutcomeFit, Outcomes
from adaptive.weighting.design import SampleDesign
from adaptive.weighting.final import design_columns, with_data

_DONORS = 20


def imputations(outcomes: Outcomes, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """`count` completed copies of the sample, stacked, without the cases known to be ineligible.

    `weight` is the base weight times the chance of being eligible. Outcomes are imputed one by one, so among
    imputed cases they are related only through the covariates. An outcome that has no model keeps its blanks.
    """
    snapshot, settings = outcomes.hazard.evidence.snapshot, outcomes.hazard.evidence.settings
    weight = snapshot.weight * outcomes.hazard.eligibility
    kept = np.flatnonzero(weight)
    completed = {}
    for name, answers in snapshot.answers.items():
        copies = np.tile(answers, (count, 1))
        if name in outcomes.fits:
            shift = outcomes.verdicts[name].used
            shifts = rng.normal(shift.mean, np.sqrt(shift.variance), count)
            _fill(copies, outcomes.fits[name], shifts, rng)
        completed[name] = copies[:, kept].ravel()
    by_case = pd.DataFrame(design_columns(snapshot, SampleDesign.of(snapshot.records.cases), kept))
    by_case = by_case.assign(weight=weight[kept], responded=snapshot.responded[kept])
    # Each column is repeated for every copy, so it is kept as small as it can be.
    small = {"case_id": "category", "variance_stratum": "int32", "variance_unit": "int32", "responded": "int8"}
    place = np.tile(np.arange(len(kept), dtype=np.int32), count)
    own: dict[str, object] = {"imputation": np.repeat(np.arange(1, count + 1, dtype=np.int16), len(kept))}
    own |= {name: values.array.take(place) for name, values in by_case.astype(small).items()}
    return with_data(own, snapshot, settings, kept[place], completed)


def _fill(copies: np.ndarray, outcome: OutcomeFit, shifts: np.ndarray, rng: np.random.Generator) -> None:
    """Each copy has its own draw of the coefficients, and of the `shifts` that the callback strata give the mean."""
    made = outcome.prediction
    missing, answers = np.flatnonzero(np.isnan(copies[0])), copies[0, made.answered]
    if not made.exposure.any():
        return
    order = np.argsort(made.expected[made.answered], kind="stable")
    fitted, residual, possible = made.expected[made.answered][order], made.residual[order], np.unique(answers)
    donors = min(_DONORS, len(fitted))
    for copy, coefficients, shift in zip(copies, made.posterior.draws(rng, len(copies)).T, shifts, strict=True):
        linear = made.design.linear(coefficients)[missing] + shift / made.exposure.sum()
        if made.binary:
            copy[missing] = rng.logistic(size=len(missing)) < linear
            continue
        # Residuals come from respondents with like predictions, which keeps skewness and unequal spread.
        first = np.clip(np.searchsorted(fitted, linear) - donors // 2, 0, len(fitted) - donors)
        drawn = outcome.centre + outcome.scale * (linear + residual[first + rng.integers(donors, size=len(missing))])
        # Rounding up or down at random, to an answer that somebody gave, keeps both the mean and the scale's form.
        position = np.interp(drawn, possible, np.arange(len(possible)))
        copy[missing] = possible[np.minimum((position + rng.random(len(missing))).astype(int), len(possible) - 1)]
