"""Log-linear models: a block's mean is exp(x' beta + effect), while its direct estimate stays on the original scale."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from adaptive.areas.blocks import Blocks, Level, Partition
from adaptive.areas.columns import at_most, whitening
from adaptive.areas.hierarchy import convergence
from adaptive.areas.linked import Linked
from adaptive.areas.mixed import require_areas
from adaptive.errors import InputError

_STEPS = 200


@dataclass(frozen=True, slots=True)
class LogLinear:
    means: np.ndarray  # draws x blocks
    beta: np.ndarray  # draws x terms
    component: np.ndarray
    notices: tuple[str, ...]


@contextmanager
def _quietly() -> Iterator[None]:
    """PyMC's remarks on compilers and chains mean nothing to a user; real trouble becomes a notice."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def sample_blocks(blocks: Blocks, groups: Level, *, draws: int, seed: int) -> LogLinear:
    """Sample in PyMC. Coefficients have N(0, 5^2) priors on standardised terms, and the effects' sd a half-N(0, 1).

    You and Rao (2002).
    """
    at_most(len(blocks.size), 5000, model="log-linear")
    seen, unit = groups.size > 0, groups.total.sum() / groups.size.sum()
    if unit <= 0:
        raise InputError("A log-linear model needs direct estimates whose mean is above 0. Use the linear one.")
    transform = whitening(blocks.x[blocks.observed], names=blocks.terms, wanted=blocks.x) * np.sqrt(
        blocks.observed.sum()
    )
    x = blocks.x @ transform
    require_areas(int(seen.sum()), x.shape[1], bayes=True)
    # Effects that the data pin down are sampled as they are, and the others standardised; else NUTS meets a funnel.
    residual = (blocks.direct - blocks.prediction())[blocks.observed]
    guess = max(2 * np.median(residual**2) - np.nanmedian(blocks.variance), 1e-3 * unit**2)
    centring = guess * groups.weight**2 / (guess * groups.squares + groups.variance + ~seen)[groups.code]

    with _quietly():
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model():
            beta, sigma = pm.Normal("beta", 0, 5, shape=x.shape[1]), pm.HalfNormal("sigma", 1)
            line = (beta * x).sum(axis=1)
            raw = pm.Normal("raw", centring * line, sigma**centring, shape=len(x))
            means = pm.Deterministic("means", pt.exp(line + sigma ** (1 - centring) * (raw - centring * line)))
            totals = pt.inc_subtensor(pt.zeros(len(seen))[groups.code], groups.weight * means)
            pm.Normal("direct", totals[seen], np.sqrt(groups.variance[seen]) / unit, observed=groups.total[seen] / unit)
            quiet = {"progressbar": False, "compute_convergence_checks": False}
            result = pm.sample(draws // 2, tune=500, chains=2, cores=1, target_accept=0.9, random_seed=seed, **quiet)
    if result["posterior"]["sigma"].size < draws:
        raise KeyboardInterrupt  # PyMC answers Ctrl-C by returning what it has
    found = {name: result["posterior"][name].to_numpy() for name in ("means", "beta", "sigma")}
    checks = convergence(np.dstack([found["beta"], found["sigma"], np.log(found["means"])]).swapaxes(0, 1))
    divergent = result["sample_stats"]["diverging"].to_numpy().mean()
    notices = []
    if checks["r_hat"].max() > 1.05 or divergent > 0.01:
        notices.append(
            f"The sampler had trouble (largest R-hat {checks['r_hat'].max():.2f}, {divergent:.1%} divergent steps). "
            "Check the results against the linear model."
        )
    coefficients = found["beta"].reshape(draws, -1) @ transform.T
    coefficients[:, 0] += np.log(unit)
    return LogLinear(
        unit * found["means"].reshape(draws, -1), coefficients, found["sigma"].ravel() ** 2, tuple(notices)
    )


def linked_chains(
    blocks: Blocks, fit: LogLinear, *, lower: Level, higher: Level | None, rng: np.random.Generator
) -> Linked:
    """Given each draw of the parameters, redraw the effects from each level by Metropolis-Hastings.

    The levels' chains start together and share their candidates' deviates; a parent uses the uniform of one of its
    lower units. Candidates leave the prior unchanged (Crank-Nicolson), so only the likelihood decides on them.
    """
    synthetic, sigma = np.exp(fit.beta @ blocks.x.T), np.sqrt(fit.component)[:, None]
    levels = [lower] if higher is None else [lower, higher]
    effects = [np.log(fit.means / synthetic) for _ in levels]
    noise = [np.maximum(level.variance, (1e-9 * level.total) ** 2) + (level.size == 0) for level in levels]

    def misfit(index: int, effect: np.ndarray) -> np.ndarray:
        return (levels[index].sums(synthetic * np.exp(effect)) - levels[index].total) ** 2 / (2 * noise[index])

    current = [misfit(index, effect) for index, effect in enumerate(effects)]
    spreads = [sigma**2 * level.sums(level.weight * fit.means**2) for level in levels]
    strides = [np.sqrt(4 * variance / (4 * variance + spread)) for variance, spread in zip(noise, spreads, strict=True)]
    lenders = [lower.code[np.unique(level.code, return_index=True)[1]] for level in levels]
    for step in range(_STEPS):
        deviates = sigma * rng.standard_normal(synthetic.shape)
        allowance = rng.standard_exponential((len(sigma), len(lower.total)))
        for index, level in enumerate(levels):
            # Long strides bring a chain in from afar, and short ones explore.
            stride = (strides[index] ** (1, 0.5, 1, 0.2)[step % 4])[:, level.code]
            candidate = np.sqrt(1 - stride**2) * effects[index] + stride * deviates
            proposed = misfit(index, candidate)
            accepted = proposed - current[index] < allowance[:, lenders[index]]
            effects[index] = np.where(accepted[:, level.code], candidate, effects[index])
            current[index] = np.where(accepted, proposed, current[index])
    totals = None
    if higher is not None:
        sampled = Partition(higher.code, blocks.size).sums(synthetic * np.exp(effects[1]))
        totals = np.where((higher.variance == 0) & (higher.size > 0), higher.total, sampled)
    return Linked(slice(None), synthetic * np.exp(effects[0]), totals, fit.beta, fit.component, np.zeros(len(sigma)))
