"""Checked access to the columns of a user's DataFrame."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion


def column(data: pd.DataFrame, name: str) -> pd.Series:
    if name not in data.columns:
        raise InputError(f"The data have no column {name!r}. {suggestion(str(name), map(str, data.columns))}")
    if isinstance(values := data[name], pd.DataFrame):
        raise InputError(f"The data have several columns named {name!r}. Keep one.")
    return values


def columns(data: pd.DataFrame, names: Sequence[str]) -> dict[str, pd.Series]:
    return {name: column(data, name) for name in ([names] if isinstance(names, str) else names)}


def numbers(data: pd.DataFrame, name: str) -> np.ndarray:
    """The column as floats, NaN where blank."""
    values = column(data, name)
    converted = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    require(data, name, np.isfinite(converted) | values.isna().to_numpy(), "a number, or blank")
    return converted


def weights(data: pd.DataFrame, name: str | None) -> np.ndarray:
    if name is None:
        return np.ones(len(data))
    weight = numbers(data, name)
    require(data, name, weight > 0, "a weight above 0")
    return weight


def require(data: pd.DataFrame, name: str, valid: np.ndarray, expected: str) -> None:
    if not valid.all():
        first = int(valid.argmin())
        raise InputError(
            f"Column {name!r}, row {data.index[first]}: found {data[name].iloc[[first]].tolist()[0]!r} but need "
            f"{expected} (rows affected: {(~valid).sum()})."
        )
