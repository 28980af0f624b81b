"""Changing a model, with its parameters carried over."""
