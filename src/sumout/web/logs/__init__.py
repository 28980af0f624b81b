"""The log of a dynamic network, and the beliefs over its steps."""
