"""What a detector's threshold does to its detections and its false alarms.

A threshold is a bar on odds. Lowering it by some factor multiplies the odds of a detection by that
factor, and false alarms, which lie farther out in their tail, by its square. This is an assumption.
"""

from vedette.messages.twin import THRESHOLDS, Sensitivity
from vedette.sensing.environment import Values


def gain(sensitivity: Sensitivity) -> float:
    return 1 / THRESHOLDS[sensitivity] - 1


def moved_chance(chance: Values, gain: float) -> Values:
    return gain * chance / (1 + (gain - 1) * chance)


def moved_clutter(clutter: Values, gain: float) -> Values:
    return gain * gain * clutter
