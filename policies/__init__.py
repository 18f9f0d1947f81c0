"""Decision rules: arrays in, decisions out."""

from policies.callbacks import CallbackPlan, Subsample, elliott_little, subsample

__all__ = ["CallbackPlan", "Subsample", "elliott_little", "subsample"]
