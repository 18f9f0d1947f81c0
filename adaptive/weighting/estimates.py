"""The design-based estimate of each outcome's mean, with its linearised two-phase variance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaptive.fieldwork import Snapshot
from adaptive.settings import Settings
from adaptive.weighting.adjustment import TO_FRAME, Adjustment, Weights
from adaptive.weighting.covariates import generalised_inverse
from adaptive.weighting.design import SampleDesign
from adaptive.weighting.intervals import mean_interval, proportion_interval


@dataclass(frozen=True, slots=True)
class Estimate:
    estimate: float
    se: float
    lower: float
    upper: float
    answers: int

    @classmethod
    def of(
        cls, mean: float, variance: float, *, answers: int, df: float, binary: bool, exact: bool = False
    ) -> Estimate:
        """`exact` says that a variance of 0 is real, as in a full count, and not a small sample's luck."""
        if exact and variance < 1e-20 * (1 + mean**2):
            return cls(float(mean), 0.0, float(mean), float(mean), answers)
        if binary:
            mean = min(max(mean, 0.0), 1.0)
            lower, upper = proportion_interval(mean, variance, n=answers, df=df)
        else:
            lower, upper = mean_interval(mean, variance, df=df)
        return cls(float(mean), float(np.sqrt(variance)), float(lower), float(upper), answers)

    def as_total(self) -> dict[str, float]:
        return {"total": self.estimate, "total_se": self.se, "total_lower": self.lower, "total_upper": self.upper}


@dataclass(frozen=True, slots=True)
class DesignBased:
    estimates: dict[str, Estimate | None]  # None where a notice says why not
    weights: Weights
    design: SampleDesign
    notices: tuple[str, ...]


def design_based(snapshot: Snapshot, settings: Settings, eligibility: np.ndarray) -> DesignBased:
    """Estimate each outcome's mean in the eligible population from the respondents' final weights.

    With B from the regression of y on the weighting columns, every sampled case contributes its base weight times
    (x'B - mean), and each respondent also its final weight times its residual. The first part is the variance of
    the sample, the second adds subsampling and nonresponse (Sarndal and Lundstrom 2005).
    """
    adjustment = Adjustment.of(snapshot, settings, eligibility)
    weights, design = adjustment.apply(snapshot.weight), SampleDesign.of(snapshot.records.cases)
    notices, final = adjustment.notices + design_notices(design), weights.final
    eligible, rows, matrix = (
        snapshot.weight * adjustment.eligibility,
        adjustment.respondents,
        adjustment.respondent_matrix,
    )
    estimates: dict[str, Estimate | None] = {}
    shared: dict[bytes, _Answerers] = {}
    for name, values in snapshot.answers.items():
        answered = ~np.isnan(values[rows])
        key = answered.tobytes()
        if key not in shared and answered.sum() > 1:
            shared[key] = _Answerers.of(answered, adjustment, final, design)
        if key not in shared or shared[key].psus < 2:
            estimates[name] = None
            notices.append(f"No design-based estimate of {name} yet: it needs answers from two sampling units.")
            continue
        group = shared[key]
        y = np.where(group.answered, values[rows], 0)
        mean = group.weight @ y / group.weight.sum()
        predicted = adjustment.matrix.linear(group.inverse @ matrix.totals(group.weight * (y - mean)))
        contribution = eligible * predicted
        residual = group.inflated * (y - mean - predicted[rows])
        contribution[rows] += residual
        # The finite population correction does not apply to nonresponse.
        own = np.divide(eligible[rows], group.weight, out=np.ones(len(rows)), where=group.answered)
        missing = design.fraction[rows] * np.maximum(1 - own, 0)
        variance = (design.variance(contribution) + missing @ residual**2) / group.weight.sum() ** 2
        binary, answers = settings.outcomes[name].kind == "binary", int(group.answered.sum())
        estimates[name] = Estimate.of(mean, variance, answers=answers, df=group.df, binary=binary)
    return DesignBased(estimates, weights, design, tuple(notices))


def design_notices(design: SampleDesign) -> list[str]:
    if not design.lonely or len(design.stratum) < 2:
        return []
    return [
        f"Strata with a single sampling unit ({design.lonely}) were pooled with others for the standard errors, "
        "which may therefore be a little large."
    ]


@dataclass(frozen=True, slots=True)
class _Answerers:
    """All that does not depend on what was said. Arrays go by respondent; one who skipped the item has no weight."""

    answered: np.ndarray
    weight: np.ndarray
    inflated: np.ndarray  # to undo the shrinking of residuals by the fit
    inverse: np.ndarray
    psus: int
    df: int

    @classmethod
    def of(cls, answered: np.ndarray, adjustment: Adjustment, final: np.ndarray, design: SampleDesign) -> _Answerers:
        rows, matrix = adjustment.respondents[answered], adjustment.respondent_matrix
        weight, enough = final[adjustment.respondents], len(rows) >= 3 * matrix.width
        if not answered.all():
            # Item nonresponse: those who answered are calibrated to all respondents.
            totals, weight = matrix.totals(weight), weight * answered * (weight.sum() / (weight @ answered))
            if enough:
                weight = weight * TO_FRAME.solve(matrix, weight, totals).fitted
        inverse, rank = generalised_inverse(matrix.gram(weight)) if enough else (np.zeros((matrix.width,) * 2), 0)
        leverage = np.minimum(matrix.leverage(weight, inverse, rank), 0.9)
        psus = int(np.count_nonzero(np.bincount(design.psu[rows])))
        return cls(answered, weight, weight / np.sqrt(1 - leverage), inverse, psus, design.degrees_of_freedom(rows))
