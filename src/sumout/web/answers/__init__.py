"""The questions about a target, with a module for each."""
