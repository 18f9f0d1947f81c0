"""The keys of study.toml, checked."""

from adaptive.settings.load import load_settings, parse_settings
from adaptive.settings.study import Settings

__all__ = ["Settings", "load_settings", "parse_settings"]
