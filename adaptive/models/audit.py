"""Sample the daily engine's models with PyMC's NUTS, and measure how far the fast fits lie from the result."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adaptive.models.exact import ExactPosterior, Likelihood
from adaptive.models.outcomes import OutcomeFit, Outcomes
from adaptive.models.posterior import Posterior

CLOSE_ENOUGH = 0.25  # posterior sd
TUNING = 100
_LARGEST_R_HAT, _FEWEST_EFFECTIVE, _MOST_DIVERGENT = 1.05, 100, 0.01


@dataclass(frozen=True, slots=True)
class Sampling:
    draws: int = 500  # of each chain
    chains: int = 2
    cores: int = 1
    seed: int = 0


@dataclass(frozen=True, slots=True)
class Comparison:
    """One model, fast against sampled. Gaps are in sampled posterior standard deviations."""

    model: str
    observations: int
    compared: int
    worst_gap_sd: float
    worst: str
    monte_carlo_sd: float  # the noise in that gap
    typical_gap_sd: float
    sd_ratio: float  # the median of fast over sampled
    worst_scale_gap_sd: float  # the fast fit holds each variance component at its mode, and not its mean
    r_hat: float  # the largest
    effective_draws: float  # the fewest
    divergences: int
    converged: bool


def audit(
    outcomes: Outcomes, sampling: Sampling, *, progress: Callable[[str], None] = lambda model: None
) -> list[Comparison]:
    """Compare every coefficient of each response stage, and each outcome's predicted mean.

    `progress` is called with the model's name after each draw.
    """
    hazard, comparisons = outcomes.hazard, []
    for stage, data in hazard.data.items():
        fast, name = hazard.posteriors[stage], f"response: {stage.name}"
        draws, divergences = sample(Likelihood(data.design, data.y, data.weight), fast, sampling, name, progress)
        found = _compare(name, fast.prior.names, fast.mean, fast.sd, draws[..., : len(fast.mean)])
        comparisons.append(_judged(found, len(data.y), fast, draws, divergences))
    for outcome in outcomes.fits.values():
        comparisons.append(_audit_outcome(outcome, sampling, progress))
    return comparisons


def _audit_outcome(outcome: OutcomeFit, sampling: Sampling, progress: Callable[[str], None]) -> Comparison:
    """A continuous outcome's residual variance is held at the fast fit's estimate."""
    made, name = outcome.prediction, f"outcome: {outcome.name}"
    fast = made.posterior
    likelihood = Likelihood(made.fitted_on, made.y, made.precision, None if made.binary else fast.dispersion)
    draws, divergences = sample(likelihood, fast, sampling, name, progress)

    def mean(parameters: np.ndarray) -> float:
        return float(made.weight @ replace(made, posterior=replace(fast, mean=parameters[: len(fast.mean)])).expected)

    slope = made.design.score(made.weight * (made.expected * (1 - made.expected) if made.binary else 1.0))
    fast_sd = np.sqrt([slope @ (fast.covariance @ slope)])
    found = _compare(
        name, ["mean"], np.array([mean(fast.mean)]), fast_sd, np.apply_along_axis(mean, 2, draws)[..., None]
    )
    return _judged(found, len(made.y), fast, draws, divergences)


def sample(
    likelihood: Likelihood, guide: Posterior, sampling: Sampling, name: str, progress: Callable[[str], None]
) -> tuple[np.ndarray, int]:
    """Draws of the coefficients and log scales, as chains x draws x parameters, and the number of divergences."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about compilers and plotting, neither of which is used
        import pymc as pm
        import pytensor
        from pymc.step_methods.hmc.quadpotential import QuadPotentialDiag

    target = ExactPosterior(likelihood, guide)
    rng = np.random.default_rng(sampling.seed)
    log = logging.getLogger("pymc")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        # The density is one numpy function, so there is nothing for a compiler to speed up.
        with pytensor.config.change_flags(mode="FAST_COMPILE"), pm.Model():
            point = pm.Flat("point", shape=target.size)
            pm.Potential("posterior", _as_operation(target.log_density)(point)[0])
            result = pm.sample(
                sampling.draws,
                tune=TUNING,
                chains=sampling.chains,
                cores=sampling.cores,
                step=pm.NUTS(potential=QuadPotentialDiag(np.ones(target.size)), step_scale=1.5),
                initvals=[{"point": rng.normal(0, 1.2, target.size)} for _ in range(sampling.chains)],
                random_seed=rng,
                progressbar=False,
                compute_convergence_checks=False,
                callback=lambda **_: progress(name),
            )
    finally:
        log.setLevel(level)
    points = result["posterior"]["point"].to_numpy()
    if points.shape[:2] != (sampling.chains, sampling.draws):
        raise KeyboardInterrupt  # PyMC answers Ctrl-C by returning what it has
    return np.apply_along_axis(target.parameters, 2, points), int(result["sample_stats"]["diverging"].to_numpy().sum())


def _as_operation(log_density: Callable[[np.ndarray], tuple[float, np.ndarray]]) -> Any:
    import pytensor.tensor as pt
    from pytensor.graph import Apply, Op

    class LogDensity(Op):
        def make_node(self, point: Any) -> Any:
            return Apply(self, [point], [pt.dscalar(), point.type()])

        def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
            value, outputs[1][0] = log_density(inputs[0])
            outputs[0][0] = np.asarray(value)

        def L_op(self, inputs: Any, outputs: Any, gradients: Any) -> Any:
            return [gradients[0] * outputs[1]]

    return LogDensity()


def _compare(model: str, names: list[str], mean: np.ndarray, sd: np.ndarray, draws: np.ndarray) -> dict[str, Any]:
    import arviz

    sampled_sd = draws.std(axis=(0, 1))
    gap = np.abs(mean - draws.mean(axis=(0, 1))) / sampled_sd
    worst = int(gap.argmax())
    return {
        "model": model,
        "compared": len(names),
        "worst_gap_sd": float(gap[worst]),
        "worst": names[worst],
        "monte_carlo_sd": float(arviz.ess(draws[..., worst])) ** -0.5,
        "typical_gap_sd": float(np.median(gap)),
        "sd_ratio": float(np.median(sd / sampled_sd)),
    }


def _judged(found: dict[str, Any], rows: int, fast: Posterior, draws: np.ndarray, divergences: int) -> Comparison:
    import arviz

    chains = np.moveaxis(draws, 2, 0)
    r_hat, effective = max(float(arviz.rhat(c)) for c in chains), min(float(arviz.ess(c)) for c in chains)
    scales = draws[..., len(fast.mean) :]
    scale_gap = np.abs(fast.log_scale - scales.mean(axis=(0, 1))) / scales.std(axis=(0, 1))
    enough = effective >= _FEWEST_EFFECTIVE and divergences <= _MOST_DIVERGENT * chains[0].size
    return Comparison(
        **found,
        observations=rows,
        worst_scale_gap_sd=float(scale_gap.max(initial=0)),
        r_hat=r_hat,
        effective_draws=effective,
        divergences=divergences,
        converged=r_hat <= _LARGEST_R_HAT and enough,
    )
