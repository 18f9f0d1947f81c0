"""Where the user's tables are and what their columns mean."""

from typing import Any, Literal

from pydantic import Field, model_validator

from adaptive.settings.base import Section, Texts


class Table(Section):
    file: str | None = None
    id: str
    missing: Texts = ()
    encoding: str | None = None


class FrameTable(Table):
    weight: str | None = None
    stratum: str | None = None
    cluster: Texts = ()
    interviewer: str | None = None
    covariates: Texts = ()
    observed: Texts = ()


class CallsTable(Table):
    time: str
    disposition: Texts
    mode: str | None = None
    interviewer: str | None = None
    number: str | None = None
    key: str | None = None
    cost: str | None = None
    appointment: str | None = None
    contact_point: str | None = None


class ResponsesTable(Table):
    time: str | None = None
    status: str | None = None


class Outcome(Section):
    kind: Literal["continuous", "binary"]
    yes: Texts = ()
    importance: float = Field(1.0, ge=0)
    missing: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, data: Any) -> Any:
        return {"kind": data} if isinstance(data, str) else data
