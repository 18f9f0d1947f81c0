"""study.toml as a whole."""

from datetime import date
from typing import Literal

from pydantic import Field

from adaptive.settings.base import Section, Texts
from adaptive.settings.priors import Wave
from adaptive.settings.protocol import Mode, Window
from adaptive.settings.tables import CallsTable, FrameTable, Outcome, ResponsesTable

Class = Literal[
    "interview", "partial", "appointment", "contact", "noncontact",
    "refusal", "unable", "bad_address", "ineligible", "opt_out",
]  # fmt: skip


class Settings(Section):
    name: str = "Survey"
    start: date
    end: date
    timezone: str | None = None
    budget: float | None = Field(None, ge=0)
    seed: int = Field(0, ge=0)
    burst_minutes: float = Field(5, ge=0)
    attempts_per_day: int = Field(1, ge=1)
    closes: tuple[Class, ...] = ("interview", "refusal", "unable", "ineligible", "opt_out")
    anchor: str | None = None

    frame: FrameTable
    calls: CallsTable
    responses: ResponsesTable | None = None
    outcomes: dict[str, Outcome] = Field(default_factory=dict)
    dispositions: dict[Class, Texts]
    windows: dict[str, Window] = Field(default_factory=dict)
    modes: dict[str, Mode] = Field(default_factory=lambda: {"call": Mode()}, min_length=1)
    earlier_waves: tuple[Wave, ...] = ()
