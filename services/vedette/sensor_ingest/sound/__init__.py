"""Hears drones: from the samples of a microphone array to bearings with a class."""
