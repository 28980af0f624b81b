"""A dynamic network on the stage: its two slices, and how they are edited."""
