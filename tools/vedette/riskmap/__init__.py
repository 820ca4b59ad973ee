"""The risk map at one moment, from a table of sightings or from a node's own file."""
