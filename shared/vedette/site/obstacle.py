"""A building or a wall, in a site or a scenario."""

from pydantic import Field

from vedette.site.base import Metres, Section


class Obstacle(Section):
    polygon_m: tuple[tuple[Metres, Metres], ...] = Field(
        min_length=2, max_length=100, description="Its corners, east and north. Two make a wall."
    )
    top_m: Metres = Field(description="The `up` of its top.")
