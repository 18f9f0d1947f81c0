"""Rows as 64-bit hashes, and finding those that share one.

A hash table of millions of keys outgrows the processor's cache, and sorting is several times as fast. So these
functions sort to find the few keys that matter, and look up only those.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from adaptive.intake.table import TextColumn

Values = TextColumn | np.ndarray  # text, or floats or times with NaN and NaT for blank


def combined(parts: Iterable[Values]) -> np.ndarray:
    """One 64-bit hash a row. Each part is stirred in with the SplitMix64 finaliser."""
    state = spare = np.zeros(1, np.uint64)
    for place, part in enumerate(parts):
        if isinstance(part, TextColumn):
            part = part.hashes
        elif part.dtype.kind == "f":
            part = np.where(np.isnan(part), np.nan, part)  # NaN has many bit patterns
        if not place:
            state, spare = np.zeros(len(part), np.uint64), np.empty(len(part), np.uint64)
        state += part.view(np.uint64)
        state += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state ^= np.right_shift(state, np.uint64(shift), out=spare)
            state *= np.uint64(factor)
        state ^= np.right_shift(state, np.uint64(31), out=spare)
    return state


def among(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if len(wanted) > 4 * len(values):
        wanted = wanted[among(wanted, values)]
    return np.isin(values, wanted) if len(wanted) < 10 else pd.Index(values, copy=False).isin(wanted)


def _repeats(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def _distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` would use a hash table."""
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def has_repeats(values: np.ndarray) -> bool:
    return bool(len(_repeats(values)))


def shared(values: np.ndarray) -> np.ndarray:
    """The rows whose value another row has too."""
    return among(values, _repeats(values))


def duplicated(values: np.ndarray) -> np.ndarray:
    """The rows whose value an earlier row has."""
    found = shared(values)
    found[found] = pd.Index(values[found]).duplicated()
    return found


def unmatched(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the two, the rows whose value the other lacks."""
    if not len(one) or not len(other):
        return np.ones(len(one), bool), np.ones(len(other), bool)
    odd = np.setxor1d(_distinct(one), _distinct(other), assume_unique=True)
    return among(one, odd), among(other, odd)


def summed_by(keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """For each row, the sum of the hashes of the rows with its key."""
    return _reduced_by(keys, hashes, np.add, 0)


def largest_by(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the largest value among the rows with its key."""
    return _reduced_by(keys, values.astype(np.int64, copy=False), np.maximum, np.iinfo(np.int64).min)


def _reduced_by(keys: np.ndarray, values: np.ndarray, reduce: np.ufunc, start: int) -> np.ndarray:
    if not len(repeats := _repeats(keys)):
        return values
    rows = np.flatnonzero(among(keys, repeats)) if len(repeats) < len(keys) / 8 else slice(None)
    group, distinct = pd.factorize(keys[rows])
    totals, found = np.full(len(distinct), start, values.dtype), values.copy()
    reduce.at(totals, group, values[rows])
    found[rows] = totals[group]
    return found


def sorted_by(keys: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """As `np.lexsort((ties, keys))`, where few keys are equal."""
    order = np.argsort(keys)
    ordered = keys[order]
    if (same := ordered[1:] == ordered[:-1]).any():
        tied = np.append(same, False) | np.append(False, same)
        rows = np.sort(order[tied])
        order[tied] = rows[np.lexsort((ties[rows], keys[rows]))]
    return order
