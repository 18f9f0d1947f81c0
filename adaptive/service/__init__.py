"""The HTTP interface of one study."""

from adaptive.service.access import Tokens
from adaptive.service.app import create_app

__all__ = ["Tokens", "create_app"]
