"""The keys of study.toml, checked."""

from adaptive.settings.study import Settings

__all__ = ["Settings"]
