"""`vedette scout --camera`: a scout's own pictures, place and attitude, turned into sightings."""
