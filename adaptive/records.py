"""The checked tables that intake produces and everything else reads.

A case is known by its position in `Records.cases`. Days are `datetime64[s]` at midnight, and times are local.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

CALL_COLUMNS = {
    "case": "int32",
    "day": "datetime64[s]",  # always set: undated calls have taken a neighbour's date
    "time": "datetime64[s]",  # NaT where the clock time is not known
    "result": "int8",  # a Disposition
    "mode": "int8",  # position in Settings.modes
    "interviewer": "category",
    "cost": "float64",  # NaN where the mode's prices apply
    "appointment": "datetime64[s]",
    "contact_point": "category",
}
RESPONSE_COLUMNS = {
    "case": "int32",
    "day": "datetime64[s]",
    "status": "int8",  # a Disposition, or -1 where none is given
}
HELD_COLUMNS = {"table": "str", "case_id": "str", "day": "datetime64[s]"}
OPT_OUT_COLUMNS = {
    "case_id": "str",
    "day": "datetime64[s]",  # NaT where it is not known
    "is_result": "bool",  # it was the result of a call or response, and so gives the case its status
}
DECISION_COLUMNS = {
    "case": "int32",
    "day": "datetime64[s]",  # the day of the review that proposed it
    "kind": "str",  # draw | stop | resume | release | treatment | control | override | lift-opt-out
    "detail": "str",  # a draw's phase, a treatment's name, an override's action (attempt | hold | stop | clear)
    "probability": "float64",  # of being chosen, for a draw, a treatment or the control group
    "chosen": "bool",  # kept in the draw, given the treatment, put in the control group
    "mode": "str",  # what an override asks for, if anything
    "window": "str",
    "reason": "str",
}


def table(columns: dict[str, str], **values: Any) -> pd.DataFrame:
    """Build one of the tables above. Columns that are left out are blank."""
    size = max((len(each) for each in values.values() if not pd.api.types.is_scalar(each)), default=0)
    blank = {"bool": False, "int8": -1, "int32": -1}

    def column(value: Any, dtype: str) -> Any:
        if isinstance(value, pd.Series):
            return value.astype(dtype)
        if dtype not in ("str", "category"):
            return np.full(size, np.asarray(value, dtype))
        return (
            pd.array([value], dtype).take(np.zeros(size, int))
            if pd.api.types.is_scalar(value)
            else pd.array(value, dtype)
        )

    return pd.DataFrame(
        {name: column(values.get(name, blank.get(dtype)), dtype) for name, dtype in columns.items()}, copy=False
    )


@dataclass(frozen=True)
class Records:
    """All that has been taken in, whatever its date. Row order in the user's files leaves no trace here."""

    # case_id (text), weight, and the categories stratum (never blank), cluster and interviewer (blank if not given).
    # A cluster lies in one stratum. With [frame] fpc, the column fpc holds the sampling units in the stratum.
    # Household and continuous surveys have further columns: see fieldwork/households.py and fieldwork/periods.py.
    cases: pd.DataFrame
    # A row a case; each column is float or category, under the user's name.
    covariates: pd.DataFrame
    # CALL_COLUMNS, sorted by case and then in the order in which the calls were made.
    calls: pd.DataFrame
    # RESPONSE_COLUMNS, at most one row a case, sorted by case; and the category `mode`, if the study names it.
    responses: pd.DataFrame
    # A row for each row of `responses`, a float column for each outcome: NaN if unanswered, 0 or 1 if binary.
    answers: pd.DataFrame
    # A row a case: the columns of Settings.frame_columns(), as categories of text.
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    # Calls and responses whose case is not in the frame yet.
    held: pd.DataFrame = field(default_factory=lambda: table(HELD_COLUMNS))
    notices: tuple[str, ...] = ()
    revision: int = 0
    # The weights are an earlier wave's final weights, and count the population.
    panel_weights: bool = False
    # Requests for no contact that these calls, responses and labels do not show, or no longer do.
    opt_outs: pd.DataFrame = field(default_factory=lambda: table(OPT_OUT_COLUMNS))
    # With [persons], a row a case: what the screener told of its household and person. Blank until then.
    person_covariates: pd.DataFrame | None = None
    # With [persons] person: the records of the persons to interview, whose `cases` have case_id and household.
    persons: Records | None = None
    # Under "calls" and "responses", the ids of the cases whose records there have a day only because they must.
    undated: dict[str, list[str]] = field(default_factory=dict)


def positions(ids: pd.Series, among: pd.Series) -> np.ndarray:
    """Where each id stands among the others, or -1."""
    return pc.index_in(*(pa.array(each, pa.large_string()) for each in (ids, among))).fill_null(-1).to_numpy()


def is_among(ids: pd.Series, among: pd.Series) -> np.ndarray:
    """As `Series.isin`, which would turn each of the others into a Python object and back."""
    return positions(ids, among) >= 0


def by_case_id(decisions: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """A table of DECISION_COLUMNS, with `case_id` in the place of `case`."""
    return decisions.assign(case=ids.array.take(decisions["case"].to_numpy())).rename(columns={"case": "case_id"})
