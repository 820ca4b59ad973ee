"""A camera's `seeing` section."""

from vedette.site.base import Section


class Seeing(Section):
    """How pictures become observations."""
