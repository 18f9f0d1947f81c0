"""Fieldwork that has not happened: simulated studies, forecasts under scenarios, and replays of real records."""

from adaptive.simulation.studies import SimulatedStudy, simulated_study

__all__ = ["SimulatedStudy", "simulated_study"]
