"""What scouts, nodes and commands share: reports, their packets, the scout's client, and routes."""
