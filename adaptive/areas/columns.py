"""A user's DataFrame as checked arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptive.errors import InputError, suggestion
from adaptive.weighting.columns import column, covariate, covariate_columns, numbers


def listed(labels: Iterable[object]) -> str:
    """The first few of some labels, for a message."""
    names = [str(label) for label in labels]
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def one_of(value: str, known: Sequence[str], *, option: str) -> str:
    if value.lower() not in known:
        raise InputError(f"There is no {option} {value!r}. {suggestion(value.lower(), known)}")
    return value.lower()


def grouped(data: pd.DataFrame, name: str) -> tuple[np.ndarray, pd.Index]:
    """Each row's position among a column's sorted values, and those values."""
    codes, labels = pd.factorize(np.asarray(column(data, name)), sort=True)
    if (codes < 0).any():
        raise InputError(
            f"Column {name!r} is blank in these rows: {listed(data.index[codes < 0])}. Each must belong to one {name}."
        )
    return codes, pd.Index(labels, name=name)


def at_most(areas: int, limit: int, *, model: str) -> None:
    if areas > limit:
        raise InputError(f"The {model} model takes up to {limit:,} areas, not {areas:,}. Split them by region.")


def by_area(data: pd.DataFrame, area: str | None) -> pd.DataFrame:
    """A table with a row an area, indexed by the areas' names."""
    if not len(data):
        raise InputError("The table has no rows. Give it a row for each area.")
    if area is None:
        return data
    grouped(data, area)
    named = data.set_axis(pd.Index(data[area], name=area))
    if named.index.has_duplicates:
        raise InputError(
            f"Column {area!r} lists these more than once: {listed(named.index[named.index.duplicated()].unique())}. "
            "Give each one row (in each period, if there is a column of periods)."
        )
    return named


@dataclass(frozen=True, slots=True)
class Terms:
    """How covariates become regression columns: the levels of each categorical one, None for a numeric one."""

    levels: dict[str, list[object] | None]

    @classmethod
    def of(cls, data: pd.DataFrame, covariates: Sequence[str]) -> Terms:
        return cls(
            {
                name: None if pd.api.types.is_numeric_dtype(values) else list(pd.factorize(values, sort=True)[1])
                for name, values in covariate_columns(data, covariates).items()
            }
        )

    @property
    def names(self) -> list[str]:
        names = ["intercept"]
        for name, levels in self.levels.items():
            names += [name] if levels is None else [f"{name}={level}" for level in levels[1:]]
        return names

    def matrix(self, data: pd.DataFrame) -> np.ndarray:
        """The columns of `names`. In a table of area means, columns named `covariate=level` may hold shares."""
        parts = [np.ones(len(data))]
        for name, levels in self.levels.items():
            if levels is None:
                parts.append(_amounts(data, name))
            elif name not in data.columns:
                parts += [numbers(data, f"{name}={level}", blanks=False) for level in levels[1:]]
            else:
                codes = pd.Index(levels).get_indexer(data[name])
                if (codes < 0).any():
                    raise InputError(
                        f"Covariate {name!r} is blank, or has a category that the sample lacks, in these rows: "
                        f"{listed(data.index[codes < 0])}. Fill them in, or merge that category with another."
                    )
                parts += [codes == position for position in range(1, len(levels))]
        return np.column_stack(parts)


def _amounts(data: pd.DataFrame, name: str) -> np.ndarray:
    return numbers(covariate(data, name).to_frame(name), name, blanks=False)


def whitening(x: np.ndarray, *, names: Sequence[str], wanted: np.ndarray | None = None) -> np.ndarray:
    """The matrix T for which x T has orthonormal columns, so that no fit depends on units of measure.

    Columns that repeat earlier ones get a row of zeros. If the rows of `wanted` need one, they cannot be predicted.
    """
    scale = np.sqrt((x**2).sum(axis=0))
    scale[scale == 0] = 1
    triangle = np.asarray(np.linalg.qr(x / scale, mode="r"))
    kept: list[int] = []
    basis = np.zeros((len(triangle), 0))
    for position, values in enumerate(triangle.T):
        rest = values - basis @ (basis.T @ values)
        rest -= basis @ (basis.T @ rest)
        if (length := np.linalg.norm(rest)) > 1e-10:
            kept.append(position)
            basis = np.column_stack([basis, rest / length])
    transform = np.zeros((x.shape[1], len(kept)))
    transform[kept] = np.linalg.inv(basis.T @ triangle[:, kept]) / scale[kept, None]
    if wanted is not None and len(kept) < x.shape[1]:
        lost = np.abs(wanted - wanted @ transform @ ((x @ transform).T @ x)).max(axis=0) > 1e-6 * scale
        if lost.any():
            raise InputError(
                f"The areas with data say nothing about {listed(np.array(names)[lost])}, on which other areas depend. "
                "Leave that covariate out, or merge its categories."
            )
    return transform
