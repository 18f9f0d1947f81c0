"""The state of fieldwork on a given morning, derived from the records."""

from adaptive.fieldwork.snapshot import EarlierWave, Snapshot

__all__ = ["EarlierWave", "Snapshot"]
