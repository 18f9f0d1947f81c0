"""Frame columns that rules refer to, matched however their values are spelled."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion
from adaptive.spelling import fold

NO = frozenset({"", "0", "no", "n", "false", "f"})


def per_case(column: pd.Series, meaning: Callable[[str], Any]) -> np.ndarray:
    """The meaning of each case's value, worked out once for each level. A blank is ""."""
    return np.array([meaning(str(level)) for level in [*column.array.categories.tolist(), ""]])[column.array.codes]


def flagged(column: pd.Series) -> np.ndarray:
    """False where the value is blank, 0, no or false."""
    return per_case(column, lambda level: fold(level) not in NO)


def require_levels(column: pd.Series, names: Iterable[str], place: str) -> None:
    levels = [str(level) for level in column.array.categories.tolist()]
    known = set(map(fold, levels))
    for name in names:
        if fold(name) not in known:
            raise InputError(
                f"study.toml: {place} names {name!r}, but no case has that {column.name}. {suggestion(name, levels)}"
            )


def by_group(column: pd.Series, figures: Mapping[str, float], otherwise: float, place: str) -> np.ndarray:
    require_levels(column, figures, place)
    folded = {fold(name): figure for name, figure in figures.items()}
    return per_case(column, lambda level: folded.get(fold(level), otherwise))


def own_cluster(cases: pd.DataFrame) -> np.ndarray:
    """Each case's cluster, numbered from 0. A case with none is a cluster by itself."""
    clusters = cases["cluster"].array
    return np.where(clusters.codes >= 0, clusters.codes, len(clusters.categories) + np.arange(len(cases)))
