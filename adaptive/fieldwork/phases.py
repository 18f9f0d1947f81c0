"""The probabilities of phases stated in study.toml, and subsamples that were drawn elsewhere."""

from datetime import date

import numpy as np
import pandas as pd

from adaptive.dispositions import Disposition
from adaptive.errors import InputError
from adaptive.fieldwork.labels import NO, by_group, per_case
from adaptive.records import DECISION_COLUMNS, Records, table
from adaptive.settings import Settings
from adaptive.settings.sampling import Phase
from adaptive.spelling import fold

_YES = frozenset({"1", "yes", "y", "true", "t"})
_OUT_OF_IT = [Disposition.INTERVIEW, Disposition.INELIGIBLE]


def stated_fractions(records: Records, name: str, phase: Phase) -> np.ndarray:
    """Each case's chance of being kept."""
    if not isinstance(phase.fraction, dict):
        return np.full(len(records.cases), phase.fraction, float)
    groups = records.labels[phase.by] if phase.by else records.cases["stratum"]
    return by_group(groups, phase.fraction, 1.0, f"[subsample.phases.{name}] fraction")


def with_outside_draws(decisions: pd.DataFrame, records: Records, settings: Settings, as_of: date) -> pd.DataFrame:
    """Add the draws that were made elsewhere. They are facts, so they need no approval."""
    for name, phase in settings.subsample.phases.items():
        if phase.selected and phase.begins and phase.begins <= as_of:
            others = decisions[(decisions["kind"] != "draw") | (decisions["detail"] != name)]
            decisions = pd.concat([others, _outside_draw(records, name, phase)], ignore_index=True)
    return decisions


def _outside_draw(records: Records, name: str, phase: Phase) -> pd.DataFrame:
    day, calls, responses = np.datetime64(phase.begins, "s"), records.calls, records.responses
    marks = records.labels[str(phase.selected)]
    mark = per_case(marks, fold)
    chosen, at_risk = np.isin(mark, list(_YES)), mark != ""
    _refuse(records, ~chosen & ~np.isin(mark, list(NO)), marks, "Write yes if kept, no if dropped, or leave it blank.")
    # Those who had answered by then were in no draw, however the column marks them.
    at_risk[calls["case"][(calls["day"] < day) & calls["result"].isin(_OUT_OF_IT)]] = False
    at_risk[responses["case"][(responses["day"] < day) & responses["status"].isin([-1, *_OUT_OF_IT])]] = False

    if phase.probability:
        column = records.labels[phase.probability]
        probability = per_case(column, lambda text: pd.to_numeric(text.replace(",", "."), errors="coerce"))
        valid = (probability > 0) & (probability <= 1)
        _refuse(records, at_risk & chosen & ~valid, column, "A kept case needs a probability above 0 and at most 1.")
        if (at_risk & chosen).any():  # files often give none for the dropped, who need one only if worked anyway
            probability = np.where(valid, probability, probability[at_risk & chosen].mean())
    elif phase.fraction:
        probability = stated_fractions(records, name, phase)
    else:
        group = records.labels[phase.by].array.codes + np.intp(1) if phase.by else np.zeros(len(mark), int)
        probability = (np.bincount(group, at_risk & chosen) / np.maximum(np.bincount(group, at_risk), 1))[group]
    unrepresented = at_risk & ~(probability > 0)
    _refuse(records, unrepresented, marks, "Nobody in its group was kept, so no weight can speak for it. Check `from`.")
    case = np.flatnonzero(at_risk)
    drawn = {"probability": probability[case], "chosen": chosen[case]}
    return table(DECISION_COLUMNS, case=case, day=day, kind="draw", detail=name, **drawn)


def _refuse(records: Records, wrong: np.ndarray, column: pd.Series, remedy: str) -> None:
    if wrong.any():
        first = int(wrong.argmax())
        found = per_case(column, str)[first]
        raise InputError(
            f"In the frame, {column.name} is {str(found)!r} for case {records.cases['case_id'].iloc[first]} "
            f"(cases affected: {wrong.sum():,}). {remedy}"
        )
