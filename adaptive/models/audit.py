"""Sample the daily engine's models with PyMC's NUTS, and measure how far the fast fits lie from the result."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from adaptive.models.exact import ExactPosterior, ExactReachability
from adaptive.models.hazard import Hazard
from adaptive.models.outcomes import OutcomeFit
from adaptive.models.paradata import StageData
from adaptive.models.posterior import Posterior
from adaptive.models.reachability import Reachability
from adaptive.models.updating import Data

Progress = Callable[[str, int, int], None]  # after each draw: the model's name, the number of models, and its steps
CLOSE_ENOUGH = 0.25  # posterior sd
_TUNING = 100
_LARGEST_R_HAT, _FEWEST_EFFECTIVE, _MOST_DIVERGENT = 1.03, 100, 0.01


@dataclass(frozen=True, slots=True)
class Sampling:
    draws: int = 400  # of each chain
    chains: int = 2
    cores: int = 1
    seed: int = 0
    target_accept: float = 0.8


@dataclass(frozen=True, slots=True)
class FitComparison:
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
    hazard: Hazard, fits: Iterable[OutcomeFit], sampling: Sampling, *, progress: Progress = lambda *_: None
) -> list[FitComparison]:
    """Compare every coefficient of each response stage, each mode's reachability, and each outcome's predicted mean.

    A model that has not converged is sampled once more, for longer.
    """
    subjects = [
        _stage_subject(data, hazard.posteriors[stage], hazard.means[stage]) for stage, data in hazard.data.items()
    ]
    modes = zip(hazard.paradata.settings.modes, hazard.paradata.predictors.reachability, strict=True)
    subjects += [_reachability_subject(name, each) for name, each in modes if each.counts.attempts.any()]
    subjects += map(_outcome_subject, fits)
    comparisons = []
    for subject in subjects:
        for attempt in (sampling, replace(sampling, draws=3 * sampling.draws, target_accept=0.9)):
            step = partial(progress, subject.name, len(subjects), attempt.chains * (_TUNING + attempt.draws))
            comparison = _compare(subject, *sample(subject.target, attempt, step))
            if comparison.converged:
                break
        comparisons.append(comparison)
    return comparisons


@dataclass(frozen=True, slots=True)
class _Subject:
    """A model, and the quantities by which its fast fit is judged."""

    name: str
    target: ExactPosterior | ExactReachability
    observations: int
    log_scale: np.ndarray  # the fast fit's variance components, which come last among the parameters
    labels: list[str]
    quantities: Callable[[np.ndarray], np.ndarray]  # of the coefficients
    fast_mean: np.ndarray
    fast_sd: np.ndarray


def _stage_subject(data: StageData, fast: Posterior, mean: np.ndarray) -> _Subject:
    target, name = ExactPosterior(data.data(), fast), f"response: {data.stage.name}"
    return _Subject(name, target, int(data.among.sum()), fast.log_scale, fast.prior.names, np.asarray, mean, fast.sd)


def _reachability_subject(mode: str, fast: Reachability) -> _Subject:
    labels, attempts = ["mean chance", "concentration", "never reachable"], int(fast.counts.attempts.sum())
    target = ExactReachability(fast)
    return _Subject(f"reachability: {mode}", target, attempts, np.zeros(0), labels, np.asarray, fast.mean, fast.sd)


def _outcome_subject(outcome: OutcomeFit) -> _Subject:
    """A continuous outcome's residual variance is held at the fast fit's estimate."""
    made, fast = outcome.prediction, outcome.prediction.posterior
    weight = made.respondents.fit_weight
    data = Data(made.fitted_on, made.target, fast.prior, "binary" if made.binary else "normal", weight)

    def mean(coefficients: np.ndarray) -> np.ndarray:
        return np.array([made.weight @ made.at(coefficients)])

    slope = made.design.score(made.weight * made.slope)
    sd = np.sqrt([slope @ (fast.covariance @ slope)])
    target, name = ExactPosterior(data, fast), f"outcome: {outcome.name}"
    return _Subject(name, target, len(made.y), fast.log_scale, ["mean"], mean, mean(fast.mean), sd)


def sample(
    target: ExactPosterior | ExactReachability, sampling: Sampling, step: Callable[[], None] = lambda: None
) -> tuple[np.ndarray, int]:
    """Draws of the coefficients and log scales, as chains x draws x parameters, and the number of divergences."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about compilers and plotting, neither of which is used
        import pymc as pm
        import pytensor
        from pymc.step_methods.hmc.quadpotential import QuadPotentialDiag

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
                tune=_TUNING,
                chains=sampling.chains,
                cores=sampling.cores,
                step=pm.NUTS(
                    potential=QuadPotentialDiag(np.ones(target.size)),
                    step_scale=1.5,
                    target_accept=sampling.target_accept,
                ),
                initvals=[{"point": rng.normal(0, 1.2, target.size)} for _ in range(sampling.chains)],
                random_seed=rng,
                progressbar=False,
                compute_convergence_checks=False,
                callback=lambda **_: step(),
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
        def make_node(self, *inputs: Any) -> Any:
            return Apply(self, inputs, [pt.dscalar(), inputs[0].type()])

        def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
            value, outputs[1][0] = log_density(inputs[0])
            outputs[0][0] = np.asarray(value)

        def L_op(self, inputs: Any, outputs: Any, gradients: Any) -> Any:
            return [gradients[0] * outputs[1]]

        pullback = L_op  # its name from PyTensor 3 on

    return LogDensity()


def _compare(subject: _Subject, draws: np.ndarray, divergences: int) -> FitComparison:
    import arviz

    chains = np.moveaxis(draws, 2, 0)
    # Means are compared, so the chains are judged on their bulk. The largest of hundreds of tail R-hats is noise.
    r_hat = max(float(arviz.rhat(c, method="z_scale")) for c in chains)
    effective = min(float(arviz.ess(c)) for c in chains)
    enough = effective >= _FEWEST_EFFECTIVE and divergences <= _MOST_DIVERGENT * chains[0].size
    coefficients, scales = np.split(draws, [len(chains) - len(subject.log_scale)], axis=2)
    sampled = np.apply_along_axis(subject.quantities, 2, coefficients)
    gap = _gap(subject.fast_mean, sampled)
    worst = int(gap.argmax())
    return FitComparison(
        model=subject.name,
        observations=subject.observations,
        compared=len(gap),
        worst_gap_sd=float(gap[worst]),
        worst=subject.labels[worst],
        monte_carlo_sd=float(arviz.ess(sampled[..., worst])) ** -0.5,
        typical_gap_sd=float(np.median(gap)),
        sd_ratio=float(np.median(subject.fast_sd / sampled.std(axis=(0, 1)))),
        worst_scale_gap_sd=float(_gap(subject.log_scale, scales).max(initial=0)),
        r_hat=r_hat,
        effective_draws=effective,
        divergences=divergences,
        converged=r_hat <= _LARGEST_R_HAT and enough,
    )


def _gap(fast: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return np.abs(fast - draws.mean(axis=(0, 1))) / draws.std(axis=(0, 1))
