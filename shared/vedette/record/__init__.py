"""A node's record of alerts and of what people did: its file, and the socket that adds to it."""
