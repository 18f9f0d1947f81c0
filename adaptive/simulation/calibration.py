"""Fit the agent-based model to a study's records by simulated likelihood."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, stats

from adaptive.errors import InputError, suggestion
from adaptive.records import Records
from adaptive.settings import Settings
from adaptive.simulation.agents import Behaviour, answer_chance, contact_chance
from adaptive.simulation.histories import COUNTS, Histories, histories
from adaptive.simulation.households import draw_households
from adaptive.simulation.routine import Step
from adaptive.simulation.studies import simulated_study
from adaptive.weighting.intervals import Z95

_BY_GROUP = ("at_home", "willing")
_PRIORS = {
    "at_home": stats.norm(0, 2.5),
    "willing": stats.norm(0, 2.5),
    "spread": stats.gamma(2, scale=1),
    "refusal": stats.beta(2, 2),
    "appointment": stats.beta(2, 2),
    "kept": stats.beta(2, 2),
}
_HOUSEHOLDS, _HOURS = 4000, 24
_FEWEST_CASES, _MOST_GROUPS = 30, 20
_STEP = 1e-3


@dataclass(frozen=True)
class FittedBehaviour:
    parameters: pd.DataFrame  # parameter, group, estimate, se, lower, upper (95%)
    covariance: np.ndarray
    bounds: np.ndarray
    group_shares: np.ndarray
    observed: Histories
    mode: str

    def behaviour(self, households: int, rng: np.random.Generator | None = None) -> Behaviour:
        """The fitted behaviour for so many households; with `rng`, a draw that carries its uncertainty."""
        values = self.parameters["estimate"].to_numpy()
        if rng is not None:
            values = np.clip(rng.multivariate_normal(values, self.covariance), *self.bounds.T)
        group = np.random.default_rng(0).choice(len(self.group_shares), households, p=self.group_shares)
        named = pd.Series(values, self.parameters["parameter"])
        fitted = {name: named[[name]].to_numpy()[group] if name in _BY_GROUP else named[name] for name in _PRIORS}
        return replace(Behaviour(), **fitted)

    def attempts_to_response(self, longest: int = 10, *, households: int = 20_000, seed: int = 0) -> pd.DataFrame:
        """Interviews at each attempt, in the records and in a run of the fitted model that gives up as often."""
        longest = min(longest, int(self.observed.cases["attempts"].max()))
        run = simulated_study(
            households,
            days=60 + 5 * longest,
            modes=(Step("visit", longest, rest_days=3, attempt_cost=1, interview_cost=0),),
            behaviour=self.behaviour(households),
            seed=seed,
        )
        real, model = self.observed.by_attempt(longest), histories(run.records, 0)
        share = model.by_attempt(longest)["interviews"] / len(model.cases)
        simulated = share * real["pursued"] * len(self.observed.cases)
        return pd.DataFrame({"attempt": real["attempt"], "observed": real["interviews"], "simulated": simulated})


def calibrate(
    records: Records,
    settings: Settings,
    *,
    by: str | np.ndarray | None = None,
    mode: str | None = None,
    priors: Mapping[str, Any] | None = None,
) -> FittedBehaviour:
    """Find the behaviour under which the model's households would have left these call records.

    `by` is a categorical covariate, "stratum", or a label for each case: each group has its own `at_home` and
    `willing`. `mode` is by default the last interviewer-led one in use. `priors` maps a parameter of Behaviour to
    a `scipy.stats` distribution, which may be truncated or a mixture.
    """
    mode = _mode(records, settings, mode)
    observed = histories(records, list(settings.modes).index(mode))
    if len(observed.cases) < _FEWEST_CASES:
        raise InputError(
            f"Calibration needs at least {_FEWEST_CASES} eligible cases attempted by {mode}, and there are "
            f"{len(observed.cases)}. Try again later in fieldwork."
        )
    group, labels = pd.factorize(_groups(records, by)[observed.cases["case"]], sort=True)
    if len(labels) > _MOST_GROUPS:
        raise InputError(f"Calibration takes at most {_MOST_GROUPS} groups, and these are {len(labels)}. Merge some.")
    for name in (priors or {}).keys() - _PRIORS.keys():
        raise InputError(f"The agent-based model has no parameter {name!r} to fit. {suggestion(name, _PRIORS)}")

    names = [(name, str(label)) for name in _PRIORS for label in (labels if name in _BY_GROUP else [""])]
    prior = [{**_PRIORS, **(priors or {})}[name] for name, _ in names]
    support = [
        np.clip(belief.support(), *_PRIORS[name].support()) for belief, (name, _) in zip(prior, names, strict=True)
    ]
    bounds = np.clip(support, -8, 8) + np.array([3, -3]) * _STEP
    cells, cell = np.unique(np.column_stack([group, observed.cases[COUNTS]]), axis=0, return_inverse=True)
    log_likelihood, size = _simulator(cells, observed), np.bincount(cell)

    @cache
    def log_prior(position: int, value: float) -> float:
        return float(prior[position].logpdf(value))

    def loss(values: np.ndarray) -> float:
        return -size @ log_likelihood(values) - sum(map(log_prior, range(len(values)), values))

    start = np.clip([getattr(Behaviour(), name) for name, _ in names], *bounds.T)
    # In units of their rough standard errors, the parameters take the optimiser far fewer steps.
    unit = (_slopes(log_likelihood, start) ** 2 @ size + 1) ** -0.5
    found = optimize.minimize(
        lambda steps: loss(steps * unit),
        start / unit,
        method="L-BFGS-B",
        bounds=bounds / unit[:, None],
        options={"gtol": 0.003, "ftol": 1e-12, "eps": 1e-5, "maxfun": 50_000},
    )
    best = found.x * unit
    curvature = _slopes(lambda values: _slopes(loss, values), best)
    if np.linalg.eigvalsh(curvature)[0] <= 0:
        raise InputError("The records do not settle the model's parameters. Use fewer groups, or give firmer priors.")
    covariance = _covariance(curvature, _slopes(log_likelihood, best).T[cell], observed.cases["interviewer"])

    se = np.sqrt(np.diag(covariance))
    parameters = pd.DataFrame(names, columns=["parameter", "group"]).assign(
        estimate=best,
        se=se,
        lower=np.maximum(best - Z95 * se, bounds[:, 0]),
        upper=np.minimum(best + Z95 * se, bounds[:, 1]),
    )
    return FittedBehaviour(parameters, covariance, bounds, np.bincount(group) / len(group), observed, mode)


def _simulator(cells: np.ndarray, observed: Histories) -> Callable[[np.ndarray], np.ndarray]:
    """The log chance of each cell's history, averaged over one fixed set of simulated households.

    The households are the common random numbers. The luck of each knock is integrated exactly and not drawn,
    which makes the simulated likelihood smooth enough for a gradient method and a Hessian.
    """
    rng = np.random.default_rng(0)
    homes, usual = draw_households(_HOUSEHOLDS, rng, cluster_size=1), Behaviour()
    quantiles = stats.norm.ppf((rng.permutation(_HOUSEHOLDS) + 0.5) / _HOUSEHOLDS)
    skill = usual.interviewer_spread * rng.permutation(quantiles) + usual.talk * observed.neighbours
    when = np.sort(observed.hour + 24 * observed.weekend) if len(observed.hour) else np.linspace(9, 21, _HOURS)
    weekend, hour = np.divmod(when[((np.arange(_HOURS) + 0.5) / _HOURS * len(when)).astype(int)], 24)
    curve = homes.at_home(np.arange(_HOUSEHOLDS)[:, None], hour, weekend > 0)

    group, missed, put_off, booked, refused, answered, kept, broken = cells.T
    declined = put_off + booked + refused
    powers = np.column_stack([declined + answered, missed, answered, declined]).astype(float)
    groups = group.max() + 1

    # Numerical derivatives move one parameter at a time, which leaves most groups as they were.
    @cache
    def doorstep(number: int, at_home: float, willing: float, spread: float) -> np.ndarray:
        contact = contact_chance(curve, quantiles[:, None], at_home, spread).mean(axis=1).clip(1e-12, 1 - 1e-12)
        answer = answer_chance(homes.attitude, willing + skill)
        distinct, row = np.unique(powers[group == number], axis=0, return_inverse=True)
        log_chance = distinct @ np.log([contact, 1 - contact, answer, 1 - answer])
        top = log_chance.max(axis=1)
        return (top + np.log(np.exp(log_chance - top[:, None]).mean(axis=1)))[row]

    def log_likelihood(values: np.ndarray) -> np.ndarray:
        spread, *chances = values[2 * groups :]
        knocks = np.concatenate([doorstep(g, values[g], values[groups + g], spread) for g in range(groups)])
        return (
            knocks
            + np.log(chances) @ [refused, booked, kept]
            + np.log1p(-np.array(chances)) @ [put_off + booked, put_off, broken]
        )

    return log_likelihood


def _slopes(function: Callable[[np.ndarray], Any], at: np.ndarray) -> np.ndarray:
    return np.array([(function(at + step) - function(at - step)) / (2 * _STEP) for step in _STEP * np.eye(len(at))])


def _covariance(curvature: np.ndarray, scores: np.ndarray, interviewer: pd.Series) -> np.ndarray:
    """The inverse Hessian, widened wherever a sandwich over interviewers shows that their cases move together."""
    covariance = np.linalg.inv(curvature)
    totals = pd.DataFrame(scores - scores.mean(axis=0)).groupby(interviewer.to_numpy()).sum().to_numpy()
    if len(totals) < 5:
        return covariance
    sandwich = ((totals @ covariance) ** 2).sum(axis=0) * len(totals) / (len(totals) - 3)
    widening = np.sqrt(np.maximum(sandwich / np.diag(covariance), 1))
    return covariance * np.outer(widening, widening)


def _mode(records: Records, settings: Settings, mode: str | None) -> str:
    led = [name for name, rules in settings.modes.items() if rules.interviewer_led]
    if not led:
        raise InputError(
            "The agent-based model is fitted to calls or visits, and this study has no interviewer-led mode."
        )
    if mode is not None and mode not in led:
        raise InputError(f"The study has no interviewer-led mode {mode!r}. {suggestion(mode, led)}")
    used = {list(settings.modes)[number] for number in records.calls["mode"].unique()}
    return mode or max(reversed(led), key=lambda name: (name in used, settings.modes[name].max_attempts != 0))


def _groups(records: Records, by: str | np.ndarray | None) -> np.ndarray:
    if by is None:
        return np.full(len(records.cases), "all")
    if not isinstance(by, str):
        return np.asarray(by)
    known = {"stratum": records.cases["stratum"], **records.labels, **records.covariates.select_dtypes("category")}
    if by not in known:
        raise InputError(f"Cannot group by {by!r}, which is not a categorical covariate. {suggestion(by, known)}")
    return known[by].astype(object).fillna("(missing)").to_numpy(str)
