"""Change since an earlier wave: in a panel through attrition weights, and otherwise between independent samples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.errors import InputError
from adaptive.weighting.adjustment import Adjustment, weighting_columns
from adaptive.weighting.final import FinalWeights, Track, design_columns, silently, with_replicates
from adaptive.weighting.intervals import mean_interval
from adaptive.weighting.replicates import Replicated, replicate_variance

CHANGE_COLUMNS = ["outcome", "earlier", "now", "change", "se", "lower", "upper", "answers"]


@dataclass(frozen=True)
class Change:
    table: pd.DataFrame  # CHANGE_COLUMNS, for the outcomes that both waves have under one name
    panel_weights: pd.DataFrame | None  # a row for each person who responded both times


def independent_change(now: FinalWeights, earlier: FinalWeights) -> Change:
    """The two variances add, with Satterthwaite's degrees of freedom. Shared clusters make that cautious."""
    found = []
    for name in _shared_outcomes(now, earlier):
        sides = []
        for wave in (earlier, now):
            values = wave.snapshot.answers[name][wave.replicated.rows]
            if (known := ~np.isnan(values)).any() and (df := wave.replicated.freedom(known)):
                means = wave.replicated.means(values)[:, 0]
                sides.append((means[0], replicate_variance(means), df, known.sum()))
        if len(sides) == 2:
            mean, variance, freedom, answers = np.array(sides, float).T
            pooled = variance.sum() ** 2 / (variance**2 @ (1 / freedom)) if variance.any() else freedom.sum()
            found.append(_row(name, mean[0], mean[1], variance.sum(), pooled, answers[1]))
    return Change(pd.DataFrame(found, columns=CHANGE_COLUMNS), None)


def panel_change(
    now: FinalWeights, earlier: FinalWeights, eligibility: np.ndarray, *, track: Track = silently
) -> Change:
    """Weight those who responded twice up to the earlier respondents who are still eligible.

    Attrition is modelled on the earlier covariates and the earlier answers, afresh in each of that wave's
    replicates. An earlier respondent who is missing from this frame counts as lost.
    """
    before, rows = earlier.snapshot, earlier.replicated.rows
    place = pd.Index(now.snapshot.records.cases["case_id"]).get_indexer(before.records.cases["case_id"].array[rows])
    columns = [values.iloc[rows] for values in weighting_columns(before, earlier.settings)]
    base = np.maximum(earlier.replicated.weights, 1e-9)
    attrition = Adjustment.prepare(
        [*columns, *(pd.Series(answers[rows]) for answers in before.answers.values())],
        base=base[0],
        responded=np.append(now.snapshot.responded, False)[place],
        subsampling=np.append(now.snapshot.subsampling, 1.0)[place],
        eligibility=np.append(eligibility, 1.0)[place],
    )
    stayed = attrition.respondents
    if len(stayed) < 2:
        raise InputError(
            f"{len(stayed)} respondents of {earlier.settings.name!r} have responded again, too few for a panel. "
            "Check that both waves use the same ids, or set panel = false under [weighting]."
        )
    full = attrition.apply(base[0])
    weights = np.empty((len(base), len(stayed)))
    weights[0] = full.final[stayed]
    for number in track(range(1, len(base)), "Attrition weights"):
        weights[number] = attrition.apply(base[number], near=full).final[stayed]
    panel = Replicated(rows[stayed], weights, earlier.replicated.design)

    found = []
    answers: dict[str, np.ndarray] = {}
    for name in _shared_outcomes(now, earlier):
        first, second = before.answers[name][panel.rows], now.snapshot.answers[name][place[stayed]]
        answers |= {f"{name}_earlier": first, f"{name}_now": second}
        if (both := ~np.isnan(second - first)).any() and (df := panel.freedom(both)):
            start, change = panel.means(np.where(both, first, np.nan))[0, 0], panel.means(second - first)[:, 0]
            found.append(_row(name, start, start + change[0], float(replicate_variance(change)), df, both.sum()))
    factors = {
        "earlier_weight": base[0, stayed],
        "subsampling_factor": full.subsampling[stayed],
        "attrition_factor": (full.nonresponse * full.calibration)[stayed],
        "weight": weights[0],
    }
    table = pd.DataFrame(design_columns(before, panel.design, panel.rows) | factors | answers)
    return Change(pd.DataFrame(found, columns=CHANGE_COLUMNS), with_replicates(table, panel))


def _shared_outcomes(now: FinalWeights, earlier: FinalWeights) -> list[str]:
    return [name for name in now.snapshot.answers if name in earlier.snapshot.answers]


def _row(name: str, earlier: float, now: float, variance: float, df: float, answers: int) -> tuple:
    lower, upper = mean_interval(now - earlier, variance, df=df)
    return name, earlier, now, now - earlier, np.sqrt(variance), lower, upper, int(answers)
