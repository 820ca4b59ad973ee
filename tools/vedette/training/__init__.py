"""Trains and exports the models that nodes run. Only this package imports torch."""
