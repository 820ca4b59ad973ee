"""An incident, from one node's record, as a folder of evidence."""
