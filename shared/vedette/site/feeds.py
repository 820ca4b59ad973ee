"""A sensor's `feed` section: the format that its equipment speaks, and how it is reached."""

from typing import Any

from pydantic import Field

from vedette.site.base import Id, Section

ENTRY_POINTS = "vedette.feeds"


class Feed(Section):
    format: Id = Field(description="What it speaks: a format of vedette's, or of another package.")
    options: dict[str, Any] = Field({}, description="Settings of another package's format.")
