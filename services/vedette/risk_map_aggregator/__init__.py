"""risk-map-aggregator: the regional risk map, from scouts' sightings and the mesh's own watch."""
