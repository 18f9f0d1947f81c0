"""Weights, and estimates that rest on the sample design rather than on a model of the outcome."""

from adaptive.weighting.design import SampleDesign, two_phase_mean
from adaptive.weighting.intervals import mean_interval, proportion_interval

__all__ = ["SampleDesign", "mean_interval", "proportion_interval", "two_phase_mean"]
