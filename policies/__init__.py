"""Decision rules: arrays in, decisions out."""

from policies.allocation import allocate
from policies.callbacks import CallbackPlan, Subsample, elliott_little, subsample
from policies.protocol import carry_on
from policies.situation import Plan, Policy, Situation

__all__ = [
    "CallbackPlan",
    "Plan",
    "Policy",
    "Situation",
    "Subsample",
    "allocate",
    "carry_on",
    "elliott_little",
    "subsample",
]
