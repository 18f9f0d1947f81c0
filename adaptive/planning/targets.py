"""Each target's expected result, the chance of reaching it, and what is missing where it will not be reached."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from adaptive.planning.aims import StudyPolicy
from adaptive.planning.target_domains import Domains
from adaptive.results.advice import EVEN_CHANCE, TargetStatus
from adaptive.serialising import finite
from policies import Plan, Situation
from policies.situation import ExpectedYield
from policies.targets import Offers, Requirement, meet

_A_HAIR = 0.002  # of a target; a forecast that misses it by less is a toss-up, not a shortfall
_NAMED = 5  # groups in one notice
_WORDS = {"interviews": "interviews", "response_rate": "response rate", "half_width": "half-width", "cv": "CV"}


def target_report(
    policy: StudyPolicy, situation: Situation, plan: Plan, ours: ExpectedYield, usual: ExpectedYield
) -> tuple[list[TargetStatus], list[str]]:
    """A row for each target and group, and notices on those that the plan misses."""
    if not policy.targets:
        return [], []
    known = [each for each in policy.targets if each.known]
    gaps = policy.gaps(situation, plan, known)
    offers = Offers.of(situation) if situation.most.any() else None
    nothing = np.zeros(len(situation.case))
    chances = {
        "now": nothing,
        "expected": ours.interviews.sum(1),
        "carry_on": usual.interviews.sum(1),
        "best": nothing if offers is None else offers.most_interviews,
    }
    rows, notices, remaining, unaffordable = [], [], iter(gaps), False
    for domains in policy.targets:
        if not domains.known:
            rows += [_row(domains, place) for place in range(len(domains.names))]
            notices.append(f"The precision target for {domains.target.outcome} cannot be judged before it has answers.")
            continue
        found = _judged(domains, situation, next(remaining), chances)
        rows += found
        notices += _missed(found)
        unaffordable |= domains.target.pursue and any(row.status == "short" for row in found)
    budget = policy.models.settings.budget
    if offers and unaffordable and budget is not None:
        pursued = [gap for gap, each in zip(gaps, known, strict=True) if each.target.pursue]
        bare = [Requirement(gap.group, gap.credit, gap.needed) for gap in pursued]
        more = offers.spending(meet(offers, bare, nothing, None)) + situation.spent - budget
        if more > 0:
            notices.append(
                f"To meet the targets, as far as the sample allows, the budget needs about {more:,.0f} more."
            )
    return rows, notices


def _row(domains: Domains, place: int) -> TargetStatus:
    target, name = domains.target, domains.names[place]
    what = _WORDS[target.measure] + (f" of {target.outcome}" if target.outcome else "")
    label, group = (f"{what}, {target.by} {name}", name) if target.by else (what, None)
    return TargetStatus(label, target.by, group, target.measure, target.outcome, domains.goal[place])


def _judged(
    domains: Domains, situation: Situation, gap: Requirement, chances: dict[str, np.ndarray]
) -> list[TargetStatus]:
    results = {
        name: domains.standing(situation.sample, situation.eventual(chance)).result for name, chance in chances.items()
    }
    precision = domains.target.outcome is not None
    short = {name: (result - domains.goal) * (1 if precision else -1) for name, result in results.items()}
    # Counts are whole numbers, hence the half.
    surplus = gap.gain(chances["expected"]) - gap.needed + (0 if precision else 0.5)
    probability = ndtr(surplus / np.maximum(gap.margin, 1e-30)) * np.isfinite(results["expected"])
    if not precision:
        probability[gap.gain(chances["expected"] > 0) < gap.needed] = 0
    assurance = domains.models.settings.plan.assurance
    reached = {name: by <= 1e-9 for name, by in short.items()}
    status = np.select(
        [
            reached["now"] & reached["expected"],
            reached["expected"] & (probability >= assurance - 0.05),
            short["expected"] <= _A_HAIR * domains.goal,
            reached["best"],
        ],
        ["met", "on_course", "at_risk", "short"],
        "out_of_reach",
    )
    return [
        replace(
            _row(domains, place),
            now=finite(results["now"][place]),
            expected=finite(results["expected"][place]),
            carry_on=finite(results["carry_on"][place]),
            best=finite(results["best"][place]),
            probability=finite(probability[place]),
            short_by=finite(np.maximum(short["expected"][place], 0)),
            status=str(status[place]),
        )
        for place in range(len(domains.names))
    ]


def _missed(rows: list[TargetStatus]) -> list[str]:
    missed = [row for row in rows if row.status in ("short", "out_of_reach")]
    missed.sort(key=lambda row: -np.inf if row.short_by is None else -row.short_by / row.target)
    notices = [_shortfall(row) for row in missed[:_NAMED]]
    if len(missed) > _NAMED:
        notices.append(f"{len(missed) - _NAMED:,} more groups of {rows[0].by} fall short of it by less.")
    return notices


def _shortfall(row: TargetStatus) -> str:
    def shown(value: float | None) -> str:
        style = {"interviews": ",.1f", "half_width": ",.4g"}.get(row.measure, ".2%")
        return format(np.nan if value is None else value, style).removesuffix(".0")

    if row.expected is None:
        return f"Short of target ({row.label}): too few interviews are expected there for any estimate."
    toss_up = (row.probability or 0) >= EVEN_CHANCE
    text = f"{'Target at risk' if toss_up else 'Short of target'} ({row.label}): {shown(row.expected)} expected "
    text += f"against {shown(row.target)}, off by {shown(row.short_by)}."
    if row.status == "out_of_reach" and not toss_up:
        text += f" Whatever the budget, this sample and period give {shown(row.best)} at best."
    return text
