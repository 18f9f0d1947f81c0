"""Small-area estimation: figures for areas with few interviews or none."""

from adaptive.areas.area_level import fay_herriot
from adaptive.areas.benchmarking import benchmark
from adaptive.areas.direct import direct_estimates
from adaptive.areas.hierarchy import normal_hierarchy
from adaptive.areas.integration import areas_over_time, integrate_blocks
from adaptive.areas.proportions import beta_binomial, pseudo_bayes
from adaptive.areas.spline import spline_mean
from adaptive.areas.unit_level import nested_error

__all__ = [
    "areas_over_time",
    "benchmark",
    "beta_binomial",
    "direct_estimates",
    "fay_herriot",
    "integrate_blocks",
    "nested_error",
    "normal_hierarchy",
    "pseudo_bayes",
    "spline_mean",
]
