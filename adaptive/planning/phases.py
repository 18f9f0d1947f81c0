"""When to change from one mode to the next."""

from __future__ import annotations

from datetime import timedelta
from functools import partial

import numpy as np

from adaptive.dispositions import Disposition
from adaptive.fieldwork.calendar import day_number
from adaptive.models.paradata import Paradata
from adaptive.planning.field_plan import FieldPlan
from adaptive.results.advice import ModeYield, PhaseAdvice
from adaptive.serialising import finite
from policies.situation import ExpectedYield

_RECENT = 7  # days
_A_PHASE = 0.1  # of the cases that are planned for; a mode that fewer will reach is no phase of its own


def phase_advice(planned: FieldPlan) -> PhaseAdvice | None:
    """A phase is the mode that most open cases are in. It has run its course when the plan moves most of them on."""
    paradata, situation, plan, outlook = planned.paradata, planned.situation, planned.plan, planned.outlook
    settings, made, as_of = paradata.settings, paradata.attempts, paradata.snapshot.as_of
    names, today, order = list(settings.modes), plan.next_mode, plan.modes_in_order.tolist()
    worked = today >= 0
    # While pieces are still to go, the mailing calendar says what comes next.
    if len(names) < 2 or not worked.any() or np.median(today[worked]) < len(settings.mailings):
        return None
    last = paradata.call_history.latest(made.mode, -1)[situation.case]
    last = np.where(last >= 0, last, today)
    current = int(np.bincount(last[worked]).argmax())
    within = worked & (last == current)
    waiting = planned.limits.barriers.waiting
    going, reaching = np.bincount(np.where(waiting, last, today)[within], minlength=len(names)), planned.cases_reaching
    later = [mode for mode in order[order.index(current) + 1 :] if reaching[within, mode].mean() >= _A_PHASE]
    advice = partial(PhaseAdvice, names[current], _modes(paradata, today, reaching.sum(0), outlook))

    if going[current] < within.sum() / 2:
        going[current] = 0
        following = int(going.argmax())
        message = (
            f"Change from {names[current]} to {names[following]} now: {going[following]:,} of the {within.sum():,} "
            f"cases being worked by {names[current]} have no more to gain from it at its price."
        )
        return advice(message, names[following], "change", as_of)
    if not later:
        return advice(f"Stay with {names[current]}: the plan moves few of its cases to another mode.")
    attempts = np.median(plan.attempts[within], axis=0)
    needed = sum(max(attempts[mode], 1) * _pace(paradata, mode) for mode in later)
    latest = max(settings.end - timedelta(int(np.ceil(needed)) - 1), as_of + timedelta(1))
    begins = max(as_of, settings.start)
    on = min(begins + timedelta(int(np.ceil(attempts[current] * _pace(paradata, current)))), latest)
    why = f"a typical case has {attempts[current]:.0f} of its attempts left"
    if waiting[within].mean() > 0.5:
        why, on = "answers are still coming in", min(max(on, as_of + timedelta(1)), latest)
    message = (
        f"Stay with {names[current]} for now: {why}. "
        f"Prepare {names[later[0]]} for about {reaching[:, later[0]].sum():,.0f} cases from {on.day} {on:%B}."
    )
    return advice(message, names[later[0]], change_on=on, latest=latest)


def _pace(paradata: Paradata, mode: int) -> float:
    """The usual days from one of a case's attempts in this mode to its next."""
    usual = paradata.call_history.usual_wait(paradata.attempts.mode[:-1] == mode)
    return max(usual, 1 / paradata.settings.attempts_per_day)


def _modes(paradata: Paradata, today: np.ndarray, reaching: np.ndarray, outlook: ExpectedYield) -> list[ModeYield]:
    made, size = paradata.attempts, len(reaching)
    cell = made.mode + size * (day_number(paradata.snapshot.as_of) - made.day <= _RECENT)
    tried, won, count = (
        np.bincount(cell, each, 2 * size).reshape(2, size)
        for each in (made.matured, made.outcome == Disposition.INTERVIEW, None)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        rate, price = won / tried, outlook.cost.sum(0) / outlook.interviews.sum(0)
    return [
        ModeYield(
            name,
            count[1, mode],
            rate[1, mode],
            rate[0, mode],
            (today == mode).sum(),
            reaching[mode],
            finite(price[mode]),
        )
        for mode, name in enumerate(paradata.settings.modes)
    ]
