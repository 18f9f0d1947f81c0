"""Small areas from a file of direct estimates."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from adaptive.areas.archive import Archive, Run
from adaptive.areas.columns import grouped, listed
from adaptive.areas.runs import as_published, decided, digest, from_direct
from adaptive.errors import InputError
from adaptive.intake import Column, looks_numeric, parse_numbers, read_table
from adaptive.settings.areas import AreaModel
from adaptive.spelling import fold
from adaptive.weighting.columns import numbers


def read_columns(
    path: Path,
    *,
    labels: Sequence[str | None] = (),
    figures: Sequence[str | None] = (),
    covariates: Sequence[str] = (),
    spelt_as: Mapping[str, Iterable[str]] | None = None,
    decimal: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Read labels as text and figures as numbers; a covariate is whichever it looks like. The index is the line.

    Text that is typed in several ways takes the spelling that `spelt_as` has for its column, or else its commonest.
    """
    names = [name for name in dict.fromkeys([*labels, *figures, *covariates]) if name]
    table, columns = read_table(path, columns=names, **reading), {}
    for name in names:
        column = table.column(name)
        if name in figures or (name not in labels and _meant_as_numbers(column)):
            columns[name] = parse_numbers(table, name, decimal=decimal)
            continue
        column = _respelt(column, (spelt_as or {}).get(name, ()))
        columns[name] = pd.Series(column.array(), dtype="str").mask(column.blank).array
    if not len(table):
        raise InputError(f"{path} has no rows below its header.")
    return pd.DataFrame(columns, pd.Index(table.lines, name="line"))


def _respelt(column: Column, preferred: Iterable[str]) -> Column:
    counts = column.counts()
    rarest_first = sorted(counts, key=lambda text: (counts[text], text.isascii()))
    spelling = {fold(text): text for text in [*rarest_first, *preferred]}
    return column.map(lambda text: spelling[fold(text)] if text else text)


def _meant_as_numbers(column: Column) -> bool:
    """One stray word must give an error that quotes it, and not turn a number into a category."""
    counts = column.counts()
    numeric = sum(count for text, count in counts.items() if re.fullmatch(r"[-+]?(0|0[.,]\d+|[1-9][\d.,]*)", text))
    return looks_numeric(column) or (len(counts) > 10 and numeric > 0.8 * len(column.codes))


@dataclass(frozen=True)
class DirectFile:
    """A file with a row for each area or block (and period), and the names of its columns."""

    path: Path
    area: str
    direct: str
    variance: str | None = None
    se: str | None = None
    sample_size: str | None = None
    block: str | None = None
    size: str | None = None
    period: str | None = None
    categorical: tuple[str, ...] = ()
    parent_estimates: Path | None = None
    totals: bool = False
    exact: bool = False
    reading: dict[str, Any] = field(default_factory=dict)

    def read(self, path: Path, labels: list[str | None], more: list[str | None], **options: Any) -> pd.DataFrame:
        if self.variance and self.se:
            raise InputError("Name a column of variances or one of standard errors, not both.")
        figures = [self.direct, self.variance, self.se, *more]
        labels = [*labels, self.period]
        try:
            data = read_columns(path, labels=labels, figures=figures, **options, **self.reading)
        except InputError as error:
            hint = " For this file, the options of `adaptive areas` take the place of study.toml."
            raise InputError(f"{error}{hint * ('study.toml' in str(error))}") from None
        return data.assign(**{self.se: numbers(data, self.se, least=0) ** 2}) if self.se else data


def in_time_order(periods: Sequence[str]) -> list[str]:
    """Periods by the numbers in their names, which must run from the largest unit down."""
    keys = {name: tuple(int(part) for part in re.findall(r"\d+", name)) for name in periods}
    plain = re.compile(r"\D*\d+|\d{4}(\D+\d+)+")
    frames = {re.sub(r"\d+", "", name).casefold() for name in keys}
    if len(frames) > 1 or len(set(keys.values())) < len(keys) or not all(map(plain.fullmatch, keys)):
        raise InputError(
            f"The order of these periods is not clear: {listed(keys)}. "
            "Write them all alike, as numbers or year first: 3, 2024, 2024-Q1 or 2024-03-31."
        )
    return sorted(keys, key=keys.__getitem__)


def file_areas(
    file: DirectFile,
    options: AreaModel,
    archive: Archive,
    *,
    publish: bool = False,
    threshold: float | None = None,
    miss_cost: float = 1.0,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> dict[str, Run]:
    """A run for each period, or one under "" if there are none. Published periods are read, not computed."""
    options = options.model_copy(update={"covariates": tuple(dict.fromkeys(options.covariates + file.categorical))})
    labels = [file.area, file.block, options.parent, *file.categorical]
    data = file.read(file.path, labels, [file.sample_size, file.size], covariates=options.covariates)
    if file.parent_estimates and not options.parent:
        raise InputError("The parents' estimates need a column that names each area's parent.")
    parents = None
    if file.parent_estimates:
        shared = {name: data[name].dropna().unique() for name in (options.parent, file.period) if name}
        parents = file.read(file.parent_estimates, [options.parent], [], spelt_as=shared)
    levels: dict[str, Any] | None = None
    if options.parent or file.block or file.period or file.totals or options.benchmark.startswith("built-in"):
        levels = {"size": file.size, "totals": file.totals}
        levels |= {"block": file.block, "area": file.area} if file.block else {}
    columns: dict[str, Any] = {"area": file.area, "direct": file.direct, "variance": file.variance or file.se}
    columns |= {"sample_size": file.sample_size, "exact": file.exact, "threshold": threshold, "seed": seed}

    def run(rows: pd.DataFrame, own: pd.DataFrame | None, **more: Any) -> Run:
        more["levels"] = levels and levels | {"parent_estimates": own}
        return decided(from_direct(rows, options, **columns, **more), miss_cost)

    if not file.period:
        if publish:
            raise InputError("Publishing keeps results by period. Name the column that holds the period.")
        return {"": run(data, parents)}

    given, published = set(grouped(data, file.period)[1]), set(archive.names())
    periods = in_time_order([*given | published])
    if late := [name for name in periods[: len(published)] if name not in published]:
        raise InputError(
            f"Later periods are published in {archive.folder}, and adding {listed(late)} would revise them. "
            "Leave those rows out, or write to a new folder."
        )
    runs: dict[str, Run] = {}
    previous = (
        archive.load(periods[len(published) - 1], draws=True).draws if 0 < len(published) < len(periods) else None
    )
    for name in periods:
        rows, own = data[data[file.period] == name], None if parents is None else parents[parents[file.period] == name]
        source = digest(rows, options, columns, levels, miss_cost, None if own is None else digest(own))
        if name in published:
            runs[name] = as_published(archive, name, source if name in given else None)
            continue
        progress(f"Period {name}")
        try:
            fresh = replace(run(rows, own, previous=previous), source=source)
        except InputError as error:
            raise InputError(f"Period {name}: {error}") from None
        if publish:
            archive.save(name, fresh)
        # Only the latest draws are held, so memory does not grow with the periods.
        previous, runs[name] = fresh.draws, replace(fresh, facts=fresh.facts | {"published": publish}, draws=None)
    return runs
