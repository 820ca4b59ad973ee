"""Finds drones, birds and aircraft in visible and thermal pictures."""
