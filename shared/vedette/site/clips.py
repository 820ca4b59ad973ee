"""A microphone array's or a camera's `clips` section."""

from pydantic import Field

from vedette.site.base import Section


class ClipSettings(Section):
    """Evidence around each detection, kept in the node's data folder and never sent anywhere."""

    before_s: float = Field(3, ge=0, le=10, description="Kept from before a drone is found.")
    after_s: float = Field(3, ge=0, le=10, description="Kept from after it is lost.")
    max_mb: float = Field(500, ge=1, le=1e6, description="Past this, its oldest clips are deleted.")
