"""A microphone array's `hearing` section."""

from vedette.site.base import Section


class Hearing(Section):
    """How sound becomes observations."""
