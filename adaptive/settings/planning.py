"""What the plan is for."""

from typing import Literal

from pydantic import Field

from adaptive.settings.base import Section


class Planning(Section):
    subsampling: Literal["auto", "always", "never"] = Field(
        "auto",
        description="When to cut effort by a random draw and not by score. `auto`: where late respondents differ "
        "from early ones. `always`: every case keeps a known chance, as design-based estimates need.",
    )
    mode_effect: bool = Field(
        False, description="Take differences between modes to lie in the answers, and adjust them to the anchor mode."
    )
