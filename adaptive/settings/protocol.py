"""The ways and times in which a case can be approached."""

from datetime import time
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from adaptive.settings.base import Section, Texts

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
Weekdays = tuple[Annotated[Weekday, BeforeValidator(lambda day: str(day).lower()[:3])], ...]


class Window(Section):
    opens: time = Field(alias="from")
    closes: time = Field(alias="to")
    days: Weekdays = WEEKDAYS


class Mode(Section):
    attempt_cost: float = Field(1.0, ge=0)
    interview_cost: float = Field(0.0, ge=0)
    max_attempts: int | None = Field(None, ge=0)
    interviewer_led: bool = True
    codes: Texts = ()
    needs: str | None = None  # a frame column; cases where it is blank, 0, no or false cannot get this mode

    def frame_columns(self) -> list[str]:
        return [self.needs] if self.needs else []
