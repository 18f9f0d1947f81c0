"""Weights, and estimates that rest on the sample design rather than on a model of the outcome."""

from adaptive.weighting.adjustment import Weights, case_weights
from adaptive.weighting.design import SampleDesign, two_phase_mean
from adaptive.weighting.estimates import DesignBased, Estimate, design_based
from adaptive.weighting.intervals import mean_interval, proportion_interval
from adaptive.weighting.totals import WeightedSample

__all__ = [
    "DesignBased",
    "Estimate",
    "SampleDesign",
    "WeightedSample",
    "Weights",
    "case_weights",
    "design_based",
    "mean_interval",
    "proportion_interval",
    "two_phase_mean",
]
