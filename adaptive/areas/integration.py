"""Bayesian-frequentist integration: one model of building blocks, from which every level and period follows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adaptive.areas.area_level import floored
from adaptive.areas.benchmarking import built_in_columns
from adaptive.areas.blocks import Blocks, Level, Partition, group_blocks, nested, variances_of_totals
from adaptive.areas.columns import Terms, at_most, by_area, grouped, listed, one_of
from adaptive.areas.diagnostics import against_direct, residual_notices
from adaptive.areas.history import Past, Published
from adaptive.areas.linked import Linked, linear_draws
from adaptive.areas.log_linear import linked_chains, sample_blocks
from adaptive.areas.posterior import summarise
from adaptive.areas.smoothing import sampling_variances
from adaptive.display import shows
from adaptive.errors import InputError
from adaptive.weighting.columns import MOST_CATEGORIES, column, numbers, positive

BENCHMARKS = ("ratio", "built-in", "built-in-synthetic", "none")


@dataclass(frozen=True, slots=True)
class Integration:
    """Tables of means, with totals beside them if sizes were given, and from the second period on their change."""

    blocks: pd.DataFrame
    areas: pd.DataFrame  # the blocks again, unless they were summed into areas
    parents: pd.DataFrame | None  # with `adjustment`, the benchmarking's relative change to their blocks
    groups: pd.DataFrame  # blocks, direct, synthetic, cv, residual
    coefficients: pd.DataFrame
    diagnostics: dict[str, float | None]
    published: Published  # the draws at each level; the next period's `previous`
    notices: tuple[str, ...]

    _repr_html_ = shows("Estimates by area, from building blocks", table="areas")


def integrate_blocks(
    data: pd.DataFrame,
    *,
    direct: str,
    variance: str,
    covariates: Sequence[str] = (),
    block: str | None = None,
    size: str | None = None,
    area: str | None = None,
    parent: str | None = None,
    parent_estimates: pd.DataFrame | None = None,
    benchmark: str = "ratio",
    totals: bool = False,
    sample_size: str | None = None,
    exact: bool = False,
    cv_limit: float = 0.3,
    link: str = "identity",
    previous: Published | None = None,
    error_correlation: float = 0.0,
    threshold: float | None = None,
    draws: int | None = None,
    seed: int = 0,
) -> Integration:
    """Estimate every block, and the areas and parents that blocks make up, so that all levels add up in every draw.

    `data` has a row a block. `direct` is its mean, blank if it has no sample; with `totals` it is its weighted total,
    0 if no sample fell there. The model is fitted to groups of blocks whose CV is under `cv_limit`. Effects are drawn
    from the direct estimates of the lower level (`area`; else blocks, or groups for totals) and, linked to them, from
    those of the `parent`: its blocks' sums, or its row in `parent_estimates`, which has the columns `parent`, `direct`
    and `variance`. `benchmark` is "ratio", "built-in", "built-in-synthetic" or "none".

    With `previous`, last period's `published`, coefficients and effects evolve from its draws, which are not revised.
    `error_correlation` is that of a block's successive sampling errors, as when samples overlap.

    Singh (2013).
    """
    benchmark = one_of(benchmark, BENCHMARKS, option="benchmark")
    logged = one_of(link, ("identity", "log"), option="link") == "log"
    built_in = benchmark.startswith("built-in")
    at_most(len(data), 500_000, model="block")
    for wrong, message in (
        (size is None and (area or parent or totals), "Adding areas up needs their populations. Name a `size` column."),
        (parent is None and (built_in or parent_estimates is not None), "Benchmarking needs a `parent` column."),
        (
            built_in and (logged or previous or parent_estimates is not None),
            'Built-in benchmarking holds for the linear model, one period and parents that are sums. Use "ratio".',
        ),
        (logged and previous, "Only the linear model runs over time. Take logarithms of the direct estimates first."),
        (not 0 <= error_correlation < 1, "The correlation of sampling errors must be at least 0 and below 1."),
        (not cv_limit > 0, "The CV limit must be above 0, such as 0.3."),
        (draws is not None and (draws < 100 or draws % 2), "The number of draws must be even, and at least 100."),
    ):
        if wrong:
            raise InputError(message)
    for inner, outer in ((block, parent), (block, area), (area, parent)):
        if inner and outer and inner != outer:
            nested(data, inner, outer)
    # Sorting leaves no trace of the rows' order in the random numbers.
    data = by_area(data, block).sort_index()
    blocks = _checked(data, direct, variance, covariates, size, sample_size, totals=totals, exact=exact)
    fixed = numbers(data, variance) == 0 if exact and not totals else np.zeros(len(data), bool)
    units = {"block": (np.arange(len(data)), data.index)}
    units |= {level: grouped(data, name) for level, name in (("area", area), ("parent", parent)) if name}

    group, early = group_blocks(blocks, cv_limit=cv_limit, within=units["parent"][0] if built_in else None)
    lower = blocks.level(units["area"][0] if area else group if totals else units["block"][0])
    groups, higher = lower if built_in else blocks.level(group), None
    if built_in:
        blocks = _with_built_in(blocks, *units["parent"], synthetic=benchmark.endswith("synthetic"))
    elif parent and benchmark == "ratio":
        higher = blocks.level(units["parent"][0])
        if parent_estimates is not None:
            higher = _own_estimates(blocks, parent_estimates, *units["parent"], direct, variance, totals=totals)

    number = previous.number + 1 if previous else 0
    count = len(previous.beta) if previous else draws or (2000 if len(data) <= 20_000 else 1000)
    rng, notices = np.random.default_rng([seed, number]), []
    past = Past(previous, blocks, error_correlation=error_correlation, seed=seed)
    pieces: Iterable[Linked]
    if logged:
        sampled = sample_blocks(blocks, groups, draws=count, seed=seed)
        pieces, notices = [linked_chains(blocks, sampled, lower=lower, higher=higher, rng=rng)], list(sampled.notices)
    else:
        pieces = linear_draws(blocks, groups=groups, lower=lower, higher=higher, past=past, draws=count, rng=rng)
    sums = {level: Partition(code, blocks.size) for level, (code, _) in units.items() if level != "block"}
    means, beta, component, persistence, unadjusted = _collect(pieces, blocks, sums, count, fixed)

    synthetic = blocks.x @ beta.mean(axis=0)
    spread = np.full(len(synthetic), component)
    if logged:
        synthetic = np.exp(synthetic + component / 2)
        spread = synthetic**2 * np.expm1(component)
    elif previous:
        spread[:] = (means["block"][:50] - beta[:50] @ blocks.x.T).var()
    tables = {}
    for level, (code, labels) in units.items():
        observed = higher if level == "parent" and higher else blocks.level(code)
        table = summarise(means[level], threshold) | _against(observed, synthetic, spread)
        table["synthetic"] = np.bincount(code, blocks.size * synthetic) / np.bincount(code, blocks.size)
        if size:
            table["size"] = np.bincount(code, blocks.size)
            table |= {f"total{end}": table["size"] * table[end[1:] or "estimate"] for end in ("", "_lower", "_upper")}
        if previous:
            table |= _change(means[level], previous, level, labels)
        tables[level] = pd.DataFrame(table, labels)
    tables["block"]["group"] = groups.code + 1
    by_group = pd.DataFrame({"blocks": np.bincount(groups.code)} | _against(groups, synthetic, spread))
    by_group = by_group.set_axis(pd.RangeIndex(1, len(by_group) + 1, name="group"))
    by_group["cv"] = by_group["direct_se"] / by_group["synthetic"].abs()

    diagnostics = against_direct(tables["area" if area else "block"])
    diagnostics |= {"area_variance": component, "persistence": persistence if previous else None}
    notices += residual_notices(by_group["residual"], what="groups")
    if 0.1 * len(by_group) < early and len(by_group) < blocks.observed.sum() and not built_in:
        notices.append(
            f"{early:,} of {len(by_group):,} groups stay above the CV limit, to leave enough to fit the model."
        )
    if parent:
        moved = (tables["parent"]["estimate"] - unadjusted) / np.abs(np.where(unadjusted, unadjusted, np.nan))
        tables["parent"]["adjustment"] = moved
        diagnostics["largest_adjustment"] = float(np.nan_to_num(moved.abs().max()))
        if (large := (moved.abs() > 0.1) & (np.abs(moved * unadjusted) > tables["parent"]["se"])).any():
            notices.append(
                f"Benchmarking moved these by over 10%, so the model may not suit them: {listed(moved.index[large])}."
            )
    if previous:
        notices += _notices_over_time(blocks, past, error_correlation)
    names = {level: np.asarray(labels.astype(str), str) for level, (_, labels) in units.items()}
    coefficients = pd.DataFrame(
        {"estimate": beta.mean(axis=0), "se": beta.std(axis=0)}, pd.Index(blocks.terms, name="term")
    )
    coefficients[~beta.any(axis=0)] = np.nan
    return Integration(
        tables["block"],
        tables["area" if area else "block"],
        tables.get("parent"),
        by_group,
        coefficients,
        diagnostics,
        Published(number, names, means, blocks.direct, blocks.variance, blocks.x, blocks.terms, beta),
        tuple(notices),
    )


def areas_over_time(data: pd.DataFrame, *, period: str, block: str, **options: Any) -> dict[Any, Integration]:
    """Run `integrate_blocks` on each period in sorted order, each from the one before. Later data revise nothing."""
    code, periods = grouped(data, period)
    benchmarks, previous = options.pop("parent_estimates", None), options.pop("previous", None)
    results = {}
    for position, label in enumerate(periods):
        own = None if benchmarks is None else benchmarks[column(benchmarks, period) == label]
        try:
            results[label] = integrate_blocks(
                data[code == position], block=block, parent_estimates=own, previous=previous, **options
            )
        except InputError as error:
            raise InputError(f"Period {label}: {error}") from None
        previous = results[label].published
    return results


def _checked(
    data: pd.DataFrame,
    direct: str,
    variance: str,
    covariates: Sequence[str],
    size: str | None,
    sample_size: str | None,
    *,
    totals: bool,
    exact: bool,
) -> Blocks:
    sizes = np.ones(len(data)) if size is None else positive(data, size)
    y = numbers(data, direct) / (sizes if totals else 1)
    if totals:
        known = variances_of_totals(data, y, sizes, variance=variance)
    else:
        known = floored(sampling_variances(data, y, variance=variance, sample_size=sample_size, exact=exact), y)
    terms = Terms.of(data, covariates)
    return Blocks(data.index, sizes, y, known, terms.matrix(data), terms.names)


def _with_built_in(blocks: Blocks, parent: np.ndarray, labels: pd.Index, *, synthetic: bool) -> Blocks:
    if len(labels) > MOST_CATEGORIES or len(labels) * len(parent) > 20_000_000:
        raise InputError(
            f'Built-in benchmarking adds a covariate a parent, and {len(labels):,} are too many. Use "ratio".'
        )
    names = [f"{kind}[{label}]" for kind in ("benchmark", "benchmark size")[: 1 + synthetic] for label in labels]
    columns = built_in_columns(parent, blocks.size, blocks.variance, synthetic=synthetic)
    return replace(blocks, x=np.hstack([blocks.x, columns]), terms=blocks.terms + names)


def _own_estimates(
    blocks: Blocks,
    given: pd.DataFrame,
    parent: np.ndarray,
    labels: pd.Index,
    direct: str,
    variance: str,
    *,
    totals: bool,
) -> Level:
    given = by_area(given, str(labels.name)) if len(given) else given
    if len(absent := labels.difference(given.index)):
        raise InputError(f"The parents' estimates have no row for: {listed(absent)}. Give each parent one.")
    given, size = given.loc[labels], 1 if totals else np.bincount(parent, blocks.size)
    total, known = numbers(given, direct, blanks=False), numbers(given, variance, blanks=False, least=0)
    return Level(parent, blocks.size, total * size, known * size**2)


def _collect(
    pieces: Iterable[Linked], blocks: Blocks, sums: dict[str, Partition], count: int, fixed: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray, float, float, np.ndarray]:
    """Ratio-adjust each draw to its linked higher draw, and gather the means at every level."""
    kind = np.float64 if count * len(blocks.size) <= 40_000_000 else np.float32
    means = {"block": np.empty((count, len(blocks.size)), kind)}
    means |= {level: np.empty((count, len(part.size)), kind) for level, part in sums.items()}
    beta, component, persistence, unadjusted = np.empty((count, len(blocks.terms))), 0.0, 0.0, np.zeros(1)
    for piece in pieces:
        drawn = piece.means
        if parents := sums.get("parent"):
            before = parents.sums(drawn)
            unadjusted = unadjusted + before.sum(axis=0) / (count * parents.size)
            if piece.higher is not None:
                # Sharing by absolute value is the ratio adjustment, and stays stable where signs differ.
                share = np.abs(drawn) * np.where(fixed, 1e-9, 1)
                drawn = (
                    drawn + share * ((piece.higher - before) / np.maximum(parents.sums(share), 1e-300))[:, parents.code]
                )
        means["block"][piece.rows], beta[piece.rows] = drawn, piece.beta
        for level, part in sums.items():
            means[level][piece.rows] = part.sums(drawn) / part.size
        component += piece.component.sum() / count
        persistence += piece.persistence.sum() / count
    return means, beta, float(component), float(persistence), unadjusted


def _against(level: Level, synthetic: np.ndarray, spread: np.ndarray) -> dict[str, np.ndarray]:
    """A level's direct means beside the regression's, over the same blocks."""
    size = np.where(level.size > 0, level.size, np.nan)
    direct, expected = level.total / size, level.sums(synthetic) / size
    residual = (direct - expected) / (np.sqrt(level.variance + level.sums(level.weight * spread)) / size)
    return {"direct": direct, "direct_se": np.sqrt(level.variance) / size, "synthetic": expected, "residual": residual}


def _change(draws: np.ndarray, previous: Published, level: str, labels: pd.Index) -> dict[str, np.ndarray]:
    position = previous.positions(level, labels)
    difference = draws - previous.draws[level][:, position] if level in previous.draws else draws
    return {
        "change" if name == "estimate" else f"change_{name}": np.where(position < 0, np.nan, values)
        for name, values in summarise(difference).items()
    }


def _notices_over_time(blocks: Blocks, past: Past, error_correlation: float) -> list[str]:
    notices = []
    if past.new.any():
        notices.append(f"These were not in the period before, so they have no change: {listed(blocks.ids[past.new])}.")
    noise = blocks.variance + past.variance - 2 * error_correlation * np.sqrt(blocks.variance * past.variance)
    steps = (blocks.direct - past.direct) / np.sqrt(noise)
    steps = steps[~np.isnan(steps)]
    if len(steps) >= 10 and steps.var(ddof=1) < np.exp(-3 * np.sqrt(2 / len(steps))):
        notices.append(
            f"The direct estimates changed less than their sampling errors alone would ({steps.var(ddof=1):.0%} of the "
            "variance expected), so the periods' samples probably overlap. Set the correlation of sampling errors."
        )
    return notices
