"""Adapters for equipment that makes its own detections. Each is imported only if it is used."""
