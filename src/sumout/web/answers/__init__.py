"""The API for questions about a target, with a module for each."""
