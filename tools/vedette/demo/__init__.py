"""`vedette demo`: a whole live mesh in one process, with its console and a short story."""
