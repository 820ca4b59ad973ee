"""Tasks this node's sensors, and ranks the options that a person could take. It only advises."""
