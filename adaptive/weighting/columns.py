"""Checked access to the columns of a user's DataFrame."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion

MOST_CATEGORIES = 300  # of one covariate
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


def column(data: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"The data must be a pandas DataFrame, not a {type(data).__name__}.")
    if not isinstance(name, Hashable):
        raise InputError(f"Give the name of a column of the data, not a {type(name).__name__}.")
    if name not in data.columns:
        raise InputError(f"The data have no column {name!r}. {suggestion(str(name), map(str, data.columns))}")
    if isinstance(values := data[name], pd.DataFrame):
        raise InputError(f"The data have several columns named {name!r}. Keep one.")
    return values


def covariate(data: pd.DataFrame, name: str) -> pd.Series:
    """Numbers as floats whatever their dtype, and times as days. Any other column holds categories."""
    values = column(data, name).infer_objects()
    if values.dtype.kind in "mM":
        elapsed = values if values.dtype.kind == "m" else values - pd.Timestamp(0, tz=values.dt.tz)
        return (elapsed / pd.Timedelta(days=1)).astype(float)
    if values.dtype.kind in "iuf" or pd.api.types.infer_dtype(values) in _NUMBERS:
        return pd.Series(numbers(data, name), data.index, name=name)
    if (count := values.nunique()) > MOST_CATEGORIES:
        raise InputError(
            f"Covariate {name!r} has {count:,} categories, and the limit is {MOST_CATEGORIES}. "
            "Merge some, or if it holds numbers as text, convert it with pandas.to_numeric."
        )
    return values


def covariate_columns(data: pd.DataFrame, names: Sequence[str]) -> dict[str, pd.Series]:
    return {name: covariate(data, name) for name in ([names] if isinstance(names, str) else names)}


def numbers(data: pd.DataFrame, name: str, *, blanks: bool = True, least: float = -np.inf) -> np.ndarray:
    """The column as floats, with NaN for blanks where those are allowed."""
    values = column(data, name)
    converted = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    readable = np.isfinite(converted) & (values.dtype.kind not in "mM")
    require(data, name, readable | values.isna().to_numpy(), "a number, or blank" if blanks else "a number")
    require(data, name, blanks | readable, "a value")
    require(data, name, ~(converted < least), f"{least:g} or more")
    return converted


def positive(data: pd.DataFrame, name: str, what: str = "a number") -> np.ndarray:
    values = numbers(data, name)
    require(data, name, values > 0, f"{what} above 0")
    return values


def weights(data: pd.DataFrame, name: str | None) -> np.ndarray:
    return np.ones(len(data)) if name is None else positive(data, name, "a weight")


def require(data: pd.DataFrame, name: str, valid: np.ndarray, expected: str) -> None:
    if not valid.all():
        first = int(valid.argmin())
        value = data[name].iloc[[first]]
        found = "a blank" if value.isna().all() else repr(value.tolist()[0])
        raise InputError(
            f"Column {name!r}, row {data.index[first]}: found {found} but need {expected} "
            f"(rows affected: {(~valid).sum()})."
        )
