"""What is known before this wave's fieldwork."""

from pydantic import Field

from adaptive.settings.base import Section, Texts


class Wave(Section):
    study: str
    power: float | None = Field(None, ge=0, le=1)
    carry: Texts = ()
