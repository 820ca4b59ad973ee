"""`vedette train sound`: the classifier that tells a drone from other sounds."""
