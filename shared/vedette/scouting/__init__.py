"""What scouts, nodes and commands share of the risk map: the grid, sightings, packets, routes."""
