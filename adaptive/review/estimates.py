"""Each outcome's estimate and interval, what it rests on, and how far other assumptions would move it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from adaptive import weighting
from adaptive.display import short_table
from adaptive.models.callback_strata import Shift
from adaptive.models.outcomes import FEWEST_ANSWERS, OutcomeFit, Outcomes
from adaptive.phrases import counted, figure
from adaptive.review.plain import plain
from adaptive.weighting import SampleDesign, mean_interval, proportion_interval

_HINT = 1.96  # standard errors between modes: too few to move the estimate, but enough to mention
COLUMNS = (
    "outcome", "estimate", "lower", "upper", "se", "answers", "respondent_mean",
    "frame_only", "callback_strata", "no_anchor", "mode_effect", "sensitivity_lower", "sensitivity_upper",
    "design_estimate", "design_lower", "design_upper", "stopped_share",
)  # fmt: skip


@dataclass(frozen=True)
class Estimates:
    rows: dict[str, dict[str, float]]
    notices: tuple[str, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([{"outcome": name, **row} for name, row in self.rows.items()], columns=list(COLUMNS))

    @property
    def summary(self) -> dict[str, Any]:
        rows = {name: {column: row.get(column) for column in COLUMNS[1:]} for name, row in self.rows.items()}
        return plain({"outcomes": rows, "notices": self.notices})

    def _repr_html_(self) -> str:
        return short_table("Estimates", {}, self.table[list(COLUMNS[:7])], self.notices)


def estimates_of(outcomes: Outcomes, *, design_based: bool = True) -> Estimates:
    snapshot, settings = outcomes.hazard.evidence.snapshot, outcomes.hazard.evidence.settings
    design = SampleDesign.of(snapshot.records.cases)
    stopped_share = float(outcomes.weight @ (snapshot.stopped & ~snapshot.responded))
    rows: dict[str, dict[str, float]] = {}
    notices: list[str] = []
    weighted = {}
    if design_based and outcomes.fits:
        second_opinion = weighting.design_based(snapshot, settings, outcomes.hazard.eligibility)
        weighted, notices = second_opinion.estimates, list(second_opinion.notices)
    stands_for = snapshot.weight * snapshot.subsampling
    for name, answers in snapshot.answers.items():
        answered = np.isfinite(answers)
        rows[name] = row = {"answers": int(answered.sum()), "stopped_share": stopped_share}
        if answered.any():
            row["respondent_mean"] = float(np.average(answers[answered], weights=stands_for[answered]))
        if other := weighted.get(name):
            row |= {"design_estimate": other.estimate, "design_lower": other.lower, "design_upper": other.upper}
        if name in outcomes.fits:
            row |= _modelled(outcomes, outcomes.fits[name], design)
            notices += _doubts(outcomes, name, row)
        elif row["answers"] >= FEWEST_ANSWERS:
            row["estimate"] = float(answers[answered][0])
            if settings.outcomes[name].kind == "binary":
                limits = proportion_interval(row["estimate"], 0.0, n=row["answers"], df=row["answers"] - 1)
                row["lower"], row["upper"] = map(float, limits)
            notices.append(
                f"{name} never varies: all {row['answers']:,} answers are {row['estimate']:g}, so it has no model. "
                "Check its column and codes under [outcomes]."
            )
        elif snapshot.responded.any():
            notices.append(
                f"{name} has {counted(row['answers'], 'answer')} so far. An estimate needs {FEWEST_ANSWERS}."
            )
    if snapshot.answers and not snapshot.responded.any():
        notices.append("There are no respondents yet, so there are no estimates. The plan rests on the priors.")
    if rows and stopped_share > 0:
        notices.append(
            f"{stopped_share:.1%} of the sample was stopped by score. That is not a random subsample, "
            "so only the model speaks for those cases."
        )
    if anyway := snapshot.selection.worked_anyway:
        notices.append(f"{anyway:,} cases dropped by a subsample were worked anyway. The weights follow what happened.")
    return Estimates(rows, tuple(notices))


def _modelled(outcomes: Outcomes, outcome: OutcomeFit, design: SampleDesign) -> dict[str, float]:
    prediction, verdict = outcome.prediction, outcomes.verdicts[outcome.name]
    sampling = design.variance(prediction.influence)
    # A sample of one cluster shows no variance between clusters; its cases then stand in for them.
    sampling = sampling if np.isfinite(sampling) else float(prediction.influence @ prediction.influence)
    answers = len(prediction.y)
    freedom = max(min(design.degrees_of_freedom() or answers, answers - prediction.posterior.effective_parameters), 1)

    def under(shift: Shift) -> tuple[float, float, float, float]:
        mean = outcome.centre + outcome.scale * (prediction.mean + shift.mean)
        variance = outcome.scale**2 * (sampling + prediction.shrinkage_variance + shift.variance)
        if prediction.binary:
            mean = float(np.clip(mean, 0.5 / outcomes.weight.size, 1 - 0.5 / outcomes.weight.size))
            lower, upper = proportion_interval(mean, variance, n=answers, df=freedom, method="logit")
        else:
            lower, upper = mean_interval(mean, variance, df=freedom)
        return mean, float(lower), float(upper), float(np.sqrt(variance))

    row = dict(zip(("estimate", "lower", "upper", "se"), under(verdict.used), strict=True))
    others = {name: under(shift) for name, shift in verdict.alternatives.items()}
    row |= {name: result[0] for name, result in others.items()}
    row["sensitivity_lower"] = min(row["lower"], *(result[1] for result in others.values()))
    row["sensitivity_upper"] = max(row["upper"], *(result[2] for result in others.values()))
    return row


def _doubts(outcomes: Outcomes, name: str, row: dict[str, float]) -> list[str]:
    """Say so where the estimate leans on an assumption, or the two estimators part ways."""
    settings, verdict = outcomes.hazard.evidence.settings, outcomes.verdicts[name]
    selective = [mode for mode, chance in zip(settings.modes, verdict.selective, strict=True) if chance > 0.3]
    moved, anchor = abs(row["estimate"] - row["frame_only"]) / row["se"], settings.anchor_mode
    numbers = {key: figure(value) for key, value in row.items()}
    span = f"Other assumptions allow {numbers['sensitivity_lower']} to {numbers['sensitivity_upper']}."
    if anchor in selective:
        return [
            f"{name}: people who are easy to reach answer differently in every mode, {anchor} included, so no mode "
            f"can speak for the nonrespondents. Treat the estimate of {numbers['estimate']} with caution; the frame "
            f"alone gives {numbers['frame_only']}. {span}"
        ]
    if settings.plan.mode_effect and moved > 0.5:
        return [
            f"{name}: answers were adjusted to those given by {anchor}, which moves the estimate from "
            f"{numbers['frame_only']} to {numbers['estimate']}. This assumes that the modes recruit alike. {span}"
        ]
    if selective or moved > 0.5:
        trusted = f"{anchor} recruits people whatever their answers" if anchor else "late respondents resemble the rest"
        return [
            f"{name}: respondents by {' and '.join(selective) or 'one mode'} differ from the others in ways that the "
            f"frame does not show. The estimate of {numbers['estimate']} allows for that; the frame alone gives "
            f"{numbers['frame_only']}. It assumes that {trusted}, and that the modes measure alike. {span}"
        ]
    if (gap := verdict.alternatives["mode_effect"]).mean ** 2 > _HINT**2 * gap.variance > 0:
        return [
            f"{name}: answers differ somewhat between modes, which may be chance. The estimate of "
            f"{numbers['estimate']} assumes that the modes measure alike; if they do not, it would be "
            f"{numbers['mode_effect']}. {span}"
        ]
    if abs(row.get("design_estimate", row["estimate"]) - row["estimate"]) > 1.5 * row["se"]:
        return [
            f"{name}: the model gives {numbers['estimate']} and the weights {numbers['design_estimate']}. A few large "
            "weights, or groups with hardly any respondents, are the usual cause."
        ]
    return []
