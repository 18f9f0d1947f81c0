"""The weights that a statistician takes away, their replicates, and estimates by domain."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion
from adaptive.fieldwork import Snapshot
from adaptive.intake import from_frame, parse_numbers
from adaptive.settings import Settings
from adaptive.weighting.adjustment import Adjustment, Weights
from adaptive.weighting.calibration import Calibration
from adaptive.weighting.covariates import Grouping, grouping
from adaptive.weighting.design import SampleDesign
from adaptive.weighting.estimates import Estimate, design_notices
from adaptive.weighting.replicates import Replicated, replicate_count, replicate_factors, replicate_variance
from adaptive.weighting.totals import Margins, Totals
from policies.strata import kish_design_effect

# Wraps the steps of a long loop, to show how far it is.
Track = Callable[[range, str], Iterable[int]]
MOST_DOMAINS = 5000
_ESTIMATE_COLUMNS = ["domain", "group", "outcome", "estimate", "se", "lower", "upper", "answers"]


def silently(steps: range, task: str) -> range:
    return steps


@dataclass(frozen=True)
class FinalWeights:
    snapshot: Snapshot
    settings: Settings
    factors: Weights
    population_factor: np.ndarray  # of each respondent
    replicated: Replicated
    margins: pd.DataFrame | None  # each population total, beside what the weights gave before and after
    notices: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row a respondent: the design, each factor, their product `weight`, and the answers."""
        rows, factors = self.replicated.rows, self.factors
        own = {
            **design_columns(self.snapshot, self.replicated.design, rows),
            "base_weight": factors.base[rows],
            "subsampling_factor": factors.subsampling[rows],
            "nonresponse_factor": factors.nonresponse[rows],
            "frame_factor": factors.calibration[rows],
            "population_factor": self.population_factor,
            "weight": self.replicated.weights[0],
        }
        return with_data(own, self.snapshot, self.settings, rows)

    @property
    def replicate_table(self) -> pd.DataFrame:
        return with_replicates(self.table, self.replicated)

    @property
    def description(self) -> dict[str, float]:
        weight = self.replicated.weights[0]
        effect = kish_design_effect(weight)
        return {
            "respondents": len(weight),
            "population": float(weight.sum()),
            "smallest": float(weight.min()),
            "largest": float(weight.max()),
            "design_effect": effect,
            "effective_size": len(weight) / effect,
            "replicates": len(self.replicated.weights) - 1,
        }

    def estimates(self, by: Sequence[str] = ()) -> pd.DataFrame:
        """Each outcome's mean among those who answered it: overall, in the study's domains, and by columns `by`.

        A group that lies in one sampling unit has no standard error.
        """
        replicated, found = self.replicated, []
        names = dict.fromkeys([*self.settings.weighting.domains, *by])
        domains = {"all": Grouping(["all"], np.zeros(len(replicated.rows), np.intp))}
        domains |= {name: self._domain(name) for name in names}
        for domain, groups in domains.items():
            for outcome, answers in self.snapshot.answers.items():
                values, binary = answers[replicated.rows], self.settings.outcomes[outcome].kind == "binary"
                means = replicated.means(values, groups.code, len(groups.labels))
                variance, known = replicate_variance(means), np.flatnonzero(~np.isnan(values))
                for code, places in pd.Series(known).groupby(groups.code[known]).indices.items():
                    df = replicated.freedom(known[places])
                    made = Estimate.of(means[0, code], variance[code], answers=len(places), df=df, binary=binary)
                    made = made if df else replace(made, se=np.nan, lower=np.nan, upper=np.nan)
                    found.append({"domain": domain, "group": groups.labels[code], "outcome": outcome, **asdict(made)})
        return pd.DataFrame(found, columns=_ESTIMATE_COLUMNS)

    def _domain(self, name: str) -> Grouping:
        records = self.snapshot.records
        known = {self.settings.frame.stratum: records.cases["stratum"], **records.covariates, **records.labels}
        if name not in known:
            raise InputError(
                f"The study does not hold the frame column {name!r}. {suggestion(name, filter(None, known))} "
                "To use another, add it to domains under [weighting] in study.toml."
            )
        groups = grouping(known[name]).take(self.replicated.rows)
        if len(groups.labels) > MOST_DOMAINS:
            raise InputError(f"{name!r} has over {MOST_DOMAINS:,} categories. For small areas, use `adaptive areas`.")
        return groups


def final_weights(
    snapshot: Snapshot, settings: Settings, eligibility: np.ndarray | None = None, *, track: Track = silently
) -> FinalWeights:
    """Weight for subsampling and nonresponse, calibrate to the frame and then to any population totals.

    Every replicate repeats the nonresponse model and both calibrations, so its variance reflects them.
    """
    adjustment, design = Adjustment.of(snapshot, settings, eligibility), SampleDesign.of(snapshot.records.cases)
    rows, chosen = adjustment.respondents, settings.weighting
    if len(np.unique(design.psu[rows])) < 2:
        raise InputError(
            f"Weights need respondents in at least two sampling units (respondents so far: {len(rows)}). "
            + (" ".join(snapshot.records.notices) or "Try again when more interviews are in.")
        )
    factors = adjustment.apply(snapshot.weight)
    before, notices = factors.final[rows], adjustment.notices + design_notices(design)
    calibration, margins = Calibration(chosen.method, chosen.bounds), _margins(snapshot, settings, rows, before)
    population_factor, solution = margins.meet(before, calibration) if margins else (np.ones(len(rows)), None)

    count, short = replicate_count(design, chosen.replicates), 0
    weights = np.empty((count + 1, len(rows)))
    weights[0] = before * population_factor
    nudges = replicate_factors(design, count, np.random.default_rng(settings.seed))
    for number, nudge in zip(track(range(1, count + 1), "Replicate weights"), nudges, strict=True):
        weights[number] = adjustment.apply(snapshot.weight * nudge, near=factors).final[rows]
        if margins and solution:
            weights[number] *= margins.approach(weights[number], calibration, solution.coefficients)[0]
            short += bool(margins.missed(weights[number]).any())

    notices += margins.notices if margins else ()
    if short:
        notices.append(
            f"{short} of the {count} replicates could not quite meet the totals, so standard errors may be a little "
            "large. Wider bounds or larger categories would help."
        )
    if negative := (weights[0] <= 0).sum():
        notices.append(f'Linear calibration gave {negative} weights of 0 or less. The method "raking" never does.')
    if stopped := (snapshot.stopped & ~snapshot.responded).sum():
        notices.append(f"{stopped:,} cases were stopped by score, not at random. They are weighted for as nonresponse.")
    table = margins.table(before, weights[0]) if margins else None
    replicated = Replicated(rows, weights, design)
    return FinalWeights(snapshot, settings, factors, population_factor, replicated, table, tuple(notices))


def _margins(snapshot: Snapshot, settings: Settings, rows: np.ndarray, weight: np.ndarray) -> Margins | None:
    chosen = settings.weighting
    values = {name: snapshot.records.labels[name].iloc[rows] for name in chosen.totals}
    for name, total in chosen.totals.items():
        if not isinstance(total, dict):
            text = from_frame(snapshot.records.labels[[name]], "The frame (summed under [weighting] totals)")
            values[name] = pd.Series(parse_numbers(text, name)[rows])
    for name in chosen.answer_totals:
        if name not in snapshot.answers:
            raise InputError(f"[weighting] answer_totals: {name!r} is no outcome. {suggestion(name, snapshot.answers)}")
        values[name] = pd.Series(snapshot.answers[name][rows])
    totals: Totals = {**chosen.totals, **chosen.answer_totals}
    return Margins.of(values, totals, weight) if totals else None


def design_columns(snapshot: Snapshot, design: SampleDesign, rows: np.ndarray) -> dict[str, object]:
    """Ids, and the strata and sampling units as the variance uses them, numbered from 1."""
    psu = design.psu[rows]
    ids = snapshot.records.cases["case_id"].array[rows]
    return {"case_id": ids, "variance_stratum": design.stratum[psu] + 1, "variance_unit": psu + 1}


def with_data(
    own: dict[str, object],
    snapshot: Snapshot,
    settings: Settings,
    rows: np.ndarray,
    answers: dict[str, np.ndarray] | None = None,
) -> pd.DataFrame:
    """Add the domains and outcomes. One whose name is taken, such as a person's `weight`, gets `_value` added."""
    data = {name: snapshot.records.labels[name].array[rows] for name in settings.weighting.domains}
    data |= {name: values[rows] for name, values in snapshot.answers.items()} if answers is None else answers
    data = {f"{name}_value" if name in own else name: values for name, values in data.items()}
    return pd.DataFrame(own | data, copy=False)


def with_replicates(table: pd.DataFrame, replicated: Replicated) -> pd.DataFrame:
    """Replicates get seven digits, which nearly halves their file and moves no standard error that is shown."""
    names = [f"replicate_{number}" for number in range(1, len(replicated.weights))]
    rounded = replicated.weights[1:].astype(np.float32)
    return pd.concat([table, pd.DataFrame(rounded.T, columns=names, copy=False)], axis=1)
