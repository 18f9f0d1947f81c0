"""Where every case stands, and the work that is left."""

from __future__ import annotations

import numpy as np

from adaptive.dispositions import NAMES
from adaptive.review.result import Review

_STANDINGS = (*NAMES, "dropped", "stopped", "reserve")


def accounting(review: Review) -> dict[str, dict[str, int]]:
    """Cases by standing, under `final` and `open`. Each case is counted once."""
    snapshot, case = review.snapshot, review.planned.limits.case
    standing, is_open = snapshot.status.copy(), np.zeros(snapshot.size, bool)
    is_open[case] = True
    standing[is_open & snapshot.stopped] = _STANDINGS.index("stopped")
    standing[is_open & (snapshot.subsampling == 0)] = _STANDINGS.index("dropped")
    return {
        name: {_STANDINGS[k]: int(count) for k, count in enumerate(np.bincount(standing[rows])) if count}
        for name, rows in {"final": ~is_open, "open": is_open}.items()
    }


def left_to_do(review: Review) -> dict[str, float]:
    situation, plan, limits = review.planned.situation, review.planned.plan, review.planned.limits
    outlook = situation.outlook(plan)
    caps = np.array([mode.max_attempts or np.inf for mode in review.settings.modes.values()])
    return {
        "open": len(limits.case),
        "planned": int(plan.attempts.any(1).sum()),
        "owed": int((limits.least > 0).sum()),
        "exhausted": int((~limits.most.any(1) & (review.snapshot.subsampling[limits.case] > 0)).sum()),
        "past_cap": int((situation.tries > caps).any(1).sum()),
        **{name: float(getattr(outlook, name).sum()) for name in ("attempts", "interviews", "cost")},
    }
