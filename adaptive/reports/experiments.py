"""What the random comparisons show: adapting against the control group, and each treatment against none."""

from __future__ import annotations

from typing import Any

from adaptive.reports.briefing import Briefing
from adaptive.reports.layout import Column, Section, Table
from adaptive.reports.layout.wording import fixed, money, number, percent, points, signed, whole

_MEASURES = {
    "response_rate": ("Response rate", percent, points),
    "weighted_response_rate": ("Weighted response rate", percent, points),
    "r_indicator": ("R-indicator", fixed, fixed),
    "attempts_per_case": ("Attempts per case", fixed, fixed),
    "cost_per_case": ("Cost per case", number, number),
    "cost_per_interview": ("Cost per interview", number, number),
}


def experiments(brief: Briefing) -> Section:
    blocks = [*_control(brief.summary["control"]), *_treatments(brief.summary["treatments"])]
    return Section("Treatment against control", blocks, "Experiments")


def _control(found: dict[str, Any] | None) -> list[str | Table]:
    if not found:
        return []
    rows = [
        gap
        | {arm: found[arm][key] for arm in ("adapted", "control")}
        | {"name": name, "show": show, "gap": signed(difference), "verdict": _verdict(gap)}
        for key, (name, show, difference) in _MEASURES.items()
        if (gap := found["difference"][key])["estimate"] is not None
    ]
    columns = [
        Column("name", "Measure"),
        Column("adapted", "Adapted", "show"),
        Column("control", "Control", "show"),
        Column("estimate", "Difference", "gap"),
        Column(("lower", "upper"), "95% interval", "gap"),
        Column("verdict", "Verdict"),
    ]
    sizes = [whole(found[arm]["cases"]) for arm in ("control", "adapted")]
    note = f"{sizes[0]} cases, chosen at random, get the usual protocol; {sizes[1]} get the plan."
    return [found["message"], Table("The plan against the usual protocol", columns, rows, note)]


def _treatments(found: dict[str, dict[str, Any]]) -> list[str | Table]:
    rows = [row | row["effect"] | {"name": name} for name, row in found.items() if row["given"]]
    columns = [
        Column("name", "Treatment"),
        Column("given", "Given it", whole),
        Column("compared", "Compared", whole),
        Column("cost", "Cost", money),
        Column("response_given", "Response with", percent),
        Column("response_compared", "Without", percent),
        Column("estimate", "Effect", signed(points)),
        Column(("lower", "upper"), "95% interval", signed(points)),
    ]
    note = "Who gets a treatment is drawn by lot, so the difference is its effect and not that of the cases."
    return [*(f"{name}: {row['message']}" for name, row in found.items()), Table("Treatments", columns, rows, note)]


def _verdict(gap: dict[str, float | None]) -> str:
    return "Higher" if (gap["lower"] or 0) > 0 else "Lower" if (gap["upper"] or 0) < 0 else "Could be chance"
