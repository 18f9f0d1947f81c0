"""The make-up of the respondents beside that of the sample."""

from __future__ import annotations

from typing import Any

import numpy as np

from adaptive.fieldwork import Snapshot
from adaptive.settings import Settings
from adaptive.weighting import case_weights
from adaptive.weighting.covariates import grouping


def composition(snapshot: Snapshot, settings: Settings, eligibility: np.ndarray) -> list[dict[str, Any]]:
    """Each covariate group's share of the eligible `sample`, of the `respondents`, and once those are `weighted`."""
    if not snapshot.responded.any():
        return []
    weights = {
        "sample": snapshot.weight * eligibility,
        "respondents": snapshot.weight * snapshot.subsampling * snapshot.responded,
        "weighted": case_weights(snapshot, settings, eligibility).final,
    }
    rows = []
    for name, values in snapshot.records.covariates.items():
        groups = grouping(values)
        cases = groups.total((eligibility > 0).astype(float))
        shares = {key: groups.total(weight) / weight.sum() for key, weight in weights.items()}
        shares["gap"] = shares["respondents"] - shares["sample"]
        rows += [
            {"covariate": name, "group": groups.labels[k], "cases": int(cases[k])}
            | {key: float(share[k]) for key, share in shares.items()}
            for k in np.flatnonzero(cases)
        ]
    return rows
