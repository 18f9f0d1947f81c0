"""From a scenario as the user wrote it to the settings and rules under which it is played."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from adaptive.errors import InputError, suggestion
from adaptive.estimation import FittedModels
from adaptive.fieldwork.costs import spent
from adaptive.models.paradata import Paradata
from adaptive.phrases import counted
from adaptive.planning.callback_subsampling import callback_advice
from adaptive.settings import Settings
from adaptive.settings.scenarios import Scenario, Subsampling
from adaptive.simulation.practice import TeamPractice
from policies import Policy, carry_on

DEFAULT_SCENARIOS = {
    "Carry on": Scenario(policy="carry_on"),
    "Engine's plan": Scenario(policy="engine"),
    "Elliott-Little": Scenario(policy="elliott_little"),
}
_LONGEST_EXTENSION = 3660  # days


@dataclass(frozen=True)
class Setup:
    name: str
    scenario: Scenario
    settings: Settings
    policy: Policy | None  # None is the engine's own
    subsample: Subsampling | None
    practice: TeamPractice
    price: np.ndarray  # of an attempt by mode, as the records show it, with redials and travel
    fee: np.ndarray  # what an interview adds
    team: float  # as a multiple of today's
    repriced: float  # what an incentive adds to the price of past interviews, which were not paid it
    description: str
    start: Paradata  # of the morning from which it is played

    @property
    def adapts(self) -> bool:
        return self.scenario.policy == "engine"

    def settings_on(self, day: date) -> Settings:
        """The settings that a review on this day is made under."""
        # Under the usual protocol nobody plans for the money: work simply ends when it is gone.
        settings = self.settings if self.adapts else self.settings.model_copy(update={"budget": None})
        only = self.scenario.switch_to
        if not only or day < (self.scenario.switch_on or day):
            return settings
        return _with_modes(settings, {name: {"max_attempts": 0} for name in settings.modes if name != only})


def named_scenarios(settings: Settings, only: Sequence[str] = ()) -> dict[str, Scenario | Policy]:
    """The three usual scenarios and those of study.toml, or just the ones named."""
    known = DEFAULT_SCENARIOS | settings.scenarios
    for name in set(only) - known.keys():
        raise InputError(f"There is no scenario {name!r}. {suggestion(name, known)}")
    return {name: known[name] for name in only or known}


def setup_of(name: str, scenario: Scenario | Policy, fitted: FittedModels, practice: TeamPractice) -> Setup:
    paradata = fitted.paradata
    settings, snapshot = paradata.settings, paradata.snapshot
    price, fee = paradata.prices.attempt + paradata.prices.trips, paradata.prices.interview
    if not isinstance(scenario, Scenario):
        return Setup(
            name,
            Scenario(),
            settings,
            scenario,
            None,
            practice,
            price,
            fee,
            1.0,
            0.0,
            "A policy of your own.",
            paradata,
        )
    so_far = spent(snapshot, settings, paradata.attempts)
    if fault := _fault(scenario, settings, snapshot.as_of, so_far, practice):
        raise InputError(f"Scenario {name!r}: {fault}")

    settings = _with_modes(settings, {key: {"max_attempts": cap} for key, cap in _caps(scenario, settings).items()})
    if gift := scenario.incentive:
        fees = {key: {"interview_cost": mode.interview_cost + gift.cost} for key, mode in settings.modes.items()}
        settings, fee = _with_modes(settings, fees), fee + gift.cost
    repriced = spent(snapshot, settings, paradata.attempts) - so_far
    budget = settings.budget if scenario.budget is None else scenario.budget
    changes: dict[str, Any] = {
        "end": scenario.end or settings.end,
        "budget": None if budget is None else budget + repriced,
    }
    subsample = _advised(fitted) if scenario.policy == "elliott_little" else scenario.subsample
    if subsample and not subsample.mode:
        subsample = subsample.model_copy(update={"mode": settings.anchor_mode or list(settings.modes)[-1]})
    if scenario.policy != "engine" or subsample:
        changes["plan"] = settings.plan.model_copy(update={"subsampling": "never"})
    team = scenario.interviewers / practice.interviewers if scenario.interviewers else 1.0
    if settings.team and scenario.interviewers:
        # The named interviewers' own limits cannot be scaled, so the team is held to one daily total.
        changes["team"] = None
    policy = None if scenario.policy == "engine" else carry_on
    described = _describe(scenario, subsample, _caps(scenario, paradata.settings), practice)
    if (policy or subsample) and (held := int(snapshot.held_back.sum())):
        described += f" It releases the {counted(held, 'case')} now held back."
    settings = settings.model_copy(update=changes)
    return Setup(name, scenario, settings, policy, subsample, practice, price, fee, team, repriced, described, paradata)


def _caps(scenario: Scenario, settings: Settings) -> dict[str, int]:
    cap = scenario.max_attempts
    if not isinstance(cap, int):
        return cap or {}
    return {name: cap for name, mode in settings.modes.items() if mode.interviewer_led and mode.max_attempts != 0}


def _with_modes(settings: Settings, changes: dict[str, dict]) -> Settings:
    modes = {name: mode.model_copy(update=changes.get(name)) for name, mode in settings.modes.items()}
    # Closing a mode must not change which one the estimates trust.
    return settings.model_copy(update={"modes": modes, "anchor": settings.anchor_mode})


def _advised(fitted: FittedModels) -> Subsampling | None:
    advice = callback_advice(fitted, np.random.default_rng(fitted.settings.seed))
    if not advice or not advice.start:
        return None
    earlier = advice.curve.mode.index(str(advice.mode))
    return Subsampling(fraction=advice.fraction, mode=str(advice.mode), from_attempt=advice.start - earlier)


def _fault(scenario: Scenario, settings: Settings, today: date, so_far: float, practice: TeamPractice) -> str | None:
    caps = _caps(scenario, settings)
    subsampled = scenario.subsample.mode if scenario.subsample else None
    for mode in filter(None, [*caps, scenario.switch_to, subsampled]):
        if mode not in settings.modes:
            return f"the study has no mode {mode!r}. {suggestion(mode, settings.modes)}"
    first, end = max(today, settings.start), scenario.end or settings.end
    if not 0 <= (end - first).days <= _LONGEST_EXTENSION:
        return f"it would end on {end}, and the simulation starts on {first}. Give an end within ten years after that."
    if scenario.budget is not None and scenario.budget < so_far:
        return f"its budget is {scenario.budget:,.0f}, but {so_far:,.0f} is spent. A budget covers the whole period."
    if scenario.switch_on and scenario.switch_on > end:
        return f"switch_on is {scenario.switch_on}, after its last day, {end}. Switch earlier, or give a later end."
    if (only := scenario.switch_to) and caps.get(only, settings.modes[only].max_attempts) == 0:
        return f"it switches to {only}, which allows no attempts. Add max_attempts = {{ {only} = 3 }} to the scenario."
    if scenario.interviewers and not (practice.interviewers and practice.effort.any()):
        return (
            "a team's size can only be changed once it is known what the team does in a day. "
            "That needs an interviewer column, and five days of calls or a `capacity` under [team]."
        )
    return None


def _describe(scenario: Scenario, subsample: Subsampling | None, caps: dict[str, int], practice: TeamPractice) -> str:
    parts = ["The engine decides" if scenario.policy == "engine" else "The usual protocol"]
    if subsample:
        parts.append(
            f"a random {subsample.fraction:.0%} kept from {subsample.mode} attempt {subsample.from_attempt} on"
        )
    elif scenario.policy == "elliott_little":
        parts.append("no subsample, as none is expected to pay")
    parts += [f"at most {cap} {mode} attempts" for mode, cap in caps.items()]
    if scenario.budget is not None:
        parts.append(f"a budget of {scenario.budget:,.0f}")
    if scenario.end:
        parts.append(f"ending on {scenario.end}")
    if scenario.switch_to:
        parts.append(f"only {scenario.switch_to} from {scenario.switch_on or 'now'}")
    if gift := scenario.incentive:
        parts.append(f"an incentive of {gift.cost:g}, assumed to multiply the odds of agreeing by {gift.odds:g}")
    if scenario.interviewers:
        parts.append(f"{scenario.interviewers:,} interviewers in place of {practice.interviewers:,}")
    return "; ".join(parts) + "."
