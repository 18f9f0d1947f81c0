"""The command line. Each module here adds its commands to `app`, and imports the engine only when one runs."""

from importlib import import_module
from pkgutil import iter_modules

from adaptive.cli.app import app as main

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["main"]
